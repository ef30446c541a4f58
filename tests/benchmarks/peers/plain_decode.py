"""The yardstick: PyAV's frames in one array, mixed to mono and resampled to 16 kHz by soxr."""

import av
import numpy as np
import soxr

from tests.benchmarks.peers.answering import answer_with_seconds


def plain_decode(path):
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
        joined = np.concatenate([frame.to_ndarray() for frame in frames], axis=1)
    if not frames[0].format.is_planar:
        joined = joined.reshape(-1, frames[0].layout.nb_channels).T
    # `mean` is several times slower across interleaved channels.
    mono = sum(joined[1:], joined[0].astype(np.float32)) / np.float32(len(joined))
    return soxr.resample(mono, frames[0].sample_rate, 16_000)


if __name__ == "__main__":
    answer_with_seconds(plain_decode)
