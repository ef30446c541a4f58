"""Gaussians, one or a stack of them, and the compact form in which they are stored."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

TIMBRE_SIZE = 20
EMBEDDING_SIZE = 384


@dataclass(frozen=True)
class Gaussians:
    mean: Array  # (..., d)
    covariance: Array  # (..., d, d)

    @classmethod
    def fit(cls, frames: Array, *, ridge: float) -> "Gaussians":
        """Fit (frames, d). `ridge`, added to each variance, keeps a pure tone invertible."""
        mean = frames.mean(axis=0, dtype=np.float64)
        centred = frames - mean
        return cls(mean, centred.T @ centred / len(frames) + ridge * np.eye(len(mean)))

    @classmethod
    def unpack(cls, packed: Array) -> "Gaussians":
        size = (math.isqrt(8 * packed.shape[-1] + 9) - 3) // 2
        covariance = packed.take(_covariance_places(size), axis=-1)
        return cls(packed[..., :size].astype(np.float64), covariance.astype(np.float64))

    def pack(self) -> NDArray[np.float32]:
        """The mean, then the covariance's upper triangle row by row: (..., d + d(d + 1)/2)."""
        rows, columns = np.triu_indices(self.mean.shape[-1])
        parts = [self.mean, self.covariance[..., rows, columns]]
        return np.concatenate(parts, axis=-1).astype("<f4")


@cache
def _covariance_places(size: int) -> NDArray[np.intp]:
    """Where each of a covariance's (size, size) values lies in the packed form."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), np.intp)
    places[rows, columns] = places[columns, rows] = size + np.arange(len(rows))
    return places
