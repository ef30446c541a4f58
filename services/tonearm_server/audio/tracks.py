"""Finds a file's compressed packets by their time, without decoding them.

Headers lie about length, and most seeking trusts headers. Counting packets costs a small part of
decoding them and gives the true length, whatever the container claims.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Protocol

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from tonearm_server.audio.mp3_frames import frame_offsets
from tonearm_server.audio.packets import Packet, PacketReader
from tonearm_server.faults import Fault, Reason

MAX_HOURS = 24

_MAX_SECONDS = MAX_HOURS * 3600
_BLOCK_BYTES = 2 << 20
_MAX_BLOCKS = 64
_PACKET_OVERHEAD_BYTES = 600


@dataclass(frozen=True)
class Run:
    """Packets that follow one another."""

    packets: list[Packet]
    start_seconds: NDArray[np.float64]  # (packets + 1,)


class PacketTrack(Protocol):
    duration_seconds: float  # of the whole file
    kept_seconds: float  # of what `around` can reach

    @property
    def damaged(self) -> bool: ...

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        """Return at least the packets at and between two times, and the one after them."""


def packet_track(file: IO[bytes], containers: Sequence[InputContainer]) -> PacketTrack:
    readers = list(map(PacketReader, containers))
    return _indexed_mp3(file, readers[0]) or _indexed_mp4(readers[0]) or _collected(readers)


class _IndexedTrack:
    """Thousands of small packets of equal length, of which it reads only those that are wanted."""

    def __init__(
        self, reader: PacketReader, count: int, packet_seconds: float, seek: Callable[[int], None]
    ) -> None:
        self._reader = reader
        self._count = count
        self._packet_seconds = packet_seconds
        self._seek = seek  # to a packet, by its number
        self.duration_seconds = self.kept_seconds = count * packet_seconds
        _check_length(self.duration_seconds)

    @property
    def damaged(self) -> bool:
        return _is_damaged(self._reader, self.duration_seconds)

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        first = min(max(0, int(start_seconds / self._packet_seconds)), self._count - 1)
        end = min(int(end_seconds / self._packet_seconds) + 2, self._count)
        self._seek(first)
        packets = list(islice(self._reader, end - first))
        return Run(packets, np.arange(first, first + len(packets) + 1.0) * self._packet_seconds)


def _indexed_mp3(file: IO[bytes], reader: PacketReader) -> _IndexedTrack | None:
    codec = reader.stream.codec_context
    if reader.container.format.name != "mp3" or codec.name != "mp3float" or not codec.sample_rate:
        return None
    if not ((first := reader.peek()) and (seconds := (first.duration or 0) * reader.tick_seconds)):
        return None
    offsets = frame_offsets(file, first.pos or 0, codec.sample_rate, int(_MAX_SECONDS / seconds))
    if offsets is None:
        return None

    def seek(number: int) -> None:
        reader.seek(offsets[max(0, number - 1)], in_bytes=True)
        if number:  # FFmpeg takes this one for the first, and would cut the encoder's delay from it
            next(iter(reader), None)

    return _IndexedTrack(reader, len(offsets), seconds, seek)


def _indexed_mp4(reader: PacketReader) -> _IndexedTrack | None:
    """Its header lists every packet, unless it comes in fragments or was cut short."""
    codec, index = reader.stream.codec_context, reader.stream.index_entries
    if "mp4" not in reader.container.format.name or codec.name != "aac" or not codec.sample_rate:
        return None
    if not 1 < len(index) == reader.stream.frames or index[-1].pos >= (reader.container.size or 0):
        return None
    seconds = codec.frame_size / codec.sample_rate
    listed_seconds = (index[-1].timestamp - index[0].timestamp) * reader.tick_seconds
    if abs(listed_seconds - (len(index) - 1) * seconds) >= listed_seconds / 100:
        return None
    return _IndexedTrack(
        reader, len(index), seconds, lambda number: reader.seek(index[number].timestamp)
    )


@dataclass
class _CollectedTrack:
    """All packets, held in memory. Of a very large file, evenly spread blocks of them."""

    run: Run  # timed as if the kept packets were adjacent
    duration_seconds: float
    kept_seconds: float
    damaged: bool

    def around(self, start_seconds: float, end_seconds: float) -> Run:
        return self.run


def _collected(readers: Sequence[PacketReader]) -> _CollectedTrack:
    blocks: list[list[tuple[Packet, float]]] = [[]]
    stride, block_index, block_bytes, total_seconds, damaged = 1, 0, 0, 0.0, False
    for reader in readers:
        began = total_seconds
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
        damaged |= _is_damaged(reader, total_seconds - began)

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
    tick_seconds = reader.tick_seconds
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


def _is_damaged(reader: PacketReader, counted_seconds: float) -> bool:
    container = reader.container
    if container.duration_estimation_method == "bitrate":  # a guess, and no promise
        promised_seconds = 0.0
    elif reader.stream.duration and reader.tick_seconds:
        promised_seconds = reader.stream.duration * reader.tick_seconds
    else:
        promised_seconds = (
            0 if container.streams.video else (container.duration or 0) / av.time_base
        )
    return bool(reader.error_count) or counted_seconds < 0.97 * promised_seconds - 0.5
