"""Spectrogram frames as bytes, so that a whole training set fits in memory."""

import numpy as np
from numpy.typing import NDArray

from tonearm_server.audio.spectrogram import Frames

BYTE_SCALE = 34  # steps of 0.3 dB


def as_bytes(frames: Frames) -> NDArray[np.uint8]:
    return (frames * BYTE_SCALE).round().clip(max=255).astype(np.uint8)
