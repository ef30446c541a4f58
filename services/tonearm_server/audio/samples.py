"""Turn decoded frames of any format, layout and rate into mono at the one rate that we analyse."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from tonearm_server.audio.containers import check_shape

SAMPLE_RATE = 16_000

Samples = NDArray[np.float32]

_OUT_OF_PHASE_CORRELATION = -0.1
_MAX_AMPLITUDE = 2.0**32  # float files are sometimes saved at integer scale
_MAX_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class Block:
    samples: Samples  # (samples,)
    rate: int


def mixed_down(frames: Iterable[av.AudioFrame], *, block_seconds: float = 4.0) -> Iterator[Block]:
    """Rate and layout may change midway."""
    runs = groupby(frames, lambda f: (f.sample_rate, f.format.name, f.layout.nb_channels))
    for (rate, _, channel_count), run in runs:
        check_shape(rate, channel_count)
        block_size = min(block_seconds * rate, _MAX_BLOCK_VALUES / channel_count)
        fifo = av.AudioFifo()
        for frame in run:
            frame.pts = None  # the FIFO refuses gaps in time
            fifo.write(frame)
            if fifo.samples >= block_size:
                yield Block(_mix_down(_drain(fifo)), rate)
        yield Block(_mix_down(_drain(fifo)), rate)


def resampled(blocks: Iterable[Block]) -> Iterator[Samples]:
    """Yield the blocks as one signal at `SAMPLE_RATE`."""
    for rate, run in groupby(blocks, lambda block: block.rate):
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
        for block in run:
            yield resampler.resample_chunk(block.samples)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _drain(fifo: av.AudioFifo) -> list[Samples]:
    """Return each channel, at full scale 1."""
    joined = fifo.read()
    if joined is None:
        return [np.zeros(0, np.float32)]
    if joined.format.name == "fltp":  # what lossy codecs give: it needs no copy
        return [np.frombuffer(memoryview(one), np.float32, joined.samples) for one in joined.planes]
    samples = joined.to_ndarray()
    if not joined.format.is_planar:
        samples = samples.reshape(-1, joined.layout.nb_channels).T
    with np.errstate(over="ignore", invalid="ignore"):
        channels = np.ascontiguousarray(samples, np.float32)
    if samples.dtype.kind != "f":
        channels /= np.float32(2.0 ** (joined.format.bits - 1))
    return list(channels - 1 if samples.dtype.kind == "u" else channels)


def _mix_down(channels: list[Samples]) -> Samples:
    """Average the channels, first flipping any whose polarity would cancel the loudest."""
    energies = _energies(channels)
    if not sum(energies) < _MAX_AMPLITUDE**2:  # also if any sample is not a number
        channels = [np.where(np.abs(one) < _MAX_AMPLITUDE, one, 0) for one in channels]
        energies = _energies(channels)
    loudest = channels[energies.index(max(energies))]
    opposed = [
        one is not loudest
        and float(one @ loudest) < _OUT_OF_PHASE_CORRELATION * math.sqrt(energy * max(energies))
        for one, energy in zip(channels, energies, strict=True)
    ]
    mono = channels[0]
    # Relative to the first channel, so that the polarity holds from one block to the next.
    for channel, is_opposed in zip(channels[1:], opposed[1:], strict=True):
        mono = mono + channel if is_opposed == opposed[0] else mono - channel
    mono *= np.float32(1 / len(channels))
    return mono


def _energies(channels: list[Samples]) -> list[float]:
    with np.errstate(over="ignore", invalid="ignore"):
        return [float(channel @ channel) for channel in channels]
