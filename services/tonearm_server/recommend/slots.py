"""What is known of the track in each of the index's slots, without reading its analysis."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Set
from itertools import chain
from typing import NamedTuple

import numpy as np

from tonearm.v1.recommend_pb2 import ListVersionsRequest
from tonearm.v1.track_pb2 import Track
from tonearm_server.names import folded
from tonearm_server.recommend.index import Checksums, Mask, Slots

SCHEMA = """
CREATE TABLE slots (
    slot INTEGER PRIMARY KEY, track_id TEXT UNIQUE, checksum INTEGER, artist TEXT, title TEXT,
    seconds REAL, version TEXT, size_bytes INTEGER, sha256 TEXT, stale INTEGER, terms TEXT
);
CREATE INDEX slots_with_checksum ON slots (slot, checksum);
CREATE INDEX slots_by_size ON slots (size_bytes, track_id);
CREATE INDEX slots_by_sha256 ON slots (sha256, track_id)
"""

_AMONG = "IN (SELECT value FROM json_each(?))"
_FEW_SHARE = 0.003  # below it, sorting the allowed tracks is quicker than passing over the rest


class Entry(NamedTuple):
    """Names are folded. Audio that is not in the catalogue has an empty id, and no real slot."""

    slot: int
    track_id: str
    artist: str
    title: str
    seconds: float

    @classmethod
    def of(cls, track: Track, slot: int) -> "Entry":
        names = folded(track.metadata.artist), folded(track.metadata.title)
        seconds = track.classification.duration_seconds  # an import may hold anything
        return cls(slot, track.track_id, *names, seconds if math.isfinite(seconds) else 0)


class SlotTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, slot: int, checksum: int, track: Track, terms: Set[str]) -> None:
        entry = Entry.of(track, slot)
        self._execute(
            "REPLACE INTO slots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(slot, track.track_id, checksum, entry.artist, entry.title, entry.seconds),
                *(track.version, _storable(track.size_bytes), track.sha256, track.stale),
                "\n".join(terms),
            ),
        )

    def amend(self, slot: int, track: Track, terms: Set[str]) -> None:
        """As `put` for a track whose analysis is as it was, which spares the table's indexes."""
        entry = Entry.of(track, slot)
        statement = "UPDATE slots SET artist = ?, title = ?, terms = ? WHERE slot = ?"
        self._execute(statement, (entry.artist, entry.title, "\n".join(terms), slot))

    def drop(self, slot: int) -> None:
        self._execute("DELETE FROM slots WHERE slot = ?", (slot,))

    def filing(self, track_id: str) -> tuple[int | None, set[str]]:
        """A track's slot, and the terms that it is filed under."""
        query = "SELECT slot, terms FROM slots WHERE track_id = ?"
        row = self._execute(query, (track_id,)).fetchone()
        return (row[0], set(row[1].split("\n"))) if row else (None, set())

    def checksums(self) -> tuple[Slots, Checksums]:
        stored = self._execute("SELECT slot, checksum FROM slots INDEXED BY slots_with_checksum")
        slots, checksums = np.fromiter(chain.from_iterable(stored), np.int64).reshape(-1, 2).T
        return slots, checksums.astype(np.uint32)

    def entries(self, slots: Iterable[int]) -> dict[int, Entry]:
        query = f"SELECT slot, track_id, artist, title, seconds FROM slots WHERE slot {_AMONG}"
        return {row[0]: Entry(*row) for row in self._execute(query, (json.dumps([*slots]),))}

    def slots_of(self, track_ids: Iterable[str]) -> list[int]:
        query = f"SELECT slot FROM slots WHERE track_id {_AMONG}"
        return [slot for (slot,) in self._execute(query, (json.dumps([*track_ids]),))]

    def in_order(self, id_prefix: str, after_id: str, allowed: Mask) -> Iterator[tuple[int, str]]:
        """Yield slots and ids, in the order of the ids."""
        start = max(id_prefix, after_id)
        if np.count_nonzero(allowed) < _FEW_SHARE * len(allowed):
            query = f"SELECT slot, track_id FROM slots WHERE +track_id >= ? AND slot {_AMONG}"
            values = [start, json.dumps(np.flatnonzero(allowed).tolist())]
            rows = self._execute(f"{query} ORDER BY +track_id", values)
        else:
            query = "SELECT slot, track_id FROM slots WHERE track_id >= ? ORDER BY track_id"
            rows = self._execute(query, (start,))
        for slot, track_id in rows:
            if not track_id.startswith(id_prefix):
                return
            if track_id != after_id and allowed[slot]:
                yield slot, track_id

    def versions(self, request: ListVersionsRequest) -> Iterator[tuple[str, str, int, str, bool]]:
        filters = {
            f"track_id {_AMONG}": request.track_ids and json.dumps(list(request.track_ids)),
            "size_bytes = ?": _storable(request.size_bytes),
            "sha256 = ?": request.sha256,
            "track_id >= ?": request.id_prefix > request.page_token and request.id_prefix,
            "track_id > ?": request.id_prefix <= request.page_token and request.page_token,
        }
        chosen = {condition: value for condition, value in filters.items() if value}
        query = (
            "SELECT track_id, version, size_bytes, sha256, stale FROM slots"
            f" WHERE {' AND '.join(chosen) or 'true'} ORDER BY track_id"
        )
        for row in self._execute(query, [*chosen.values()]):
            if not row[0].startswith(request.id_prefix):
                return
            yield row


def _storable(size_bytes: int) -> int:
    return min(size_bytes, 2**63 - 1)  # SQLite has no unsigned integers
