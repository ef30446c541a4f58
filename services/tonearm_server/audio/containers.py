"""Opens bytes as nothing but audio data, within the limits on what they may describe."""

import io
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import IO

import av
from av.codec.codec import UnknownCodecError
from av.container import InputContainer

from tonearm_server.faults import Fault, Reason

MAX_CHANNELS = 64
MIN_SAMPLE_RATE = 4000
MAX_SAMPLE_RATE = 768_000
MAX_LINKS = 1000

# Playlists and scripts (hls, dash, concat) are left out: they make FFmpeg open other things.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,dtshd,eac3,flac,flv,iff,loas,matroska,mlp,mov,"
    "mp3,mpc,mpc8,mpeg,mpegts,ogg,oma,rm,shn,tak,truehd,tta,voc,w64,wav,wv,xwma"
)
_ID3_HEADER_BYTES = 10  # the last four hold the size of the rest, at 7 bits each
_SMALL_TAG_BYTES = 8192
# The first page of an Ogg stream: version 0, the "beginning" flag, position 0, page number 0.
_OGG_BEGINNING = re.compile(rb"OggS\x00\x02\x00{8}.{4}\x00{4}", re.DOTALL)
_OGG_LAST_PAGE = 4
_OGG_MAX_PAGE_BYTES = 65_307
_OGG_FIRST_PAGE_BYTES = 400  # streams that play together begin within this of each other


@cache
def _audio_decoders() -> str:
    """With any other, FFmpeg would decode cover art and video merely to describe them."""
    names = []
    for name in av.codecs_available:
        with suppress(UnknownCodecError):  # it only encodes
            if av.Codec(name, "r").type == "audio":
                names.append(name)
    return ",".join(names)


def open_container(
    file: IO[bytes] | io.RawIOBase, kind: str | None = None, **options: str
) -> InputContainer:
    try:
        return av.open(
            file,
            "r",
            kind,
            container_options={
                "format_whitelist": _DEMUXERS,
                "codec_whitelist": _audio_decoders(),
                "protocol_whitelist": "none",
                **options,
            },
            buffer_size=1 << 16,
        )
    except av.FFmpegError as error:
        raise Fault(
            Reason.NOT_AUDIO, "This is not audio in any known format. Check that the file plays."
        ) from error


def audio_stream(container: InputContainer) -> av.AudioStream:
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream) or not stream.codec_context:
        raise Fault(Reason.NOT_AUDIO, "The file has no audio stream. Send a file with sound.")
    return stream


def check_shape(sample_rate: int, channel_count: int) -> None:
    if channel_count > MAX_CHANNELS or sample_rate > MAX_SAMPLE_RATE:
        raise Fault(
            Reason.TOO_LARGE,
            f"The audio exceeds {MAX_CHANNELS} channels or {MAX_SAMPLE_RATE:,} Hz. Mix it down.",
        )
    if channel_count < 1 or sample_rate < MIN_SAMPLE_RATE:
        raise Fault(
            Reason.NOT_AUDIO,
            f"There is no channel sampled at {MIN_SAMPLE_RATE:,} Hz or more. Check the header.",
        )


def links(file: IO[bytes]) -> Iterator[InputContainer]:
    """Open each part of a file that stands alone; the caller closes them.

    There is one, except in Ogg files joined end to end. FFmpeg stops where those change their
    format, and needs each one's own headers to decode an excerpt of it.
    """
    size = os.fstat(file.fileno()).st_size
    if size == 0:
        raise Fault(Reason.EMPTY, "The file is empty. Copy or download it again.")
    bounds = [0]
    if (head := file.read(_ID3_HEADER_BYTES)).startswith(b"OggS"):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            previous = position = 0
            while found := _OGG_BEGINNING.search(content, position + 1):
                position = found.start()
                if position - previous > _OGG_FIRST_PAGE_BYTES:
                    bounds.append(position)
                previous = position
                if len(bounds) > MAX_LINKS:
                    raise Fault(
                        Reason.TOO_LARGE, f"The file joins over {MAX_LINKS:,} streams. Split it."
                    )
    kind = _kind_after_tag(file, head, size) if head.startswith(b"ID3") else None
    for start, end in pairwise([*bounds, size]):
        yield open_container(_Window(file, start, end), kind)


def _kind_after_tag(file: IO[bytes], header: bytes, size: int) -> str | None:
    """FFmpeg would first try each of its formats on the tag's cover art, at 40 ms a megabyte."""
    tag_bytes = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[:5:-1]))
    if tag_bytes > _SMALL_TAG_BYTES:
        with suppress(Fault), open_container(_Window(file, len(header) + tag_bytes, size)) as rest:
            return rest.format.name.partition(",")[0]
    return None


def lacks_its_end(file: IO[bytes]) -> bool:
    """Whether a WAV or Ogg file was cut short: FFmpeg takes what is there as the whole."""
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    head = file.read(8)
    if head.startswith(b"RIFF"):  # recorders that cannot know the size write a huge one
        return size < int.from_bytes(head[4:], "little") < 0x7FFF_0000
    if head.startswith(b"OggS"):
        file.seek(max(0, size - _OGG_MAX_PAGE_BYTES))
        flags = file.read().rpartition(b"OggS\x00")[2][:1]
        return not int.from_bytes(flags) & _OGG_LAST_PAGE
    return False


class _Window(io.RawIOBase):
    """Part of a file, without a name: FFmpeg judges the content, and never sees an extension."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file = file
        self._start = start
        self._size = end - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        if not 0 <= self._position < self._size:  # a damaged header can point anywhere
            return b""
        self._file.seek(self._start + self._position)
        data = self._file.read(min(size, self._size - self._position))
        self._position += len(data)
        return data
