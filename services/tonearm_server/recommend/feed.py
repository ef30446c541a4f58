"""Where in the log each track last changed. All replicas read one log, so cursors suit any."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tonearm_server.faults import Fault, Reason

SCHEMA = """
CREATE TABLE changes (track_id TEXT PRIMARY KEY, position INTEGER) WITHOUT ROWID;
CREATE INDEX changes_by_position ON changes (position)
"""

_MAX_POSITION_DIGITS = 18


@dataclass(frozen=True)
class Cursor:
    position: int
    track_id: str  # a relabelling changes every track at one position

    @classmethod
    def parse(cls, text: str, relay_identity: str) -> "Cursor":
        if not text:
            return cls(-1, "")
        origin, position, track_id = [*text.split(":", 2), "", ""][:3]
        is_number = position.isdecimal() and len(position) <= _MAX_POSITION_DIGITS
        if origin != _mark(relay_identity) or not is_number:
            raise Fault(
                Reason.INVALID_REQUEST,
                "The cursor is not from this catalogue. Empty your mirror, and start without one.",
            )
        return cls(int(position), track_id)

    def text(self, relay_identity: str) -> str:
        return f"{_mark(relay_identity)}:{self.position}:{self.track_id}"


class Feed:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute_many = connection.executemany

    def note(self, positions: Mapping[str, int]) -> None:
        """By track id. The empty id stands for the catalogue's model."""
        self._execute_many("REPLACE INTO changes VALUES (?, ?)", positions.items())

    def after(self, cursor: Cursor) -> Iterator[Cursor]:
        query = "SELECT coalesce(max(position), -1) FROM changes WHERE track_id = ''"
        (relabelled,) = self._execute(query).fetchone()
        if relabelled >= max(cursor.position, 0):
            # The + keeps SQLite to the order of ids, in place of sorting them for every page.
            query = "SELECT track_id FROM changes WHERE track_id > ? AND +position < ? ORDER BY 1"
            last_id = cursor.track_id if cursor.position == relabelled else ""
            for (track_id,) in self._execute(query, (last_id, relabelled)):
                yield Cursor(relabelled, track_id)
        query = "SELECT position, track_id FROM changes WHERE position > ? ORDER BY position"
        for row in self._execute(query, (max(cursor.position, relabelled),)):
            yield Cursor(*row)


def _mark(relay_identity: str) -> str:
    return f"{zlib.crc32(relay_identity.encode()):08x}"
