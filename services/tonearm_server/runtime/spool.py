"""Receives streamed files onto disk, within limits on their size, number and total."""

import asyncio
import hashlib
import shutil
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from tonearm_server.faults import Fault, Reason
from tonearm_server.runtime.settings import MEBIBYTE, Settings

IDLE_SECONDS = 60.0

_RESERVED_BYTES = 128 * MEBIBYTE  # left free, so that the databases can still record outcomes


class _Chunk(Protocol):
    data: bytes


Chunk = TypeVar("Chunk", bound=_Chunk)


@dataclass(frozen=True)
class SpooledFile:
    path: Path
    size_bytes: int
    sha256: str  # empty unless it was asked for


async def next_message(messages: AsyncIterator[Chunk]) -> Chunk | None:
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            return await anext(messages, None)
    except TimeoutError:
        raise Fault(
            Reason.UPLOAD_ABANDONED, f"No data came for {IDLE_SECONDS:g} s. Send the file again."
        ) from None


async def first_message(messages: AsyncIterator[Chunk]) -> Chunk:
    if (message := await next_message(messages)) is None:
        raise Fault(Reason.INVALID_REQUEST, "The stream holds no message. Send at least one.")
    return message


async def stream_data(first: Chunk, rest: AsyncIterator[Chunk]) -> AsyncIterator[bytes]:
    yield first.data
    while (message := await next_message(rest)) is not None:
        yield message.data


class Spool:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._settings = settings
        self._sizes: dict[Path, int] = {}  # oldest upload first

    def admit(self, size_bytes: int = 0) -> None:
        """Refuse early an upload that `receive` would refuse."""
        self._check_size(size_bytes)
        if len(self._sizes) >= self._settings.max_uploads:
            raise Fault(Reason.BUSY, "The server has all the uploads it can take. Try again soon.")
        if shutil.disk_usage(self._folder).free < size_bytes + _RESERVED_BYTES:
            raise Fault(Reason.DISK_FULL, "The server's disk is nearly full. Free some space.")

    @asynccontextmanager
    async def receive(
        self, chunks: AsyncIterator[bytes], *, hashed: bool = False
    ) -> AsyncIterator[SpooledFile]:
        """Write a stream to a file that is deleted on leaving, unless it has been moved."""
        self.admit()
        path = self._folder / uuid.uuid4().hex
        self._sizes[path] = 0
        try:
            digest = hashlib.sha256()
            with path.open("wb") as file:
                async for data in chunks:
                    self._reserve(path, len(data))
                    if hashed:
                        digest.update(data)
                    file.write(data)
                    del data  # or it is kept while the upload waits
            yield SpooledFile(path, self._sizes[path], digest.hexdigest() if hashed else "")
        finally:
            del self._sizes[path]
            asyncio.get_running_loop().call_soon(path.unlink, True)  # once the reply is on its way

    def _reserve(self, path: Path, size_bytes: int) -> None:
        self._sizes[path] += size_bytes
        self._check_size(self._sizes[path])
        is_full = sum(self._sizes.values()) > self._settings.spool_mib * MEBIBYTE
        # The oldest upload always goes on, or large ones could push each other out for ever.
        if is_full and path != next(iter(self._sizes)):
            raise Fault(Reason.BUSY, "The server's upload space is full. Try again soon.")

    def _check_size(self, size_bytes: int) -> None:
        limit_mib = self._settings.max_upload_mib
        if size_bytes > limit_mib * MEBIBYTE:
            raise Fault(
                Reason.TOO_LARGE, f"The file is over {limit_mib:,} MiB. Split or compress it."
            )
