"""GTZAN's clips, and their audio at the rate that both papers use."""

from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np

from tonearm_server.audio.decoding import read_recording
from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.faults import Fault, Reason
from tonearm_server.training.papers.cache import Arrays, Cache, fingerprint

GENRES = (
    "blues",
    "classical",
    "country",
    "disco",
    "hiphop",
    "jazz",
    "metal",
    "pop",
    "reggae",
    "rock",
)
PAPER_RATE = 22_050
CLIP_SECONDS = 30
MIN_SECONDS = 9


@dataclass(frozen=True)
class Song:
    path: Path
    genre: str
    artist: str = ""  # empty if unknown


def paper_samples(path: Path) -> Samples:
    """Serving decodes to 16 kHz, which would take the top 3 kHz out of the papers' features."""
    with path.open("rb") as file:
        return np.asarray(librosa.load(file, sr=PAPER_RATE, duration=CLIP_SECONDS)[0], np.float32)


def fault_of(path: Path, cache: Cache) -> Fault | None:
    """Why a clip cannot be used, if it cannot."""

    def verdict() -> Arrays:
        try:
            _check(path)
        except Fault as fault:
            return {"reason": np.array(fault.reason.value), "message": np.array(fault.message)}
        return {}

    try:
        found = cache.get("checks", fingerprint(path), verdict)
    except OSError as error:
        return Fault(Reason.NOT_AUDIO, f"Cannot read the file: {error.strerror}.")
    return Fault(Reason(str(found["reason"])), str(found["message"])) if found else None


def _check(path: Path) -> None:
    seconds = sum(map(len, read_recording(path).excerpts)) / SAMPLE_RATE
    try:
        samples = paper_samples(path)
    except (RuntimeError, librosa.ParameterError) as error:
        raise Fault(Reason.NOT_AUDIO, "librosa cannot read it. Convert it to WAV.") from error
    if min(seconds, len(samples) / PAPER_RATE) < MIN_SECONDS:
        raise Fault(Reason.TOO_SHORT, f"There is under {MIN_SECONDS} s of sound.")
