"""The facts of the analyses log that hold, in whatever order they arrived."""

import sqlite3
from collections.abc import Sequence

from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import Analysis, CatalogueModel, Metadata, PortableTrack
from tonearm_server.faults import SetupError
from tonearm_server.relay.records import fact_key, give, subject_of

SCHEMA = """
CREATE TABLE facts (
    track_id TEXT, subject TEXT, revision INTEGER, fact BLOB, PRIMARY KEY (track_id, subject)
);
CREATE TABLE superseded (key BLOB PRIMARY KEY) WITHOUT ROWID
"""


class Facts:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute_many = connection.executemany

    def apply(self, fact: Fact) -> bool:
        """Return whether the fact holds."""
        track_id, subject = fact.track_id, subject_of(fact)
        if not subject:
            raise SetupError("The relay holds records of a newer Tonearm. Upgrade Recommend.")
        is_removal = subject == "removal"
        query = "SELECT subject, revision FROM facts WHERE track_id = ?"
        revisions: dict[str, int] = dict(
            self._execute(query, (track_id,))
            if is_removal
            else self._execute(f"{query} AND subject IN (?, 'removal')", (track_id, subject))
        )
        if fact.revision < max(revisions.get(subject, 0), revisions.get("removal", 0)):
            self._supersede(track_id, subject, fact.revision)
            return False
        for other, revision in revisions.items():
            if revision < fact.revision and (is_removal or other == subject):
                self._supersede(track_id, other, revision)
                query = "DELETE FROM facts WHERE track_id = ? AND subject = ?"
                self._execute(query, (track_id, other))
        self._execute(
            "REPLACE INTO facts VALUES (?, ?, ?, ?)",
            (track_id, subject, fact.revision, fact.SerializeToString()),
        )
        return True

    def track(self, track_id: str) -> PortableTrack | None:
        parts = self.parts(track_id)
        return parts and PortableTrack(track_id=track_id, analysis=parts[0], metadata=parts[1])

    def parts(self, track_id: str) -> tuple[Analysis, Metadata] | None:
        """A track's analysis and what the user gave, without the cost of copying them into one."""
        analysis, metadata = None, Metadata()
        for (stored,) in self._execute("SELECT fact FROM facts WHERE track_id = ?", (track_id,)):
            fact = Fact.FromString(stored)
            if fact.HasField("analysis"):
                analysis = fact.analysis
            else:
                give(fact, metadata)
        return None if analysis is None else (analysis, metadata)

    def given(self, track_id: str) -> Metadata:
        """What the user gave, without reading the analysis."""
        metadata = Metadata()
        query = "SELECT fact FROM facts WHERE track_id = ? AND subject != 'analysis'"
        for (stored,) in self._execute(query, (track_id,)):
            give(Fact.FromString(stored), metadata)
        return metadata

    def model(self) -> CatalogueModel:
        query = "SELECT fact FROM facts WHERE track_id = '' AND subject = 'model'"
        row = self._execute(query).fetchone()
        return Fact.FromString(row[0]).model if row else CatalogueModel()

    def superseded_keys(self, limit: int) -> list[bytes]:
        return [key for (key,) in self._execute("SELECT key FROM superseded LIMIT ?", (limit,))]

    def forget_keys(self, keys: Sequence[bytes]) -> None:
        self._execute_many("DELETE FROM superseded WHERE key = ?", zip(keys))

    def _supersede(self, track_id: str, subject: str, revision: int) -> None:
        key = fact_key(track_id, subject, revision)
        self._execute("REPLACE INTO superseded VALUES (?)", (key,))
