"""The one function from a file to its analysis, for the relay and for direct calls alike."""

import time
from collections.abc import Sequence
from pathlib import Path

from tonearm.v1.track_pb2 import Analysis, Classification, Metadata
from tonearm_server.audio.decoding import read_recording
from tonearm_server.audio.spectrogram import FRONT_END, RECIPE_VERSION, Spectrogram
from tonearm_server.faults import SetupError
from tonearm_server.gaussian.stored import to_message
from tonearm_server.models.encoder import Encoder, Features
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.labeller import Labeller
from tonearm_server.models.manifest import DEFAULT_MODEL, ENCODER, SHIPPED, head_folders

_MUSIC_PROBABILITY = 0.5


class Analyser:
    def __init__(self, models: Path = SHIPPED, own_models: Sequence[Path] = ()) -> None:
        self.encoder = Encoder(_load(models / ENCODER))
        self._labellers = {}
        for name, path in head_folders(models, own_models).items():
            self._labellers[name] = Labeller(name, _load(path))
            if not self._labellers[name].fits(self.encoder.version):
                raise SetupError(f"The model in {path} fits another encoder. Train it again.")
        self.stage_seconds: dict[str, float] = {}  # of the latest analysis

    def analyse(
        self,
        path: Path,
        model: str = DEFAULT_MODEL,
        *,
        whole_track: bool = False,
        reduce_noise: bool = False,
        spare_core: bool = False,
    ) -> Analysis:
        """Fill in all but the file's checksum, size and version, which the receiver knows."""
        started = time.perf_counter()
        recording = read_recording(path, whole_track=whole_track, spare_core=spare_core)
        decoded = time.perf_counter()
        spectrogram = Spectrogram.of(recording.excerpts, reduce_noise=reduce_noise)
        transformed = time.perf_counter()
        features = self.encoder(spectrogram)
        classification = self.classify(features, model)
        self.stage_seconds = {
            "decode": decoded - started,
            "spectrogram": transformed - decoded,
            "model": time.perf_counter() - transformed,
        }
        classification.duration_seconds = recording.duration_seconds
        classification.damaged = recording.damaged
        return Analysis(
            encoder_id=self.encoder.version,
            embedding=features.embedding.astype("<f4").tobytes(),
            classification=classification,
            timbre=to_message(features.timbre),
            timbre_recipe=RECIPE_VERSION,
            file_tags=Metadata(
                artist=recording.artist, title=recording.title, album=recording.album
            ),
            file_genre=recording.genre,
        )

    def classify(self, features: Features, model: str) -> Classification:
        is_music = features.music_probability >= _MUSIC_PROBABILITY
        return self._labellers[model].classify(
            features.embedding, features.timbre, features.tags, is_music=is_music
        )


def _load(path: Path) -> ModelFolder:
    folder = ModelFolder.load(path)
    if folder.manifest.front_end != FRONT_END:
        raise SetupError(f"The model in {path} reads another kind of spectrogram. Train it again.")
    return folder
