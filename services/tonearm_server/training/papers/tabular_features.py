"""Paper B's 57 features, equal to what librosa's defaults give for each 3 s segment."""

from pathlib import Path

import librosa
import numpy as np
from scipy.ndimage import median_filter

from tonearm_server.audio.samples import Samples
from tonearm_server.gaussian.gaussians import Array
from tonearm_server.training.papers.cache import Cache, fingerprint
from tonearm_server.training.papers.songs import PAPER_RATE, paper_samples

SEGMENT_SAMPLES = 3 * PAPER_RATE

_MEDIAN_SIZE = 31


def song_features(path: Path, cache: Cache) -> Array:
    """Return shape (segments, 57)."""

    def compute() -> Array:
        samples = paper_samples(path)
        starts = range(0, len(samples) - SEGMENT_SAMPLES + 1, SEGMENT_SAMPLES)
        return np.stack([segment_features(samples[at : at + SEGMENT_SAMPLES]) for at in starts])

    settings = [fingerprint(path), SEGMENT_SAMPLES]
    return cache.get("tabular-features", settings, lambda: {"features": compute()})["features"]


def segment_features(samples: Samples) -> Array:
    """Return shape (57,): the tempo, then the mean and variance of each of 28 series.

    They are chroma, RMS, centroid, bandwidth, roll-off, zero-crossing rate, the harmonic and the
    percussive part, and 20 MFCCs. One transform serves them all.
    """
    spectrum = librosa.stft(samples)
    magnitude = np.abs(spectrum)
    power = magnitude**2
    decibels = librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=PAPER_RATE))
    centroid = librosa.feature.spectral_centroid(S=magnitude, sr=PAPER_RATE)
    harmonic_share = librosa.util.softmask(
        _running_median(magnitude), _running_median(magnitude.T).T, power=2, split_zeros=True
    )
    harmonic = librosa.istft(spectrum * harmonic_share, length=len(samples))
    series = [
        librosa.feature.chroma_stft(S=power, sr=PAPER_RATE),
        librosa.feature.rms(y=samples),
        centroid,
        librosa.feature.spectral_bandwidth(S=magnitude, sr=PAPER_RATE, centroid=centroid),
        librosa.feature.spectral_rolloff(S=magnitude, sr=PAPER_RATE),
        librosa.feature.zero_crossing_rate(samples),
        harmonic,
        samples - harmonic,  # the two masks sum to one
        *librosa.feature.mfcc(S=decibels, n_mfcc=20),
    ]
    onsets = librosa.onset.onset_strength(S=decibels, sr=PAPER_RATE)
    tempo = librosa.feature.tempo(onset_envelope=onsets, sr=PAPER_RATE)
    moments = [(one.mean(dtype=np.float64), one.var(dtype=np.float64)) for one in series]
    return np.concatenate([tempo, np.ravel(moments)])


def _running_median(rows: Array) -> Array:
    """Filter the rows as one long line, for which SciPy has a far faster exact algorithm."""
    margin = _MEDIAN_SIZE // 2
    padded = np.pad(rows, [(0, 0), (margin, margin)], "symmetric")
    filtered: Array = median_filter(padded.ravel(), _MEDIAN_SIZE).reshape(padded.shape)
    return filtered[:, margin:-margin]
