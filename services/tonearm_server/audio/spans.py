"""Decodes spans of a track, passing over packets that are damaged.

The work falls into two halves, and a spare core can take one. The halves are the same without it,
so the samples never depend on the load.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import av
import numpy as np
from av.container import InputContainer

from tonearm_server.audio.containers import audio_stream
from tonearm_server.audio.packets import Packet
from tonearm_server.audio.samples import SAMPLE_RATE, Block, Samples, mixed_down, resampled
from tonearm_server.audio.tracks import PacketTrack

Result = TypeVar("Result")

_PRE_ROLL_SECONDS = 0.1  # lossy codecs need the packets before a point to decode it
# An MP3 frame overlaps the two before it, whose data can begin this far back, headers included.
_OVERLAP_PACKETS = 2
_RESERVOIR_BYTES = 2048
_MIN_HALVED_SECONDS = 6.0
_MAX_PAIR_SECONDS = 50.0  # the later half waits in memory at the file's own rate


@dataclass(frozen=True)
class _Piece:
    """Packets from `first` up to `end`. Those from `pre_roll` on only prime the decoder."""

    packets: list[Packet]
    pre_roll: int
    first: int
    end: int

    def split(self, count: int) -> list["_Piece"]:
        bounds = np.linspace(self.first, self.end, count + 1).astype(int).tolist()
        return [
            _Piece(self.packets, self._pre_roll_of(first), first, end)
            for first, end in pairwise(bounds)
        ]

    def _pre_roll_of(self, seam: int) -> int:
        """Far enough back that the seam leaves no trace."""
        index, missing_bytes = seam - _OVERLAP_PACKETS, _RESERVOIR_BYTES
        while index > self.pre_roll and missing_bytes > 0:
            index -= 1
            missing_bytes -= self.packets[index].size
        return max(index, self.pre_roll)


@dataclass(frozen=True)
class _Span:
    piece: _Piece
    skipped_count: int  # samples of the piece that come before the span
    sample_count: int

    def cut_from(self, blocks: Iterable[Block]) -> Samples:
        kept, skipped, missing = [np.zeros(0, np.float32)], self.skipped_count, self.sample_count
        for samples in resampled(blocks):
            kept.append(samples[skipped : skipped + missing])
            skipped, missing = max(0, skipped - len(samples)), missing - len(kept[-1])
            if not missing:  # which also stops packets that hold more than they say
                break
        return np.concatenate(kept)


class SpanDecoder:
    def __init__(
        self, track: PacketTrack, containers: Sequence[InputContainer], spare: Executor | None
    ) -> None:
        self._track = track
        codec = audio_stream(containers[0]).codec_context
        is_divisible = len(containers) == 1 and _can_start_anywhere(codec)
        self._later_codec = _another(codec) if is_divisible else None
        self._spare = spare if is_divisible else None
        self.decoded_any = False
        self.met_damage = False

    def decode(self, start_seconds: float, seconds: float) -> Samples:
        span = self._locate(start_seconds, seconds)
        if not self._later_codec or seconds < _MIN_HALVED_SECONDS:
            return span.cut_from(self._blocks(span.piece))
        return span.cut_from(self._in_halves(span.piece, math.ceil(seconds / _MAX_PAIR_SECONDS)))

    def decode_each(self, starts: Sequence[float], seconds: float) -> Iterator[Samples]:
        spans, middle = [self._locate(start, seconds) for start in starts], len(starts) // 2
        return self._both(
            (span.cut_from(self._blocks(span.piece)) for span in spans[:middle]),
            (span.cut_from(self._blocks(span.piece, self._later_codec)) for span in spans[middle:]),
        )

    def _locate(self, start_seconds: float, seconds: float) -> _Span:
        times = [start_seconds - _PRE_ROLL_SECONDS, start_seconds, start_seconds + seconds]
        run = self._track.around(times[0], times[-1])
        found = np.searchsorted(run.start_seconds, times, side="right") - 1
        pre_roll, first, last = found.clip(0).tolist()
        return _Span(
            _Piece(run.packets, pre_roll, first, min(last + 1, len(run.packets))),
            skipped_count=round(max(0, start_seconds - run.start_seconds[first]) * SAMPLE_RATE),
            sample_count=round(seconds * SAMPLE_RATE),
        )

    def _in_halves(self, piece: _Piece, pair_count: int) -> Iterator[Block]:
        halves = piece.split(2 * pair_count)
        for earlier, later in zip(halves[::2], halves[1::2], strict=True):
            yield from self._both(self._blocks(earlier), self._blocks(later, self._later_codec))

    def _both(self, earlier: Iterable[Result], later: Iterable[Result]) -> Iterator[Result]:
        beside = self._spare and self._spare.submit(list, later)
        yield from earlier
        yield from beside.result() if beside else later

    def _blocks(self, piece: _Piece, own: av.AudioCodecContext | None = None) -> Iterator[Block]:
        return mixed_down(self._frames(piece, own))

    def _frames(self, piece: _Piece, own: av.AudioCodecContext | None) -> Iterator[av.AudioFrame]:
        packets, stream = piece.packets, None
        for index, packet in enumerate(packets[piece.pre_roll : piece.end], piece.pre_roll):
            if packet.stream is not stream:
                stream = packet.stream
                assert stream
                codec = own or stream.codec_context
                codec.flush_buffers()
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                # Tags at a file's end, and a stream's cut first frame, are read as bad packets.
                if max(piece.first, 1) <= index < len(packets) - 1:
                    self.met_damage = True
                continue
            if frames:
                self.decoded_any = True
            if index >= piece.first:
                yield from frames


def _can_start_anywhere(codec: av.AudioCodecContext) -> bool:
    """Whether a new decoder can. HE-AAC's would lack its treble, and raw AAC's maybe its layout."""
    is_plain_aac = codec.name == "aac" and codec.profile == "LC" and bool(codec.extradata)
    return codec.channels <= 2 and (is_plain_aac or codec.name in ("mp3float", "flac"))


def _another(codec: av.AudioCodecContext) -> av.AudioCodecContext:
    another = av.CodecContext.create(codec.codec, "r")
    assert isinstance(another, av.AudioCodecContext)
    another.extradata = codec.extradata
    return another
