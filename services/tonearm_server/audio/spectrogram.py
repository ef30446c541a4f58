"""The mel spectrogram, and the two views of it that models read: patches and MFCCs.

Stored timbre Gaussians depend on every constant here. Changing one means a new `RECIPE_VERSION`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.faults import Fault, Reason

RECIPE_VERSION = 1
FFT_SIZE = 512
HOP_SIZE = 256
BAND_COUNT = 96
MFCC_COUNT = 20
PATCH_FRAMES = 184  # 2.9 s
POWER_FLOOR = 1e-4
REFERENCE_POWER = 0.25  # the mean band power of a typical commercial recording
FRONT_END: dict[str, float] = {
    "recipe_version": RECIPE_VERSION,
    "sample_rate": SAMPLE_RATE,
    "fft_size": FFT_SIZE,
    "hop_size": HOP_SIZE,
    "band_count": BAND_COUNT,
    "patch_frames": PATCH_FRAMES,
}

_SILENT_FRAME_RATIO = 1e-6  # 60 dB below the track's level
_SILENT_POWER = 1e-12
_MIN_FRAMES = 30
_BLOCK_FRAMES = 256  # stays in the cache
_GROUP_BANDS = 24

Frames = NDArray[np.float32]


def _mel_filters() -> Frames:
    """Slaney's filters, shape (bins, bands): linear below 1 kHz, logarithmic above, equal area."""
    knee_mel, log_step = 15.0, np.log(6.4) / 27
    mels = np.linspace(0, knee_mel + np.log(SAMPLE_RATE / 2000) / log_step, BAND_COUNT + 2)
    edges = 1000 * np.where(mels < knee_mel, mels / knee_mel, np.exp((mels - knee_mel) * log_step))
    bins = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins, corners, [0, 1, 0]) for corners in sliding_window_view(edges, 3)]
    return np.asarray(np.transpose(triangles) * 2 / (edges[2:] - edges[:-2]), np.float32)


def _filter_groups() -> list[tuple[slice, slice, Frames]]:
    """Each group of bands, the only bins that they read, and their filters for those."""
    filters, groups = _mel_filters(), []
    for start in range(0, BAND_COUNT, _GROUP_BANDS):
        bands = slice(start, start + _GROUP_BANDS)
        first, last = np.flatnonzero(filters[:, bands].any(axis=1))[[0, -1]]
        groups.append((bands, slice(first, last + 1), filters[first : last + 1, bands].copy()))
    return groups


def _dct() -> Frames:
    """The orthonormal DCT-II, shape (bands, MFCC_COUNT)."""
    angles = np.outer(np.arange(BAND_COUNT) + 0.5, np.arange(MFCC_COUNT)) * np.pi / BAND_COUNT
    return np.asarray(np.cos(angles) / np.linalg.norm(np.cos(angles), axis=0), np.float32)


# Scaled to undo `norm="forward"`, without which numpy transforms float32 in double precision.
_WINDOW = (FFT_SIZE * np.hanning(FFT_SIZE + 1)[:-1]).astype(np.float32)
_FILTER_GROUPS = _filter_groups()
_DCT = _dct()


def mel_power(samples: Samples, *, hop_size: int = HOP_SIZE) -> Frames:
    """Return shape (frames, BAND_COUNT): librosa's `melspectrogram` with `center=False`."""
    windows = sliding_window_view(samples, FFT_SIZE)[::hop_size]
    mel = np.empty((len(windows), BAND_COUNT), np.float32)
    for start in range(0, len(windows), _BLOCK_FRAMES):
        spectrum = np.fft.rfft(windows[start : start + _BLOCK_FRAMES] * _WINDOW, norm="forward")
        power = np.abs(spectrum)
        power *= power
        for bands, bins, filters in _FILTER_GROUPS:
            np.matmul(power[:, bins], filters, out=mel[start : start + _BLOCK_FRAMES, bands])
    return mel


def compress(power: Frames) -> Frames:
    """log10(1 + power / POWER_FLOOR), the scale that the transformer and its teacher read."""
    return np.log10(power * np.float32(1 / POWER_FLOOR) + np.float32(1))


def _without_steady_noise(powers: list[Frames]) -> list[Frames]:
    """Spectral subtraction. What a band holds even at its quietest counts as noise."""
    noise = 2 * np.quantile(np.concatenate(powers), 0.05, axis=0).astype(np.float32)
    return [np.maximum(power - noise, power * np.float32(0.5)) for power in powers]


@dataclass(frozen=True)
class Spectrogram:
    """Compressed mel frames at the reference level, silence removed, one array an excerpt."""

    excerpts: list[Frames]

    @classmethod
    def of(cls, excerpts: Sequence[Samples], *, reduce_noise: bool = False) -> "Spectrogram":
        powers = [mel_power(part - part.mean()) for part in excerpts if len(part) >= FFT_SIZE]
        # Removing an offset turns digital silence into one, which the lowest bands still show.
        levels = [power[:, 2:].mean(axis=1) for power in powers]
        loudness = float(np.concatenate([np.zeros(1), *levels]).mean())
        threshold = max(loudness * _SILENT_FRAME_RATIO, _SILENT_POWER)
        kept = [power[level > threshold] for power, level in zip(powers, levels, strict=True)]
        if (frame_count := sum(map(len, kept))) < _MIN_FRAMES:
            raise Fault(Reason.SILENT, "The audio is all but silent. Check that it plays.")
        if reduce_noise:
            kept = _without_steady_noise(kept)
        mean_power = sum(float(power.sum()) for power in kept) / (frame_count * BAND_COUNT)
        return cls(
            [compress(power * (REFERENCE_POWER / mean_power)) for power in kept if len(power)]
        )

    def patches(self) -> Frames:
        """Return shape (patches, PATCH_FRAMES, BAND_COUNT), covering the frames evenly."""
        frames = np.concatenate(self.excerpts)
        count = max(1, round(len(frames) / PATCH_FRAMES))
        starts = np.linspace(0, max(0, len(frames) - PATCH_FRAMES), count).astype(int)
        rows = starts[:, None] + np.arange(PATCH_FRAMES)
        patches: Frames = frames.take(rows, axis=0, mode="wrap")
        return patches

    def mfccs(self) -> Frames:
        """Return shape (frames, MFCC_COUNT): the orthonormal DCT of the frames in decibels."""
        decibels: Frames = np.concatenate(self.excerpts) * np.float32(10)
        mfccs: Frames = decibels @ _DCT
        return mfccs
