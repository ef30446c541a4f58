"""What the index stores for a track, and how two such rows give a distance.

A track is three distributions, each compared by symmetrised KL divergence:

- timbre: the Gaussian of its MFCCs, as in paper A;
- style: a Gaussian centred on its embedding, in the directions that tell artists apart. All tracks
  share one covariance, as a single track cannot show how its style varies;
- genre: the shipped model's probabilities.

The blend is a weighted sum of the three logarithms. Plain KL has hubs, bland tracks that lie near
everything, so a pair is judged against how far each of the two lies from a fixed set of reference
music. The set ships with the encoder, so no score depends on the catalogue.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonearm.v1.track_pb2 import Analysis
from tonearm_server.gaussian.divergence import KlSpace, paired_divergences, share_vectors
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE, Array, Gaussians
from tonearm_server.gaussian.stored import packed
from tonearm_server.models.folder import ModelFolder
from tonearm_server.models.manifest import DEFAULT_MODEL, ENCODER, SHIPPED

_RECIPE_VERSION = 1  # of the rows; raise it with any change to them

# Each view's share (30, 45 and 25%) over the spread of its logarithm among unrelated music.
_TIMBRE_SPREAD = 0.5
_TIMBRE_WEIGHT = 0.30 / _TIMBRE_SPREAD
_STYLE_WEIGHT = 0.45 / 0.19
_GENRE_WEIGHT = 0.25 / 0.51
_STYLE_VARIANCE = 0.3
_GENRE_DOUBT = 0.2  # spread evenly, or a sure model's tiny probabilities would rule the divergence
_CHUNK_COUNT = 256

# Near a track, the blend grows as these multiples of the squared gaps between the sketch's parts.
_SKETCH_SLOPES = {"style": 1.0, "timbre": 0.03, "genre": 0.4}

Rows = NDArray[np.float32]


class Ranker:
    """Methods that take rows broadcast over all axes but the last."""

    def __init__(self, models: Path = SHIPPED) -> None:
        encoder, head = (ModelFolder.load(models / name) for name in (ENCODER, DEFAULT_MODEL))
        self.encoder_version = encoder.manifest.version
        self.version = f"{_RECIPE_VERSION} {self.encoder_version} {head.manifest.version}"
        self._arrays = {
            name: array.astype(np.float64) for name, array in (encoder.arrays | head.arrays).items()
        }
        timbres = Gaussians.unpack(self._arrays["reference_timbre"])
        self._space = KlSpace(timbres)
        widths = [
            self._space.width,
            self._arrays["style_projection"].shape[1],
            2 * len(head.manifest.labels) + 2,
            3,
            self._arrays["timbre_sketch"].shape[1],
        ]
        ends = np.cumsum(widths).tolist()
        self._timbre, self._style, self._genre, self._standing, self._sketch = map(
            slice, [0, *ends], ends
        )
        self._usual_timbre, self._usual_blend, self._freshness = range(*ends[2:4])
        self.width: int = ends[-1]
        self._reference = self._views(timbres, self._arrays["reference_embedding"])

    def rows(self, analyses: Sequence[Analysis]) -> Rows:
        """Return shape (analyses, width)."""
        rows = np.empty((len(analyses), self.width), np.float32)
        for start in range(0, len(analyses), _CHUNK_COUNT):
            chunk = analyses[start : start + _CHUNK_COUNT]
            timbres = np.array([[packed(one.timbre)] for one in chunk])
            embeddings = b"".join(one.embedding for one in chunk)
            # With an axis of its own, a track is rounded the same in whatever company it comes.
            rows[start : start + _CHUNK_COUNT] = self._rows(
                Gaussians.unpack(timbres),
                np.frombuffer(embeddings, "<f4").reshape(len(chunk), 1, EMBEDDING_SIZE),
                np.array([[one.encoder_id == self.encoder_version] for one in chunk]),
            )[:, 0]
        return rows

    def is_fresh(self, rows: Array) -> NDArray[np.bool_]:
        """Of another encoder's analysis, only the timbre can be used."""
        is_fresh: NDArray[np.bool_] = rows[..., self._freshness] > 0
        return is_fresh

    def timbre(self, rows: Array, others: Array) -> Array:
        """KL(p‖q) + KL(q‖p) of the MFCC Gaussians, in nats."""
        return paired_divergences(rows[..., self._timbre], others[..., self._timbre])

    def style(self, rows: Array, others: Array) -> Array:
        """As `timbre`, for the style Gaussians; 0 where either is not fresh."""
        cosines = np.vecdot(rows[..., self._style], others[..., self._style])
        are_fresh = rows[..., self._freshness] * others[..., self._freshness]
        divergence: Array = np.maximum(are_fresh - cosines, 0) * (2 / _STYLE_VARIANCE)
        return divergence

    def blend(self, rows: Array, others: Array) -> Array:
        """About a standard score: 0 for unrelated music, and lower for closer."""
        timbre, blend = self._logarithms(rows, others)
        usual = (rows[..., self._standing] + others[..., self._standing]) / 2
        are_fresh = usual[..., 2] == 1
        return np.where(are_fresh, blend - usual[..., 1], (timbre - usual[..., 0]) / _TIMBRE_SPREAD)

    def sketches(self, rows: Array) -> Rows:
        """Short vectors whose squared distance ranks neighbours much as the blend does."""
        genres = rows[..., self._genre.start : (self._genre.start + self._genre.stop) // 2 - 1]
        parts = {
            "style": rows[..., self._style],
            "timbre": rows[..., self._sketch],
            "genre": np.sqrt(genres),
        }
        scaled = [part * _SKETCH_SLOPES[name] ** 0.5 for name, part in parts.items()]
        return np.concatenate(scaled, axis=-1, dtype=np.float32)

    def _logarithms(self, rows: Array, others: Array) -> tuple[Array, Array]:
        """Of the timbre's divergence, and the weighted sum of all three."""
        timbre = np.log1p(self.timbre(rows, others))
        style = np.log1p(self.style(rows, others))
        genre = np.log1p(paired_divergences(rows[..., self._genre], others[..., self._genre]))
        return timbre, _TIMBRE_WEIGHT * timbre + _STYLE_WEIGHT * style + _GENRE_WEIGHT * genre

    def _views(self, timbres: Gaussians, embeddings: Array) -> Array:
        arrays = self._arrays
        rows = np.zeros((*embeddings.shape[:-1], self.width))
        rows[..., self._timbre] = self._space.vectors(timbres)
        style = (embeddings - arrays["style_centre"]) @ arrays["style_projection"]
        rows[..., self._style] = style / np.linalg.norm(style, axis=-1, keepdims=True).clip(1e-9)
        scores = (embeddings @ arrays["weights"] + arrays["bias"]) / arrays["temperature"]
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares = (1 - _GENRE_DOUBT) * odds / odds.sum(axis=-1, keepdims=True)
        rows[..., self._genre] = share_vectors(shares + _GENRE_DOUBT / odds.shape[-1])
        rows[..., self._freshness] = 1
        return rows

    def _rows(self, timbres: Gaussians, embeddings: Array, is_fresh: NDArray[np.bool_]) -> Array:
        rows = self._views(timbres, embeddings)
        timbre, blend = self._logarithms(self._reference, rows)
        rows[..., self._usual_timbre] = timbre.mean(axis=-1, keepdims=True)
        rows[..., self._usual_blend] = blend.mean(axis=-1, keepdims=True)
        rows[..., self._sketch] = self._space.flattened(timbres) @ self._arrays["timbre_sketch"]
        rows[~is_fresh, self._style.start : self._genre.stop] = 0
        rows[..., self._freshness] = is_fresh
        return rows


def similarity(scores: Array) -> Array:
    """Put blended scores on a scale from 0 to 1, on which unrelated music lies near 0.5."""
    return 0.5 - 0.5 * np.tanh(scores / 4)
