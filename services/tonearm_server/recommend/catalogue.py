"""The tracks that the facts add up to, with the index and the tables that are derived from them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from tonearm.v1.recommend_pb2 import Filter, ListTracksRequest, ListVersionsRequest, TrackVersion
from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import VERDICT_GENRE, Analysis, Metadata, Track
from tonearm_server.faults import SetupError
from tonearm_server.models.labeller import Labeller
from tonearm_server.models.manifest import SHIPPED
from tonearm_server.recommend import facts, feed, slots, terms
from tonearm_server.recommend.index import Index, Mask
from tonearm_server.recommend.nearest import EXACT_COUNT, Finder
from tonearm_server.recommend.ranking import Ranker
from tonearm_server.relay import mirror
from tonearm_server.runtime.database import Database
from tonearm_server.runtime.logs import about_job

logger = logging.getLogger(__name__)

FORMAT_VERSION = 3

# The model whose genres the terms hold, and the last id to have been refiled since it changed.
_REFILING_SCHEMA = """
CREATE TABLE refiling (model_version TEXT, last_id TEXT); INSERT INTO refiling VALUES ('', NULL)
"""
_SCHEMAS = (mirror.SCHEMA, facts.SCHEMA, feed.SCHEMA, slots.SCHEMA, terms.SCHEMA, _REFILING_SCHEMA)
_CACHE_KIB = 64 << 10  # holds the inner pages of a million tracks
_REPAIR_BATCH = 1000
_REFILING_BATCH = 50


class Catalogue:
    """Call every method on the database's thread, and `check` before any other."""

    def __init__(
        self, folder: Path, ranker: Ranker, models: Path = SHIPPED, exact_count: int = EXACT_COUNT
    ) -> None:
        self.database = Database(
            folder / "catalogue.sqlite",
            schema=";".join(_SCHEMAS),
            format_version=FORMAT_VERSION,
            durable=False,
        )
        connection = self.database.connection
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self.ranker = ranker
        self.index = Index(folder / "index.f32", ranker)
        self.finder = Finder(self.index, ranker, folder / "shortlist.npz", exact_count)
        self.facts = facts.Facts(connection)
        self.feed = feed.Feed(connection)
        self.slots = slots.SlotTable(connection)
        self.terms = terms.Terms(connection, self.index)
        self._models = models
        self._labeller: Labeller | None = None
        self._is_checked = False

    def close(self) -> None:
        self.database.close()
        self.index.close()

    def check(self) -> None:
        """Bring the index and what is in memory into line with the database, if they may not be."""
        if self.index.regrow_if_cut():
            self._is_checked = False
        if self._is_checked:
            return
        self.terms.forget_masks()
        self._load_labeller()
        wrong = self.index.claim(*self.slots.checksums()).tolist()
        if wrong:
            logger.warning("Computing %d rows of the index again", len(wrong))
        for start in range(0, len(wrong), _REPAIR_BATCH):
            entries = self.slots.entries(wrong[start : start + _REPAIR_BATCH])
            self._derive({entry.track_id: True for entry in entries.values()})
            self.database.connection.commit()
        self.finder.open()
        self.database.connection.commit()
        self._is_checked = True

    def apply(self, logged: Iterable[tuple[int, Fact]]) -> None:
        """Apply the facts, each with its position in the log, and commit."""
        with self._changing():
            changed: dict[str, bool] = {}
            positions: dict[str, int] = {}
            for position, fact in logged:
                if not self.facts.apply(fact):
                    continue
                positions[fact.track_id] = position
                if fact.HasField("model"):
                    self._load_labeller()
                    continue
                is_analysis = fact.HasField("analysis")
                changed[fact.track_id] = is_analysis or changed.get(fact.track_id, False)
                if is_analysis:
                    with about_job(fact.job_id):
                        logger.info("Indexed %r", fact.track_id)
            self.feed.note(positions)
            self._derive(changed)

    def refile_some(self) -> bool:
        """Go on filing tracks under a new model's genres. Returns whether any were left."""
        execute = self.database.connection.execute
        (last_id,) = execute("SELECT last_id FROM refiling").fetchone()
        if last_id is None:
            return False
        with self._changing():
            following = self.slots.in_order("", last_id, self.index.is_used)
            track_ids = [track_id for _, track_id in islice(following, _REFILING_BATCH)]
            self._derive(dict.fromkeys(track_ids, False))
            execute("UPDATE refiling SET last_id = ?", (track_ids[-1] if track_ids else None,))
        return True

    def passing(self, wanted: Filter) -> Mask:
        """Do not change the mask: with no filter, it is the index's own."""
        if not wanted.ByteSize():
            return self.index.is_used
        allowed = self.terms.passing(wanted)
        if wanted.exclude_ids:
            allowed[self.slots.slots_of(wanted.exclude_ids)] = False
        return allowed

    def listing(self, request: ListTracksRequest) -> Iterator[str]:
        allowed = self.passing(request.filter)
        following = self.slots.in_order(request.id_prefix, request.page_token, allowed)
        return (track_id for _, track_id in following)

    def versions(self, request: ListVersionsRequest) -> Iterator[TrackVersion]:
        """Reads no analysis, so that a rescan of a large library is quick."""
        for track_id, version, size_bytes, sha256, stale in self.slots.versions(request):
            yield TrackVersion(
                track_id=track_id,
                version=version,
                size_bytes=size_bytes,
                sha256=sha256,
                stale=stale,
                metadata=self.facts.given(track_id),
            )

    def track(self, track_id: str) -> Track | None:
        parts = self.facts.parts(track_id)
        return parts and self.describe(track_id, *parts)

    def describe(self, track_id: str, analysis: Analysis, given: Metadata) -> Track:
        labeller = self._labeller
        track = Track(
            track_id=track_id,
            metadata=analysis.file_tags,
            classification=labeller.relabel(analysis) if labeller else analysis.classification,
            sha256=analysis.sha256,
            size_bytes=analysis.size_bytes,
            version=analysis.version,
            stale=analysis.encoder_id != self.ranker.encoder_version,
        )
        track.metadata.MergeFrom(given)
        if genre := given.genre:
            answer = track.classification
            answer.verdict, answer.genre, answer.confidence = VERDICT_GENRE, genre, 1
        return track

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """A rollback undoes neither the index's file nor memory, so they are then checked."""
        assert self._is_checked
        self._is_checked = False
        yield
        self.database.connection.commit()
        self._is_checked = True

    def _derive(self, changed: Mapping[str, bool]) -> None:
        """Update all that follows from some tracks' facts. True marks a new analysis."""
        present, new = [], {}
        for track_id, is_new in changed.items():
            slot, former_terms = self.slots.filing(track_id)
            if parts := self.facts.parts(track_id):
                slot = self.index.take_slot() if slot is None else slot
                present.append((slot, self.describe(track_id, *parts), former_terms))
                if is_new:
                    new[slot] = parts[0]
            elif slot is not None:
                self.terms.refile(slot, former_terms, set())
                self.slots.drop(slot)
                self.index.drop(slot)
                logger.info("Removed %r", track_id)
        if new:
            self.index.put(list(new), self.ranker.rows(list(new.values())))
            self.finder.note(np.array(list(new)))
        for slot, track, former_terms in present:
            track_terms = terms.terms_of(track)
            self.terms.refile(slot, former_terms, track_terms)
            if slot in new:
                self.slots.put(slot, int(self.index.checksums[slot]), track, track_terms)
            else:
                self.slots.amend(slot, track, track_terms)

    def _load_labeller(self) -> None:
        """Genres are worked out as tracks are read, so only filters wait for a relabelling."""
        self._labeller = None
        try:
            if (model := self.facts.model()).name:
                self._labeller = Labeller.for_catalogue(model, self._models)
        except SetupError as error:
            logger.warning("Tracks keep the genres of their analysis: %s", error)
        manifest = self._labeller and self._labeller.manifest
        version = f"{manifest.version} {manifest.labels}" if manifest else ""
        statement = (
            "UPDATE refiling SET model_version = :new, last_id = '' WHERE model_version != :new"
        )
        self.database.connection.execute(statement, {"new": version})
