"""The relay on one machine: SQLite, with the audio in files beside it."""

import asyncio
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from tonearm.v1.relay_pb2 import Upload
from tonearm_server.relay.interface import (
    JOB_RETENTION_SECONDS,
    Batch,
    Delivery,
    Entry,
    Record,
    Relay,
)
from tonearm_server.runtime.database import Database

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE identity AS SELECT lower(hex(randomblob(16))) AS identity;
CREATE TABLE jobs (position INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, key BLOB, value BLOB);
CREATE INDEX jobs_by_time ON jobs (time);
CREATE TABLE analyses (
    position INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, key BLOB UNIQUE, value BLOB
);
CREATE TABLE audio (position INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT, upload BLOB)
"""
_BATCH_SIZE = 500
_POLL_SECONDS = 0.05  # for writes by another process; our own wake the readers at once


@asynccontextmanager
async def open_embedded_relay(folder: Path, *, is_shared: bool = True) -> AsyncIterator[Relay]:
    """Any number of processes may open one folder, but only one may put, and one consume.

    A process that has the folder to itself says so, and is spared polling for others' writes.
    """
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    database = Database(
        folder / "relay.sqlite", schema=_SCHEMA, format_version=FORMAT_VERSION, durable=True
    )
    with closing(database):
        (identity,) = database.connection.execute("SELECT identity FROM identity").fetchone()
        jobs = _Log(database, "jobs", JOB_RETENTION_SECONDS, _Changes(is_shared))
        yield Relay(
            identity,
            jobs=jobs,
            analyses=_Log(database, "analyses", None, _Changes(is_shared)),
            audio=_AudioQueue(database, folder / "audio", jobs, _Changes(is_shared)),
        )


class _Changes:
    """Wakes those who follow a table. It is told on the database's thread, in the transaction.

    So a write whose caller was cancelled still wakes them, and they read after its commit.
    """

    def __init__(self, is_shared: bool) -> None:
        self._poll_seconds = _POLL_SECONDS if is_shared else None
        self._loop = asyncio.get_running_loop()
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._loop.call_soon_threadsafe(self._wake)

    def upcoming(self) -> Callable[[], Awaitable[None]]:
        """Call before reading. The result waits for any change that the read may have missed."""
        return partial(self._wait, self._next)

    def _wake(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def _wait(self, event: asyncio.Event) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._poll_seconds):
                await event.wait()


class _Log:
    def __init__(
        self, database: Database, name: str, retention_seconds: float | None, changes: _Changes
    ) -> None:
        self.name = name
        self._database = database
        self._execute = database.connection.execute
        self._retention_seconds = retention_seconds
        self._changes = changes

    async def append(self, entries: Sequence[Entry]) -> int:
        return await self._database.run(partial(self.insert, entries))

    def insert(self, entries: Sequence[Entry]) -> int:
        """`append`, as part of a transaction."""
        now = time.time()
        if self._retention_seconds:
            expired = now - self._retention_seconds
            self._execute(f"DELETE FROM {self.name} WHERE time < ?", (expired,))
        for entry in entries:
            if entry.value is None:
                self._execute(f"DELETE FROM {self.name} WHERE key = ?", (entry.key,))
            else:
                self._execute(
                    f"REPLACE INTO {self.name} (time, key, value) VALUES (?, ?, ?)",
                    (now, entry.key, entry.value),
                )
        self._changes.announce()
        return self._end() - 1

    async def end(self) -> int:
        return await self._database.run(self._end)

    async def follow(self, start: int) -> AsyncIterator[Batch]:
        def read() -> Batch:
            end = self._end()
            rows = self._execute(
                f"SELECT position, time, value FROM {self.name}"
                " WHERE position >= ? AND position < ? ORDER BY position LIMIT ?",
                (start, end, _BATCH_SIZE),
            )
            records = [Record(*row) for row in rows]
            return Batch(records, records[-1].position + 1 if len(records) == _BATCH_SIZE else end)

        while True:
            changed = self._changes.upcoming()
            batch = await self._database.run(read)
            if batch.next_position > start:
                start = batch.next_position
                yield batch
            if len(batch.records) < _BATCH_SIZE:
                await changed()

    def _end(self) -> int:
        row = self._execute(
            "SELECT seq FROM sqlite_sequence WHERE name = ?", (self.name,)
        ).fetchone()
        return int(row[0]) + 1 if row else 0


class _AudioQueue:
    retention_seconds: float | None = None

    def __init__(self, database: Database, folder: Path, jobs: _Log, changes: _Changes) -> None:
        self._database = database
        self._execute = database.connection.execute
        self._folder = folder
        self._jobs = jobs
        self._changes = changes
        self._has_swept = False

    async def put(self, upload: Upload, path: Path, event: Entry) -> int:
        def store() -> int:
            if not self._has_swept:
                self._sweep()
            stored = path.replace(self._folder / uuid.uuid4().hex)
            if os.name == "posix":  # Windows cannot open a folder, and journals renames itself
                _flush(self._folder, os.O_RDONLY)
            self._execute(
                "INSERT INTO audio (file, upload) VALUES (?, ?)",
                (stored.name, upload.SerializeToString()),
            )
            self._changes.announce()
            return self._jobs.insert([event])

        await asyncio.to_thread(_flush, path, os.O_RDWR)
        return await self._database.run(store)

    async def consume(
        self, handle: Callable[[Delivery], Awaitable[None]], *, slot_count: int, scratch: Path
    ) -> None:
        slots = asyncio.Semaphore(slot_count)
        latest = 0

        async def deliver(position: int, file: str, upload: bytes) -> None:
            await handle(Delivery(Upload.FromString(upload), self._folder / file))
            await self._database.run(
                lambda: self._execute("DELETE FROM audio WHERE position = ?", (position,))
            )
            (self._folder / file).unlink(missing_ok=True)
            slots.release()

        async def following() -> tuple[int, str, bytes]:
            query = "SELECT position, file, upload FROM audio WHERE position > ? ORDER BY 1 LIMIT 1"
            while True:
                changed = self._changes.upcoming()
                if row := await self._database.run(
                    lambda: self._execute(query, (latest,)).fetchone()
                ):
                    return row[0], row[1], row[2]
                await changed()

        async with asyncio.TaskGroup() as deliveries:
            while await slots.acquire():
                latest, file, upload = await following()
                deliveries.create_task(deliver(latest, file, upload))

    def _sweep(self) -> None:
        """Delete the files that a kill left without a row."""
        queued = {file for (file,) in self._execute("SELECT file FROM audio")}
        for path in self._folder.iterdir():
            if path.name not in queued:
                path.unlink(missing_ok=True)
        self._has_swept = True


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
