"""Cuts audio into equal stretches as it arrives, holding no more than one of them."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from tonearm_server.audio.containers import check_shape, open_container
from tonearm_server.audio.decoding import MIN_SECONDS, undecodable
from tonearm_server.audio.packets import PacketReader
from tonearm_server.audio.samples import SAMPLE_RATE, Samples, mixed_down, resampled
from tonearm_server.faults import Fault

STRETCH_SAMPLES = 3 * SAMPLE_RATE

# Decoders and the resampler hold back a little, and an answer does not wait for that.
_NEEDED_SAMPLES = STRETCH_SAMPLES - SAMPLE_RATE // 4
_BLOCK_SECONDS = 0.125
# FFmpeg would wait for 200 frames, or 5 s, of an MP3 that begins mid-frame, and 5 s of MPEG-TS.
_QUICK_START = {"formatprobesize": "8192", "analyzeduration": "2000000"}


@dataclass(frozen=True)
class Stretch:
    samples: Samples  # up to the present, and perhaps not quite to the stretch's end
    seconds: float
    header_bytes: int  # where the first packet lay
    resume_offset: int  # where the latest one lay
    damaged: bool


def open_live(source: IO[bytes]) -> InputContainer:
    """`source.read` must return what has arrived, without waiting for more."""
    replayable = _Replayable(source)
    try:
        container = open_container(replayable, **_QUICK_START)
        replayable.stop_keeping(rewind=False)
    except Fault:  # cover art may come first, and that arrives quickly
        replayable.stop_keeping(rewind=True)
        container = open_container(replayable, **_QUICK_START | {"formatprobesize": str(8 << 20)})
    return container


class _Replayable(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self._kept: bytearray | None = bytearray()
        self._again = io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        data = self._again.read(size) or self._source.read(size)
        if self._kept is not None:
            self._kept += data
        return data

    def stop_keeping(self, *, rewind: bool) -> None:
        self._again, self._kept = io.BytesIO((self._kept or b"") if rewind else b""), None


def open_pcm(
    source: IO[bytes], sample_rate: int, channel_count: int, *, is_float: bool
) -> InputContainer:
    check_shape(sample_rate, channel_count)
    options = {"sample_rate": str(sample_rate), "ch_layout": f"{channel_count}C", **_QUICK_START}
    return av.open(source, "r", "f32le" if is_float else "s16le", container_options=options)


def stretches(containers: Iterable[InputContainer]) -> Iterator[Stretch]:
    header_bytes: int | None = None
    offset, damaged, decoded_any = 0, False, False

    def frames() -> Iterator[av.AudioFrame]:
        nonlocal header_bytes, offset, damaged, decoded_any
        for container in containers:
            with container:
                for packet in PacketReader(container):
                    offset = max(offset, packet.pos or 0)
                    header_bytes = offset if header_bytes is None else header_bytes
                    try:
                        decoded = packet.decode()
                    except av.FFmpegError:
                        damaged = decoded_any  # a stream that is joined begins with half a frame
                        continue
                    decoded_any = True
                    yield from decoded

    held: Samples = np.zeros(0, np.float32)
    unanswered = 0  # samples past the end of the last stretch; negative until that is reached
    for block in resampled(mixed_down(frames(), block_seconds=_BLOCK_SECONDS)):
        held, unanswered = np.concatenate([held, block]), unanswered + len(block)
        while unanswered >= _NEEDED_SAMPLES:
            unanswered -= STRETCH_SAMPLES
            samples, held = np.split(held, [len(held) - max(0, unanswered)])
            yield Stretch(
                samples, STRETCH_SAMPLES / SAMPLE_RATE, header_bytes or 0, offset, damaged
            )
            damaged = False
    if not decoded_any:
        raise undecodable()
    if unanswered >= MIN_SECONDS * SAMPLE_RATE:
        yield Stretch(held, unanswered / SAMPLE_RATE, header_bytes or 0, offset, damaged)
