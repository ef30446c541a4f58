"""Gaussians in protobuf messages."""

import numpy as np

from tonearm.v1.track_pb2 import Analysis, Gaussian
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE, TIMBRE_SIZE, Array, Gaussians

_LIMIT = 1e7  # far beyond real values, and small enough for float32 to hold the index's products
_LEAST_COVARIANCE = np.eye(TIMBRE_SIZE) / _LIMIT


def to_message(gaussian: Gaussians) -> Gaussian:
    mean, covariance = np.split(gaussian.pack(), [len(gaussian.mean)])
    return Gaussian(mean=mean.tobytes(), covariance=covariance.tobytes())


def packed(message: Gaussian) -> Array:
    """The values as `Gaussians.pack` gives them."""
    return np.frombuffer(message.mean + message.covariance, "<f4")


def from_message(message: Gaussian) -> Gaussians:
    return Gaussians.unpack(packed(message))


def check_analysis(analysis: Analysis) -> None:
    """Raise ValueError unless the index can use its embedding and its Gaussian."""
    if (
        len(analysis.embedding) != 4 * EMBEDDING_SIZE
        or not (np.abs(np.frombuffer(analysis.embedding, "<f4")) < _LIMIT).all()
    ):
        raise ValueError(f"its embedding is not {EMBEDDING_SIZE} numbers")
    message, size = analysis.timbre, TIMBRE_SIZE
    if (len(message.mean), len(message.covariance)) != (4 * size, 2 * size * (size + 1)):
        raise ValueError(f"its timbre does not have {size} dimensions")
    if not (np.abs(values := packed(message)) < _LIMIT).all():
        raise ValueError("its timbre is out of range")
    try:  # several times as quick as finding the least eigenvalue
        np.linalg.cholesky(Gaussians.unpack(values).covariance - _LEAST_COVARIANCE)
    except np.linalg.LinAlgError:
        raise ValueError("its timbre has a singular covariance") from None
