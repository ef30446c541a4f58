"""A file of any length as a fixed number of columns, so that memory does not grow with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np

from tonearm_server.audio.containers import links
from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.audio.streams import stretches
from tonearm_server.gaussian.gaussians import Array

COLUMN_COUNT = 1400
BAND_COUNT = 128

_FFT_SIZE = 2048  # fine enough to part the semitones above C3
_MAX_HOP = _FFT_SIZE // 2


@dataclass(frozen=True)
class SoundColumns:
    seconds: float
    lowest: Array  # (columns,), at full scale 1
    highest: Array  # (columns,)
    rms: Array  # (columns,)
    mel_db: Array  # (BAND_COUNT, columns), from -80 to 0 for the loudest
    chroma: Array  # (12, columns), from C, with 1 for a column's strongest


def read_columns(path: Path, seconds: float) -> SoundColumns:
    """Reduce the first `seconds` of a file, mixed to mono at the rate that the models hear."""
    with path.open("rb") as file:
        return reduce_to_columns((one.samples for one in stretches(links(file))), seconds)


def reduce_to_columns(blocks: Iterable[Samples], seconds: float) -> SoundColumns:
    column_samples = seconds * SAMPLE_RATE / COLUMN_COUNT
    hop = int(np.clip(column_samples, 1, _MAX_HOP))
    lowest, highest, squares, counts = np.zeros((4, COLUMN_COUNT))
    power = np.zeros((COLUMN_COUNT, _FFT_SIZE // 2 + 1))
    frame_count = 0
    for samples in _whole_frames(blocks, hop):
        spectra = np.abs(librosa.stft(samples, n_fft=_FFT_SIZE, hop_length=hop, center=False).T)
        hops = samples[_FFT_SIZE // 2 :][: len(spectra) * hop].reshape(-1, hop)
        starts = (frame_count + np.arange(len(spectra))) * hop
        frame_count += len(spectra)
        columns = (starts / column_samples).astype(int).clip(max=COLUMN_COUNT - 1)
        np.minimum.at(lowest, columns, hops.min(axis=1))
        np.maximum.at(highest, columns, hops.max(axis=1))
        np.add.at(squares, columns, np.square(hops, dtype=float).mean(axis=1))
        np.add.at(counts, columns, 1)
        touched, firsts = np.unique(columns, return_index=True)
        power[touched] += np.add.reduceat(np.square(spectra, dtype=float), firsts)

    counts = counts.clip(min=1)
    mean_power = power.T / counts
    mel = librosa.feature.melspectrogram(S=mean_power, sr=SAMPLE_RATE, n_mels=BAND_COUNT)
    return SoundColumns(
        seconds,
        lowest,
        highest,
        np.sqrt(squares / counts),
        mel_db=librosa.power_to_db(mel / (mel.max() or 1)),
        chroma=librosa.feature.chroma_stft(S=mean_power, sr=SAMPLE_RATE, tuning=0),
    )


def _whole_frames(blocks: Iterable[Samples], hop: int) -> Iterator[Samples]:
    """Overlap the blocks, so that their frames are those of the whole, centred on each hop."""
    padding = np.zeros(_FFT_SIZE // 2, np.float32)
    held = padding
    for block in blocks:
        held = np.concatenate([held, block])
        if len(held) >= _FFT_SIZE:
            yield held
            held = held[((len(held) - _FFT_SIZE) // hop + 1) * hop :]
    if len(held := np.concatenate([held, padding])) >= _FFT_SIZE:
        yield held
