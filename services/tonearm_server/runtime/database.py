"""A versioned SQLite file, used from one thread so that the event loop never waits for a disk."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from tonearm_server.faults import SetupError

Result = TypeVar("Result")


class Database:
    """`durable` makes a commit survive a power cut; without it, only the latest ones are lost."""

    def __init__(self, file: Path, *, schema: str, format_version: int, durable: bool) -> None:
        self._thread = ThreadPoolExecutor(1, file.stem)
        try:
            self.connection = _connect(file)
            # Switching to WAL does not wait for another process that is doing the same.
            with FileLock(file.with_suffix(".setup-lock")):
                (found,) = self.connection.execute("PRAGMA user_version").fetchone()
                if found > format_version:
                    raise SetupError(f"{file} was written by a newer Tonearm. Upgrade this one.")
                if 0 < found < format_version and not durable:  # the relay's log fills it again
                    self.connection.close()
                    file.unlink()
                    self.connection, found = _connect(file), 0
                if found == 0:
                    self.connection.executescript(
                        f"PRAGMA journal_mode = WAL; BEGIN; {schema};"
                        f"PRAGMA user_version = {format_version}; COMMIT;"
                    )
            self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        except sqlite3.DatabaseError as error:
            remedy = "Restore it from a backup." if durable else "Delete it, and it is rebuilt."
            raise SetupError(f"Cannot open {file}: {error}. {remedy}") from error

    async def run(self, work: Callable[[], Result]) -> Result:
        """Run `work`, which uses `connection`, as one transaction."""

        def transaction() -> Result:
            with self.connection:
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._thread, transaction)

    def close(self) -> None:
        self._thread.shutdown()
        self.connection.close()


def _connect(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=30, check_same_thread=False)
