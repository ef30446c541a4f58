"""Audio as callers hold it (a path, bytes or a file), read in chunks as often as a retry needs."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import IO

from tonearm.concurrency import Concurrency
from tonearm.errors import AudioError

Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

CHUNK_BYTES = 1 << 20


def as_text(name: str) -> str:
    """A name from the system, with any bytes that are not UTF-8 written as escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def track_id_for(path: str | os.PathLike[str]) -> str:
    return as_text(os.path.abspath(path))


def version_for(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


class Source:
    """The bytes of a file from its present position on."""

    def __init__(self, file: IO[bytes], *, track_id: str = "", version: str = "") -> None:
        self.track_id = track_id
        self.version = version
        self._file = file
        self._start = file.tell()
        self.size_bytes = file.seek(0, os.SEEK_END) - self._start
        self._lock = threading.Lock()  # a failed attempt may still be reading when the next begins

    def chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield each chunk and whether it is the last. Empty audio is one empty chunk."""
        for offset in range(0, max(1, self.size_bytes), CHUNK_BYTES):
            with self._lock, reading():
                if self._file.closed:  # the server refused the call before it was all sent
                    return
                self._file.seek(self._start + offset)
                chunk = self._file.read(CHUNK_BYTES)
            yield chunk, offset + CHUNK_BYTES >= self.size_bytes

    def close(self) -> None:
        """Leave the file where it was, so that the caller can use it again."""
        with self._lock, suppress(OSError, ValueError):
            file = self._file
            self._file = io.BytesIO()
            self._file.close()
            file.seek(self._start)


@asynccontextmanager
async def open_source(audio: Audio, concurrency: Concurrency) -> AsyncIterator[Source]:
    if isinstance(audio, io.TextIOBase):
        raise TypeError("Open the audio file in binary mode ('rb').")
    with reading():
        if _may_wait(audio):
            source, opened = await concurrency.offload(partial(_open, audio))
        else:
            source, opened = _open(audio)
    with opened:
        yield source


def _may_wait(audio: Audio) -> bool:
    """A pipe may stay silent for ever, and must then hold up neither an event loop nor Ctrl-C."""
    if isinstance(audio, str | os.PathLike):
        return not os.path.isfile(audio)
    return not isinstance(audio, bytes | bytearray | memoryview) and not audio.seekable()


def _open(audio: Audio) -> tuple[Source, ExitStack]:
    """Return the source, and what closes it."""
    with ExitStack() as stack:
        names = {}
        if isinstance(audio, str | os.PathLike):
            file: IO[bytes] = stack.enter_context(open(audio, "rb"))
            status = os.fstat(file.fileno())
            names = {"track_id": track_id_for(audio), "version": version_for(status)}
        elif isinstance(audio, bytes | bytearray | memoryview):
            file = io.BytesIO(audio)
        else:
            file = audio
        if not file.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            file = copy
        source = Source(file, **names)
        stack.callback(source.close)
        return source, stack.pop_all()


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # ValueError: a NUL in the path, or a closed file
        cause = getattr(error, "strerror", None) or error
        raise AudioError("UNREADABLE", f"Cannot read the file: {cause}. Check the path.") from error
