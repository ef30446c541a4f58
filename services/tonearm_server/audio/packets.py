"""Finds a file's compressed packets by their time, without decoding them.

Headers lie about length, and most seeking trusts headers. Counting packets costs a small part of
decoding them and gives the true length, whatever the container claims.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from tonearm_server.audio.containers import audio_stream
from tonearm_server.faults import Fault, Reason

MAX_HOURS = 24

Packet: TypeAlias = "av.Packet[av.AudioStream]"

_MAX_SECONDS = MAX_HOURS * 3600
_BLOCK_BYTES = 2 << 20
_MAX_BLOCKS = 64
_SMALL_BYTES = 3 << 19
_PACKET_OVERHEAD_BYTES = 600
_MAX_READ_ERRORS = 100
_STARTS_WITH_FRAMES_SCORE = 51  # `mp3_read_probe` gives more than 50 to no other file


@dataclass(frozen=True)
class Run:
    """Packets that follow one another."""

    packets: list[Packet]
    start_seconds: NDArray[np.float64]  # (packets + 1,)


class PacketTrack(Protocol):
    duration_seconds: float  # of the whole file
    kept_seconds: float  # of what `around` can reach
    damaged: bool

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        """Return at least the packets at and between two times, and the one after them."""


class PacketReader:
    """Iterates over a container's audio packets, going on past spots that cannot be read."""

    def __init__(self, container: InputContainer) -> None:
        self.stream = audio_stream(container)
        self.error_count = 0
        self._container = container

    def __iter__(self) -> Iterator[Packet]:
        errors_in_a_row = 0
        while errors_in_a_row < _MAX_READ_ERRORS:
            try:
                for packet in self._container.demux(self.stream):
                    if packet.size:
                        errors_in_a_row = 0
                        yield packet
                return
            except av.FFmpegError:
                self.error_count += 1
                errors_in_a_row += 1


def packet_track(containers: Sequence[InputContainer]) -> PacketTrack:
    first = containers[0]
    # Where junk comes before the frames, FFmpeg's index counts some of it as audio.
    if first.format.name == "mp3" and first.probe_score >= _STARTS_WITH_FRAMES_SCORE:
        return _IndexedTrack(first)
    if "mp4" in first.format.name and not _is_small(first) and _lists_every_packet(first):
        return _IndexedTrack(first, audio_stream(first).index_entries[0].timestamp)
    return _collected(containers)


def _is_small(container: InputContainer) -> bool:
    """Most of a small file will be decoded, so it is read once and kept."""
    return (container.size or 0) <= _SMALL_BYTES


def _lists_every_packet(container: InputContainer) -> bool:
    """Not if an MP4 comes in fragments, or was cut short. Nor if it is lossless, and so large."""
    stream = audio_stream(container)
    index = stream.index_entries
    return (
        stream.codec_context.name == "aac"
        and stream.frames == len(index) > 0
        and index[-1].pos + index[-1].size <= (container.size or 0)
    )


class _IndexedTrack:
    """MP3 and AAC have thousands of tiny packets, of which this reads only those that are wanted.

    An MP4's header lists them all. The MP3 demuxer seeks by reading every packet up to the target
    and noting the position and time of each (`seek_frame_generic`), three times as fast as Python.
    So one seek to the end makes all later ones exact.
    """

    def __init__(self, container: InputContainer, first_tick: int = 0) -> None:
        self._container = container
        self._reader = PacketReader(container)
        self._first_tick = first_tick
        self._tick_seconds = float(self._reader.stream.time_base or 0)
        ending = self._read(0 if _is_small(container) else _MAX_SECONDS, _MAX_SECONDS)
        self._whole = ending if _is_small(container) else None
        self.duration_seconds = float(ending.start_seconds[-1])
        _check_length(self.duration_seconds)
        self.kept_seconds = self.duration_seconds
        self.damaged = bool(self._reader.error_count) or _is_cut_short(
            container, self.duration_seconds
        )

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        return self._whole or self._read(start_seconds, end_seconds)

    def _read(self, start_seconds: float, end_seconds: float) -> Run:
        start_ticks = int(max(0, start_seconds) / self._tick_seconds)
        self._container.seek(self._first_tick + start_ticks, stream=self._reader.stream)
        end_ticks = end_seconds / self._tick_seconds
        packets, ticks = [], []
        for packet in self._reader:
            packets.append(packet)
            ticks.append((packet.pts or 0) - self._first_tick)
            if ticks[-1] > end_ticks:
                break
        ticks.append(ticks[-1] + (packets[-1].duration or 0) if packets else start_ticks)
        return Run(packets, np.array(ticks) * self._tick_seconds)


