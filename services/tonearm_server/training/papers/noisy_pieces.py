"""What paper B's transformer hears: three 10 s pieces of a song, each under two kinds of noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonearm_server.audio.decoding import SILENT_AMPLITUDE, read_recording
from tonearm_server.audio.samples import Samples
from tonearm_server.audio.spectrogram import BAND_COUNT, HOP_SIZE, Spectrogram
from tonearm_server.faults import SetupError
from tonearm_server.training.corpus import Clip, Kind, decode_usable
from tonearm_server.training.frame_bytes import as_bytes
from tonearm_server.training.noisy_clips import CLIP_SAMPLES, KINDS, RECORDED, draw_noise, mix
from tonearm_server.training.papers.study import Study

PIECE_COUNT = 3
COPY_COUNT = len(KINDS) // PIECE_COUNT

Pieces = NDArray[np.uint8]  # (pieces, frames, bands)

_FRAME_COUNT = CLIP_SAMPLES // HOP_SIZE - 1
_MIN_AUDIBLE_SHARE = 0.1


class Condition(Enum):
    CLEAN = "clean"
    CLEAN_REDUCED = "clean with noise reduction"
    NOISY = "noisy"
    NOISY_REDUCED = "noisy with noise reduction"

    @property
    def copy_count(self) -> int:
        return COPY_COUNT if self in (Condition.NOISY, Condition.NOISY_REDUCED) else 1


@dataclass(frozen=True)
class Noise:
    snr_db: float
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # other kinds are synthetic

    @classmethod
    def among(cls, files: Sequence[Path], snr_db: float) -> "Noise":
        """Sort recordings by their folders, named for the paper's kinds or for ESC-50's sounds."""
        by_kind = {
            kind: [file for file in files if file.parent.name in (kind, *RECORDED.get(kind, ()))]
            for kind in KINDS
        }
        if not any(by_kind.values()):
            raise SetupError(f"Put the noise recordings in folders named {', '.join(KINDS)}.")
        return cls(snr_db, {kind: found for kind, found in by_kind.items() if found})

    def describe(self) -> str:
        sources = {
            "Recorded": [kind for kind in KINDS if kind in self.files],
            "Synthetic": [kind for kind in KINDS if kind not in self.files],
        }
        lists = [f"{name}: {', '.join(kinds)}." for name, kinds in sources.items() if kinds]
        return " ".join([f"Noise at {self.snr_db:g} dB SNR.", *lists])


def make_pieces(study: Study, noise: Noise) -> dict[Condition, Pieces]:
    """Pieces are in the songs' order, and the noisy copies of one piece are adjacent."""
    recordings = {kind: _recordings(kind, files) for kind, files in noise.files.items()}
    piece_count = len(study.songs) * PIECE_COUNT
    pieces = {
        condition: np.empty((piece_count * condition.copy_count, _FRAME_COUNT, BAND_COUNT), "u1")
        for condition in Condition
    }
    for index, song in enumerate(study.each_song("noisy clips")):
        random = np.random.default_rng(index)
        kinds = iter(random.permutation(KINDS).tolist())
        for piece, clean in enumerate(_cut(song.path), index * PIECE_COUNT):
            pieces[Condition.CLEAN][piece] = _frames(clean, reduce_noise=False)
            pieces[Condition.CLEAN_REDUCED][piece] = _frames(clean, reduce_noise=True)
            for copy in range(piece * COPY_COUNT, (piece + 1) * COPY_COUNT):
                noisy = mix(clean, draw_noise(next(kinds), recordings, random), noise.snr_db)
                pieces[Condition.NOISY][copy] = _frames(noisy, reduce_noise=False)
                pieces[Condition.NOISY_REDUCED][copy] = _frames(noisy, reduce_noise=True)
    return pieces


def _recordings(kind: str, files: Sequence[Path]) -> list[Samples]:
    clips = (Clip(file, Kind.NOISE, held_out=False) for file in files)
    if not (usable := [samples for _, samples in decode_usable(clips)]):
        raise SetupError(f"No recording of {kind} noise can be used. Check that {files[0]} plays.")
    return usable


def _cut(path: Path) -> list[Samples]:
    """A piece that is all but silent gives way to the loudest."""
    samples = np.concatenate(read_recording(path).excerpts)
    starts = np.linspace(0, max(0, len(samples) - CLIP_SAMPLES), PIECE_COUNT).astype(int)
    pieces = [np.resize(samples[start:], CLIP_SAMPLES) for start in starts]
    loudest = max(pieces, key=lambda piece: float(piece.var()))
    return [
        piece if (np.abs(piece) > SILENT_AMPLITUDE).mean() > _MIN_AUDIBLE_SHARE else loudest
        for piece in pieces
    ]


def _frames(samples: Samples, *, reduce_noise: bool) -> Pieces:
    [frames] = Spectrogram.of([samples], reduce_noise=reduce_noise).excerpts
    return np.resize(as_bytes(frames), (_FRAME_COUNT, BAND_COUNT))
