"""Writes synthetic music in real codecs, so that `make test` needs no files and no ffmpeg."""

import io

import av
import numpy as np
import soxr

_FRAME_SIZE = 4096


def encode(
    samples, container, codec, *, rate=44_100, layout="stereo", tags=None, signs=None, options=None
):
    """Return the bytes of a file that holds 16 kHz mono `samples` in every channel."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(codec, rate, options, layout=layout)
        signs = signs or [1] * av.AudioLayout(layout).nb_channels
        channels = np.outer(signs, soxr.resample(samples, 16_000, rate)).astype(np.float32)
        for start in range(0, channels.shape[1], _FRAME_SIZE):
            part = np.ascontiguousarray(channels[:, start : start + _FRAME_SIZE])
            frame = av.AudioFrame.from_ndarray(part, "fltp", layout)
            frame.sample_rate, frame.pts = rate, start
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()


FORMS = {
    "mp3": ("mp3", "libmp3lame", {"rate": 48_000}),
    "flac": ("flac", "flac", {"rate": 96_000}),
    "wav": ("wav", "pcm_s24le", {"layout": "5.1"}),
    "m4a": ("ipod", "aac", {"rate": 32_000, "layout": "mono"}),
    "aac": ("adts", "aac", {"rate": 32_000, "layout": "mono"}),
    "opus": ("ogg", "libopus", {"rate": 48_000}),
    "webm": ("webm", "libopus", {"rate": 48_000}),
    "aiff": ("aiff", "pcm_s16be", {"signs": [1, -1]}),
}


def encode_as(samples, form, **more):
    container, codec, options = FORMS[form]
    return encode(samples, container, codec, **options | more)