@dataclass
class _CollectedTrack:
    """All packets, held in memory. Of a very large file, evenly spread blocks of them."""

    run: Run  # timed as if the kept packets were adjacent
    duration_seconds: float
    kept_seconds: float
    damaged: bool

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        return self.run


def _collected(containers: Sequence[InputContainer]) -> _CollectedTrack:
    blocks: list[list[tuple[Packet, float]]] = [[]]
    stride, block_index, block_bytes, total_seconds, damaged = 1, 0, 0, 0.0, False
    for container in containers:
        reader, began = PacketReader(container), total_seconds
        for packet, seconds in _timed(reader):
            total_seconds += seconds
            _check_length(total_seconds)
            if block_index % stride == 0:
                blocks[-1].append((packet, seconds))
            block_bytes += packet.size + _PACKET_OVERHEAD_BYTES
            if block_bytes > _BLOCK_BYTES:
                block_index, block_bytes = block_index + 1, 0
                if block_index % stride == 0:
                    blocks.append([])
                if len(blocks) > _MAX_BLOCKS:
                    blocks, stride = blocks[::2], stride * 2
        damaged |= bool(reader.error_count) or _is_cut_short(container, total_seconds - began)

    packets = [packet for block in blocks for packet, _ in block]
    if not packets:
        raise Fault(Reason.NOT_AUDIO, "The file holds no readable audio. Check that it plays.")
    start_seconds = np.cumsum([0.0, *(seconds for block in blocks for _, seconds in block)])
    return _CollectedTrack(
        Run(packets, start_seconds), total_seconds, float(start_seconds[-1]), damaged
    )


def _check_length(seconds: float) -> None:
    if seconds > _MAX_SECONDS:
        raise Fault(Reason.TOO_LARGE, f"The audio is over {MAX_HOURS} hours. Split it.")


def _timed(reader: PacketReader) -> Iterator[tuple[Packet, float]]:
    """Some containers give no durations. Then the first packets are decoded, to find the usual."""
    tick_seconds = float(reader.stream.time_base or 0)
    measured: list[float] = []
    usual_seconds = 0.0
    expected_pts = 0
    for packet in reader:
        if (ticks := packet.duration or 0) > 0 and tick_seconds > 0:
            # Matroska rounds durations down to milliseconds. The next timestamp shows the loss.
            pts = packet.pts or 0
            yield packet, (ticks + (pts == expected_pts + 1)) * tick_seconds
            expected_pts = pts + ticks
            continue
        if len(measured) < 50:
            try:
                measured.append(sum(f.samples / f.sample_rate for f in packet.decode()))
            except av.FFmpegError:
                measured.append(0.0)
            usual_seconds = sum(measured) / len(measured)
        yield packet, usual_seconds


def _is_cut_short(container: InputContainer, counted_seconds: float) -> bool:
    if container.duration_estimation_method == "bitrate":  # a guess, and no promise
        return False
    stream = audio_stream(container)
    if stream.duration and stream.time_base:
        promised_seconds = stream.duration * float(stream.time_base)
    else:
        promised_seconds = (
            0 if container.streams.video else (container.duration or 0) / av.time_base
        )
    return counted_seconds < 0.97 * promised_seconds - 0.5
