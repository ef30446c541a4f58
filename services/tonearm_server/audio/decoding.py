"""Decode the parts of a file that stand for the whole track."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tonearm_server.audio.containers import audio_stream, lacks_its_end, links
from tonearm_server.audio.samples import SAMPLE_RATE, Samples
from tonearm_server.audio.spans import SpanDecoder
from tonearm_server.audio.tracks import packet_track
from tonearm_server.faults import Fault, Reason

MIN_SECONDS = 1.0
MAX_TAG_CHARACTERS = 1000
WHOLE_UP_TO_SECONDS = 45.0
WHOLE_TRACK_SECONDS = 1200.0  # how much is heard when the whole track is asked for
EXCERPT_COUNT = 10
EXCERPT_SECONDS = 3.0

SILENT_AMPLITUDE = 1e-4  # -80 dBFS, above 16-bit dither
_PROBE_SECONDS = 0.5
_MAX_PROBE_COUNT = 600
_EXCERPT_PHASES = (0.5, 0.0, 0.25, 0.75)  # the later ones only replace silent excerpts


@dataclass(frozen=True)
class Recording:
    excerpts: list[Samples]  # mono at SAMPLE_RATE; a short track is one excerpt
    duration_seconds: float
    damaged: bool
    artist: str
    title: str
    album: str
    genre: str


def read_recording(path: Path, *, whole_track: bool = False, spare_core: bool = False) -> Recording:
    """Decode a short track whole, and a long one as excerpts spread over its audible length.

    With `spare_core`, a second thread gets the same samples sooner.
    """
    with path.open("rb") as file, ExitStack() as stack:
        containers = [stack.enter_context(container) for container in links(file)]
        track, first = packet_track(file, containers), containers[0]
        # Its thread ends before the containers close.
        spare = stack.enter_context(ThreadPoolExecutor(1)) if spare_core else None
        decoder = SpanDecoder(track, containers, spare)
        excerpts = _excerpts(decoder, track.kept_seconds, whole_track=whole_track)
        damaged = track.damaged or decoder.met_damage or lacks_its_end(file)
        tags = {
            name.lower(): text.strip()[:MAX_TAG_CHARACTERS].encode(errors="replace").decode()
            for name, text in (audio_stream(first).metadata | first.metadata).items()
        }

    if not decoder.decoded_any:
        raise undecodable()
    if not excerpts:
        raise Fault(Reason.SILENT, "The audio is silent. Check that it plays.")
    if sum(map(len, excerpts)) < MIN_SECONDS * SAMPLE_RATE:
        raise too_short()
    return Recording(
        excerpts,
        track.duration_seconds,
        damaged=damaged,
        artist=tags.get("artist") or tags.get("album_artist", ""),
        title=tags.get("title", ""),
        album=tags.get("album", ""),
        genre=tags.get("genre", ""),
    )


def undecodable() -> Fault:
    return Fault(Reason.NOT_AUDIO, "None of the audio can be decoded. Check that it plays.")


def too_short() -> Fault:
    return Fault(
        Reason.TOO_SHORT, f"There is under {MIN_SECONDS:g} s of sound. Send a longer piece."
    )


def _excerpts(decoder: SpanDecoder, track_seconds: float, *, whole_track: bool) -> list[Samples]:
    start, end = 0.0, track_seconds
    if track_seconds > WHOLE_UP_TO_SECONDS:
        start, end = _audible_span(decoder, track_seconds)
    if end - start <= (WHOLE_TRACK_SECONDS if whole_track else WHOLE_UP_TO_SECONDS):
        return _audible([decoder.decode(start, end - start)])

    count = round(WHOLE_TRACK_SECONDS / EXCERPT_SECONDS) if whole_track else EXCERPT_COUNT
    step = (end - start - EXCERPT_SECONDS) / count
    starts = (start + (index + phase) * step for phase in _EXCERPT_PHASES for index in range(count))
    excerpts: list[Samples] = []
    while untried := list(islice(starts, count - len(excerpts))):
        excerpts += _audible(decoder.decode_each(untried, EXCERPT_SECONDS))
    return excerpts


def _audible(spans: Iterable[Samples]) -> list[Samples]:
    trimmed = (samples[slice(*_audible_range(samples))] for samples in spans)
    return [samples for samples in trimmed if len(samples)]


def _audible_span(decoder: SpanDecoder, track_seconds: float) -> tuple[float, float]:
    """Find the first and last sound, in seconds, so that padding does not move the excerpts."""
    probes = np.arange(0, track_seconds, max(_PROBE_SECONDS, track_seconds / _MAX_PROBE_COUNT))

    def first_sound(times: list[float]) -> tuple[float, float]:
        for time in times:
            first, last = _audible_range(decoder.decode(time, _PROBE_SECONDS))
            if last:
                return time + first / SAMPLE_RATE, time + last / SAMPLE_RATE
        return 0.0, 0.0

    start, heard_until = first_sound(probes.tolist())
    return (start, first_sound(probes[::-1].tolist())[1]) if heard_until else (0.0, 0.0)


def _audible_range(samples: Samples) -> tuple[int, int]:
    """Return slice bounds without leading and trailing silence, or (0, 0) if all is silent."""
    if not len(samples):
        return 0, 0
    audible = np.abs(samples) > SILENT_AMPLITUDE
    if not audible.any():
        return 0, 0
    return int(audible.argmax()), len(samples) - int(audible[::-1].argmax())
