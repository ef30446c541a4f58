"""The file that a command writes: checked before the work, and written whole."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tonearm_server.faults import SetupError


def check_output(file: Path, *suffixes: str) -> None:
    """The suffix is demanded so that a slip cannot write over the user's music or labels."""
    if file.suffix.lower() not in suffixes:
        raise SetupError(f"Cannot write {file}: its name must end in {' or '.join(suffixes)}.")
    with _writing(file), tempfile.TemporaryFile(dir=file.parent):
        if file.is_dir():
            raise OSError(errno.EISDIR, "It is a folder")
        if file.exists() and not os.access(file, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")


def write_output(file: Path, content: bytes) -> None:
    with replacing(file) as new:
        new.write(content)


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """An earlier file stays whole until the new one is, even through a power cut."""
    partial = file.with_name(f".tonearm-{os.getpid()}.partial")
    try:
        with _writing(file):
            with partial.open("wb") as new:
                yield new
                new.flush()
                os.fsync(new.fileno())
            partial.replace(file)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}. Give another path.") from error
