"""`make bench-quality`: the twin, on clips and artists that it has never heard."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.benchmarks.material import DATA, show
from tonearm.results import read_classification
from tonearm_server.audio.decoding import read_recording
from tonearm_server.audio.spectrogram import Spectrogram
from tonearm_server.audio.synthetic import write_wav
from tonearm_server.cli.scoring import calibration_error
from tonearm_server.models.analyser import Analyser
from tonearm_server.models.linear_fitting import fit_temperature
from tonearm_server.models.own_genres import wilson_interval
from tonearm_server.training.corpus import Kind, decode_usable, read_corpus
from tonearm_server.training.noisy_clips import CLEAN, KINDS, noisy_clips
from tonearm_server.training.teacher import PENULTIMATE_COUNT, TAG_COUNT, Teacher

MODELS = {"transformer": "80% (at least 70%)", "svm": "at least 42%", "knn": "at least 42%"}
SOURCE_GENRES = {
    **{name: name for name in ("classical", "rock", "pop", "country", "jazz", "blues", "reggae")},
    "rap": "hiphop",
    "jazz; vocal": "jazz",
    "blues; r&b": "blues",
}


def genre_of(clip):
    return clip.genre or SOURCE_GENRES.get(clip.sound.lower())


def share(flags):
    flags = list(flags)
    low, high = wilson_interval(int(sum(flags)), len(flags))
    return f"{np.mean(flags):.1%} ({low:.0%} to {high:.0%}) of {len(flags)}"


class Judge:
    def __init__(self, twin, teacher):
        self.analyser, self.teacher = Analyser(twin), Teacher(teacher)
        self.corpus = read_corpus(DATA)
        unheard = decode_usable(clip for clip in self.corpus if clip.held_out)
        self.spectrograms = {clip: Spectrogram.of([samples]) for clip, samples in unheard}
        self.features = {
            clip: self.analyser.encoder(one) for clip, one in self.spectrograms.items()
        }
        self.music = [clip for clip in self.features if clip.kind is Kind.MUSIC]
        self.valid = [clip for clip in self.music if clip.split == "valid"]
        self.other = [clip for clip in self.music if not clip.genre and genre_of(clip)]
        self.taught = {clip: self.teach(self.spectrograms[clip]) for clip in self.music}

    def teach(self, spectrogram):
        outputs = self.teacher(torch.from_numpy(spectrogram.patches()))
        return (
            torch.cat([outputs[:, :-TAG_COUNT], outputs[:, -TAG_COUNT:].sigmoid()], 1)
            .mean(0)
            .numpy()
        )

    def answer(self, clip, model="transformer"):
        return read_classification(self.analyser.classify(self.features[clip], model))

    def is_right(self, clip, model="transformer"):
        return next(iter(self.answer(clip, model).genres)) == genre_of(clip)

    def accuracy(self):
        for model, target in MODELS.items():
            show(
                f"{model}: valid split",
                share(self.is_right(clip, model) for clip in self.valid),
                target,
            )
            show(
                f"{model}: other collections",
                share(self.is_right(clip, model) for clip in self.other),
            )
        heard = list(
            decode_usable(clip for clip in self.corpus if clip.genre and not clip.held_out)
        )
        taught = np.array([self.teach(Spectrogram.of([samples])) for _, samples in heard])
        for layer, units in (
            ("penultimate", slice(PENULTIMATE_COUNT)),
            ("max-pool", slice(PENULTIMATE_COUNT, -TAG_COUNT)),
        ):
            svm = make_pipeline(StandardScaler(), SVC(C=3)).fit(
                taught[:, units], [clip.genre for clip, _ in heard]
            )
            for name, clips in (("valid split", self.valid), ("other collections", self.other)):
                guesses = svm.predict([self.taught[clip][units] for clip in clips])
                show(
                    f"teacher's {layer} layer with an SVM: {name}",
                    share(guesses == list(map(genre_of, clips))),
                )
        for genre in sorted({clip.genre for clip in self.valid}):
            show(
                f"transformer: {genre}",
                share(self.is_right(clip) for clip in self.valid if clip.genre == genre),
            )

    def calibration(self):
        """The temperature came from these clips, so it is refitted without each one's artist."""
        clips = self.valid + self.other
        for model in MODELS:
            names = sorted(self.answer(clips[0], model).genres)
            answers = [self.analyser.classify(self.features[clip], model).genres for clip in clips]
            logs = np.log(
                np.array([[answer[name] for name in names] for answer in answers]) + 1e-30
            )
            genres = np.array([names.index(genre_of(clip)) for clip in clips])
            confidence = np.zeros(len(clips))
            for rest, own in GroupKFold(5).split(logs, groups=[clip.artist for clip in clips]):
                temperature = fit_temperature(logs[rest], genres[rest])
                confidence[own] = softmax(logs[own] / temperature, axis=1).max(axis=1)
            error = calibration_error(confidence, logs.argmax(axis=1) == genres)
            show(f"{model}: calibration error, 10 bins", f"{error:.3f}", "at most 0.07")

    def verdicts(self):
        sure = [clip for clip in self.valid + self.other if self.answer(clip).verdict == "genre"]
        show("`genre` verdicts that are right", share(map(self.is_right, sure)), "at least 90%")
        show(
            "In-genre clips with a `genre` verdict",
            share(clip in sure for clip in self.valid + self.other),
            "at least 70%",
        )
        for kind, target in (
            (Kind.MUSIC, "at most 1%"),
            (Kind.NOISE, "at least 90%"),
            (Kind.SPEECH, "at least 90%"),
        ):
            flags = [
                self.answer(clip).verdict == "not_music"
                for clip in self.features
                if clip.kind is kind
            ]
            show(f"{kind.name.title()} that is `not_music`", share(flags), target)
        electronic = [
            self.answer(clip) for clip in self.music if clip.sound.lower() == "electronic"
        ]
        misled = [
            one.verdict == "genre"
            and one.genre in ("disco", "hiphop")
            and "electronic" not in list(one.tags)[:3]
            for one in electronic
        ]
        show(
            "Electronic music that is `unsure`",
            share(one.verdict == "unsure" for one in electronic),
        )
        show("...or sure disco or hiphop, `electronic` not in its top 3 tags", share(misled))

    def tags(self):
        ours = np.array([list(self.features[clip].tags.values()) for clip in self.music])
        theirs = np.array([self.taught[clip][-TAG_COUNT:] for clip in self.music])
        tops = [np.argsort(-one, axis=1)[:, :5] for one in (ours, theirs)]
        overlap = np.mean([len(set(a) & set(b)) / 5 for a, b in zip(*tops, strict=True)])
        area = roc_auc_score(theirs > np.quantile(theirs, 0.9, axis=0), ours)
        show(
            "Tags: share of the teacher's top 5; AUC for its top tenth",
            f"{overlap:.1%}; {area:.3f}",
        )

    def noise(self):
        right = defaultdict(list)
        for clip, kind, samples in noisy_clips(
            self.valid + self.other, self.corpus, snr_db=5, seed=0
        ):
            for reduces in (False, True):
                features = self.analyser.encoder(Spectrogram.of([samples], reduce_noise=reduces))
                genres = self.analyser.classify(features, "transformer").genres
                right[kind, reduces].append(max(genres, key=genres.get) == genre_of(clip))
        for kind in (CLEAN, *KINDS):
            show(
                f"10 s, {kind}: plain; noise reduced",
                "; ".join(f"{np.mean(right[kind, r]):.1%}" for r in (False, True)),
            )
        losses = [
            np.mean(right[CLEAN, False]) - np.mean([right[kind, r] for kind in KINDS])
            for r in (False, True)
        ]
        show(
            "Points lost at 5 dB SNR: plain; noise reduced",
            "; ".join(f"{100 * loss:.1f}" for loss in losses),
            "at most 6",
        )

    def excerpts(self):
        """Long tracks are made by joining an artist's clips: they vary more than one song does."""
        by_artist = defaultdict(list)
        for clip in self.music:
            by_artist[clip.artist].append(clip)
        with tempfile.TemporaryDirectory() as folder:
            files = sorted((DATA / "songs").iterdir())
            for clips in by_artist.values():
                for start in range(0, len(clips) - 3, 4):
                    files.append(Path(folder, f"{len(files)}.wav"))
                    joined = np.concatenate(
                        [read_recording(clip.path).excerpts[0] for clip in clips[start : start + 4]]
                    )
                    write_wav(files[-1], joined / np.abs(joined).max())
            pairs = [
                [
                    self.analyser.analyse(file, whole_track=whole).classification
                    for whole in (False, True)
                ]
                for file in files
            ]
        show(
            "Excerpts give the whole track's genre",
            share(one.genre == whole.genre for one, whole in pairs),
        )
        gaps = [
            max(abs(one.genres[name] - whole.genres[name]) for name in one.genres)
            for one, whole in pairs
        ]
        show(
            "...largest gap in a probability: median; worst",
            f"{np.median(gaps):.3f}; {max(gaps):.3f}",
        )


if __name__ == "__main__":
    parts = ("accuracy", "calibration", "verdicts", "tags", "noise", "excerpts")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twin", type=Path, required=True, help="made by `make model`")
    parser.add_argument("--teacher", type=Path, default=Path("build/teacher.npz"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    judge = Judge(options.twin, options.teacher)
    for part in options.only:
        getattr(judge, part)()
