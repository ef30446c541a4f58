"""Paper A's features: one Gaussian a song, of its frames from second 5 to second 20."""

from collections.abc import Sequence
from pathlib import Path

import librosa
import numpy as np

from tonearm_server.gaussian.divergence import KlSpace, divergences
from tonearm_server.gaussian.gaussians import Array, Gaussians
from tonearm_server.training.papers.cache import Arrays, Cache, fingerprint
from tonearm_server.training.papers.songs import PAPER_RATE, paper_samples
from tonearm_server.training.papers.splits import Indices

# Dimensions of the stored Gaussian: 20 MFCCs, 12 chroma bins, centroid, roll-off, zero crossings.
MFCC_15 = tuple(range(15))
MFCC_20 = tuple(range(20))
MFCC_15_AND_SPECTRAL = (*MFCC_15, *range(20, 35))

_SECONDS = (5, 20)
_FRAME_SAMPLES = PAPER_RATE // 50
_HOP_SAMPLES = _FRAME_SAMPLES // 2
_FFT_SIZE = 512
_BAND_COUNT = 40
_RIDGE = 1e-6
RECIPE = (_SECONDS, _FRAME_SAMPLES, _HOP_SAMPLES, _BAND_COUNT, _RIDGE)


def song_gaussian(path: Path, cache: Cache) -> Gaussians:
    def compute() -> Arrays:
        return vars(Gaussians.fit(_frames(path), ridge=_RIDGE))

    settings = [fingerprint(path), *RECIPE]
    return Gaussians(**cache.get("gaussians", settings, compute))


def stacked(songs: Sequence[Gaussians], dimensions: Sequence[int]) -> Gaussians:
    """The songs' marginal Gaussians over some of their dimensions."""
    return Gaussians(
        np.stack([song.mean[list(dimensions)] for song in songs]),
        np.stack([song.covariance[np.ix_(dimensions, dimensions)] for song in songs]),
    )


def chosen(songs: Gaussians, indices: Indices) -> Gaussians:
    return Gaussians(songs.mean[indices], songs.covariance[indices])


def kl_between(songs: Gaussians, others: Gaussians) -> Array:
    """Return shape (songs, others). The space only steadies the sums, and so leaks nothing."""
    space = KlSpace(others)
    return divergences(space.vectors(songs), space.vectors(others))


def one_way_kl(songs: Gaussians) -> Array:
    """Return KL(row‖column) in nats. Paper A takes twice this for the symmetrised divergence."""
    as_precision, as_moment = np.split(KlSpace(songs).vectors(songs), 2, axis=1)
    log_volumes = np.linalg.slogdet(songs.covariance).logabsdet / 2
    return np.asarray(as_moment @ as_precision.T + log_volumes - log_volumes[:, None]).clip(min=0)


def _frames(path: Path) -> Array:
    samples = paper_samples(path)[_SECONDS[0] * PAPER_RATE : _SECONDS[1] * PAPER_RATE]
    magnitude = np.abs(
        librosa.stft(
            samples,
            n_fft=_FFT_SIZE,
            win_length=_FRAME_SAMPLES,
            hop_length=_HOP_SAMPLES,
            window="hamming",
        )
    )
    mel = librosa.feature.melspectrogram(S=magnitude**2, sr=PAPER_RATE, n_mels=_BAND_COUNT)
    rows = [
        librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=len(MFCC_20)),
        # 20 ms cannot tell semitones apart, so chroma keeps librosa's longer window.
        librosa.feature.chroma_stft(y=samples, sr=PAPER_RATE, hop_length=_HOP_SAMPLES, tuning=0),
        librosa.feature.spectral_centroid(S=magnitude, sr=PAPER_RATE) / 1000,
        librosa.feature.spectral_rolloff(S=magnitude, sr=PAPER_RATE) / 1000,
        librosa.feature.zero_crossing_rate(
            samples, frame_length=_FFT_SIZE, hop_length=_HOP_SAMPLES
        ),
    ]
    return np.concatenate(rows).T
