"""All that a service may assume about the relay. `tests/relay/contract.py` holds both to it.

Any method raises a `Fault` of reason UNAVAILABLE or BUSY while the relay cannot be used. A write
that raised may still have happened.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tonearm.v1.relay_pb2 import Upload
from tonearm_server.faults import Fault, Reason

JOB_RETENTION_SECONDS = 7 * 24 * 3600

EXPIRED = Fault(
    Reason.AUDIO_EXPIRED,
    "The audio expired before it was analysed. Check that Classify runs, and add the file again.",
)


@dataclass(frozen=True)
class Entry:
    """A record to append. With a key and no value, it lets the log forget that key."""

    value: bytes | None
    key: bytes | None = None


@dataclass(frozen=True)
class Record:
    position: int
    time: float  # seconds since the epoch
    value: bytes


@dataclass(frozen=True)
class Batch:
    records: Sequence[Record]
    next_position: int  # positions have gaps, so this can move with no records


@dataclass(frozen=True)
class Delivery:
    upload: Upload
    path: Path  # the whole file, to be read only until the handler returns
    fault: Fault | None = None  # why the file is of no use, if it is not


class Log(Protocol):
    """A durable sequence that every reader sees in the same order."""

    name: str

    async def append(self, entries: Sequence[Entry]) -> int:
        """Return the position of the last entry, once all are durable."""

    async def end(self) -> int:
        """Return a position after every record appended so far."""

    def follow(self, start: int) -> AsyncIterator[Batch]:
        """Yield the records from `start` on, for ever, riding out outages."""


class AudioQueue(Protocol):
    """Whole files, each handed to one consumer, and again until a handler returns."""

    retention_seconds: float | None  # None if files wait for ever

    async def put(self, upload: Upload, path: Path, event: Entry) -> int:
        """Make the file durable, then append `event` to `jobs` and return its position.

        The file may be moved away from `path`. SQLite keeps both or neither.
        """

    async def consume(
        self, handle: Callable[[Delivery], Awaitable[None]], *, slot_count: int, scratch: Path
    ) -> None:
        """Handle deliveries for ever, about `slot_count` at a time."""


@dataclass(frozen=True)
class Relay:
    identity: str  # positions mean nothing in a relay of another identity
    jobs: Log  # keeps records for JOB_RETENTION_SECONDS
    analyses: Log  # keeps the last record of each key
    audio: AudioQueue
