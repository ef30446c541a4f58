"""Decode the parts of a file that stand for the whole track."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from tonearm_server.audio.containers import audio_stream, lacks_its_end, links
from tonearm_server.audio.packets import Packet, PacketTrack, packet_track
from tonearm_server.audio.samples import SAMPLE_RATE, Samples, to_mono
from tonearm_server.faults import Fault, Reason

MIN_SECONDS = 1.0
MAX_TAG_CHARACTERS = 1000
WHOLE_UP_TO_SECONDS = 45.0
WHOLE_TRACK_SECONDS = 1200.0  # how much is heard when the whole track is asked for
EXCERPT_COUNT = 10
EXCERPT_SECONDS = 3.0

SILENT_AMPLITUDE = 1e-4  # -80 dBFS, above 16-bit dither
_PRE_ROLL_SECONDS = 0.1  # lossy codecs need the packets before a point to decode it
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


def read_recording(path: Path, *, whole_track: bool = False) -> Recording:
    """Decode a short track whole, and a long one as excerpts spread over its audible length."""
    with path.open("rb") as file, ExitStack() as stack:
        containers = [stack.enter_context(container) for container in links(file)]
        track = packet_track(containers)
        decoder = _SpanDecoder(track)
        excerpts = _excerpts(decoder, track.kept_seconds, whole_track=whole_track)
        damaged = track.damaged or decoder.met_damage or lacks_its_end(file)
        tags = {
            name.lower(): text.strip()[:MAX_TAG_CHARACTERS].encode(errors="replace").decode()
            for name, text in (
                audio_stream(containers[0]).metadata | containers[0].metadata
            ).items()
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


class _SpanDecoder:
    """Decodes any span of a track, passing over packets that are damaged."""

    def __init__(self, track: PacketTrack) -> None:
        self._track = track
        self.decoded_any = False
        self.met_damage = False

    def decode(self, start_seconds: float, seconds: float) -> Samples:
        times = [start_seconds - _PRE_ROLL_SECONDS, start_seconds, start_seconds + seconds]
        run = self._track.around(times[0], times[-1])
        found = np.searchsorted(run.start_seconds, times, side="right") - 1
        pre_roll, first, last = found.clip(0).tolist()
        skipped = round(max(0, start_seconds - run.start_seconds[first]) * SAMPLE_RATE)
        blocks, missing = [np.zeros(0, np.float32)], round(seconds * SAMPLE_RATE)
        for block in to_mono(self._frames(run.packets, pre_roll, first, last)):
            blocks.append(block[skipped : skipped + missing])
            skipped, missing = max(0, skipped - len(block)), missing - len(blocks[-1])
            if not missing:  # which also stops packets that hold more than they say
                break
        return np.concatenate(blocks)

    def _frames(
        self, packets: list[Packet], pre_roll: int, first: int, last: int
    ) -> Iterator[av.AudioFrame]:
        stream = None
        for index, packet in enumerate(packets[pre_roll : last + 1], pre_roll):
            if packet.stream is not stream:
                stream = packet.stream
                assert stream
                codec = stream.codec_context
                codec.flush_buffers()
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                # Tags at a file's end, and a stream's cut first frame, are read as bad packets.
                self.met_damage |= max(first, 1) <= index < len(packets) - 1
                continue
            self.decoded_any |= bool(frames)
            if index >= first:
                yield from frames


def _excerpts(decoder: _SpanDecoder, track_seconds: float, *, whole_track: bool) -> list[Samples]:
    start, end = 0.0, track_seconds
    if track_seconds > WHOLE_UP_TO_SECONDS:
        start, end = _audible_span(decoder, track_seconds)
    if end - start <= (WHOLE_TRACK_SECONDS if whole_track else WHOLE_UP_TO_SECONDS):
        samples = decoder.decode(start, end - start)
        first, last = _audible_range(samples)
        return [samples[first:last]] if last else []

    count = round(WHOLE_TRACK_SECONDS / EXCERPT_SECONDS) if whole_track else EXCERPT_COUNT
    excerpts = []
    step = (end - start - EXCERPT_SECONDS) / count
    for phase in _EXCERPT_PHASES:
        for index in range(count):
            samples = decoder.decode(start + (index + phase) * step, EXCERPT_SECONDS)
            first, last = _audible_range(samples)
            if last:
                excerpts.append(samples[first:last])
            if len(excerpts) == count:
                return excerpts
    return excerpts


def _audible_span(decoder: _SpanDecoder, track_seconds: float) -> tuple[float, float]:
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
