"""From a spectrogram to all that the heads and the index need, in one pass of the transformer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from tonearm_server.audio.spectrogram import Spectrogram
from tonearm_server.gaussian.gaussians import Array, Gaussians
from tonearm_server.models.folder import GRAPH, ModelFolder

_MAX_BATCH_PATCHES = 16
_TIMBRE_RIDGE = 1.0  # in dB²; part of the timbre recipe


@dataclass(frozen=True)
class Features:
    embedding: Array
    timbre: Gaussians
    tags: dict[str, float]
    music_probability: float


class Network:
    """The ONNX graph on one thread: parallelism comes from worker processes."""

    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, spectrogram: Spectrogram) -> Array:
        """Return each patch's embedding: (patches, 384)."""
        patches = spectrogram.patches()
        batches = np.array_split(patches, -(-len(patches) // _MAX_BATCH_PATCHES))
        return np.concatenate(
            [self._session.run(["embeddings"], {"patches": batch})[0] for batch in batches]
        )


class Encoder:
    def __init__(self, folder: ModelFolder) -> None:
        self.version = folder.manifest.version
        self._tags = folder.manifest.labels
        self._arrays = folder.arrays
        self._network = Network(folder.path / GRAPH)

    def __call__(self, spectrogram: Spectrogram) -> Features:
        arrays = self._arrays
        embeddings = self._network(spectrogram)
        logits = embeddings @ arrays["readout_weights"] + arrays["readout_bias"]
        *tags, music = (0.5 + 0.5 * np.tanh(logits / 2)).mean(axis=0).tolist()
        return Features(
            embedding=embeddings.mean(axis=0),
            timbre=timbre_of(spectrogram),
            tags=dict(zip(self._tags, tags, strict=True)),
            music_probability=music,
        )


def timbre_of(spectrogram: Spectrogram) -> Gaussians:
    return Gaussians.fit(spectrogram.mfccs(), ridge=_TIMBRE_RIDGE)
