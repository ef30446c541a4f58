"""Turns a trained student and the labelled clips into a folder of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tonearm_server.audio.spectrogram import FRONT_END, Spectrogram
from tonearm_server.gaussian.gaussians import Array, Gaussians
from tonearm_server.models.encoder import Network, timbre_of
from tonearm_server.models.folder import GRAPH, ModelFolder
from tonearm_server.models.heads import HEAD_KINDS
from tonearm_server.models.linear_fitting import Labels, fit_linear, fit_temperature
from tonearm_server.models.manifest import DEFAULT_MODEL, ENCODER
from tonearm_server.training import fitting
from tonearm_server.training.corpus import Clip
from tonearm_server.training.distillation import Student
from tonearm_server.training.export import export_encoder
from tonearm_server.training.noisy_clips import noisy_copies
from tonearm_server.training.teacher import TAG_COUNT

# Kinds of music that the ten genres have no word for.
_FOREIGN_TAGS = (
    "electronic",
    "electronica",
    "electro",
    "house",
    "ambient",
    "chillout",
    "experimental",
    "folk",
)
_CLEAN_COPIES = 2
_NOISY_COPIES = 6
_REFERENCE_COUNT = 400
_CALIBRATION_COUNT = 40


@dataclass(frozen=True)
class Assembler:
    music: Mapping[Clip, Spectrogram]
    noises: Sequence[Clip]
    genres: Sequence[str]
    tags: Sequence[str]

    def assemble(
        self, student: Student, folder: Path, twin_temperatures: dict[str, float] | None = None
    ) -> dict[str, float]:
        """Write the twin and return its temperatures, or, given those, write the shipped models.

        The shipped models have heard every clip, so only the twin can show how sure to be.
        """
        is_twin = twin_temperatures is None
        heard = [clip for clip in self.music if not (is_twin and clip.held_out)]
        labelled = [clip for clip in heard if clip.genre]
        save = partial(ModelFolder.save, front_end=FRONT_END)
        network, encoder = self._write_encoder(student, heard, folder / ENCODER)

        def inputs(clips: Sequence[Clip]) -> tuple[Array, Array, Labels]:
            return (
                np.array([network(self.music[clip]).mean(axis=0) for clip in clips]),
                np.array([timbre_of(self.music[clip]).pack() for clip in clips]),
                np.array([self.genres.index(clip.genre) for clip in clips]),
            )

        embeddings, songs, genres = inputs(labelled)
        artists = [clip.artist for clip in labelled]
        basis = encoder.arrays["head_basis"]
        # Among noisy copies, the head learns to discount the directions that noise moves in.
        examples, answers = [*embeddings] * _CLEAN_COPIES, [*genres] * _CLEAN_COPIES
        noises = [clip for clip in self.noises if not (is_twin and clip.held_out)]
        for clip, samples in noisy_copies(labelled, noises, _NOISY_COPIES):
            examples.append(network(Spectrogram.of([samples])).mean(axis=0))
            answers.append(self.genres.index(clip.genre))
        heads = {
            DEFAULT_MODEL: (
                "linear",
                fit_linear(np.array(examples), np.array(answers), basis, len(self.genres)),
            ),
            "svm": ("svm", fitting.fit_svm(songs, genres, artists)),
            "knn": ("knn", fitting.fit_knn(songs, genres, artists)),
        }
        temperatures = dict(twin_temperatures or {})
        if is_twin:
            embeddings, songs, genres = inputs(
                [clip for clip in self.music if clip.split == "valid"]
            )
            for name, (kind, arrays) in heads.items():
                timbres = map(Gaussians.unpack, songs)
                scores = np.array(list(map(HEAD_KINDS[kind](arrays).scores, embeddings, timbres)))
                temperatures[name] = fit_temperature(scores, genres)
        for name, (kind, arrays) in heads.items():
            save(
                folder / name,
                {**arrays, "temperature": temperatures[name]},
                kind=kind,
                labels=self.genres,
                foreign_tags=_FOREIGN_TAGS,
                trained_on=f"{len(labelled)} labelled clips",
                encoder_version=encoder.manifest.version if kind == "linear" else "",
            )
        return temperatures

    def _write_encoder(
        self, student: Student, heard: Sequence[Clip], folder: Path
    ) -> tuple[Network, ModelFolder]:
        folder.mkdir(parents=True, exist_ok=True)
        clips = [heard[i] for i in np.random.default_rng(0).permutation(len(heard))]
        shuffled = [self.music[clip] for clip in clips]
        typical = [spectrogram.patches() for spectrogram in shuffled[:_CALIBRATION_COUNT]]
        export_encoder(student.encoder, typical, folder / GRAPH)
        network = Network(folder / GRAPH)
        embeddings = np.array([network(spectrogram).mean(axis=0) for spectrogram in shuffled])
        timbres = np.array([timbre_of(spectrogram).pack() for spectrogram in shuffled])
        state = {name: tensor.numpy() for name, tensor in student.state_dict().items()}
        tags = slice(-TAG_COUNT, None)
        scale = state["target_scale"][tags]
        tag_weights = state["teacher_head.weight"][tags] * scale[:, None]
        tag_bias = state["teacher_head.bias"][tags] * scale + state["target_mean"][tags]
        basis = state["teacher_head.weight"].T
        arrays: dict[str, ArrayLike] = {
            **fitting.fit_style(embeddings, [clip.artist for clip in clips], basis),
            **fitting.fit_timbre_sketch(timbres[:_REFERENCE_COUNT], timbres),
            "head_basis": basis,
            # The tags' logits, then that of "this is music".
            "readout_weights": np.concatenate([tag_weights, state["music_head.weight"]]).T,
            "readout_bias": np.concatenate([tag_bias, state["music_head.bias"]]),
            "reference_timbre": timbres[:_REFERENCE_COUNT],
            "reference_embedding": embeddings[:_REFERENCE_COUNT],
        }
        trained_on = (
            f"{len(heard)} music clips, with noise and speech, distilled from musicnn (MSD)"
        )
        return network, ModelFolder.save(
            folder,
            arrays,
            kind=ENCODER,
            labels=self.tags,
            front_end=FRONT_END,
            trained_on=trained_on,
        )
