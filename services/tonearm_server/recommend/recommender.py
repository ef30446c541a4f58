"""Answers searches: from seeds as callers give them, to matches as callers get them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tonearm import errors
from tonearm.v1.recommend_pb2 import RANKING_TIMBRE, Match, Search, Seed
from tonearm.v1.track_pb2 import Metadata
from tonearm_server.faults import Fault, Reason
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.recommend.query import Query
from tonearm_server.recommend.ranking import Rows
from tonearm_server.recommend.selection import Selection
from tonearm_server.recommend.slots import Entry
from tonearm_server.recommend.terms import strongest_tags


def unknown_track(track_id: str) -> Fault:
    return Fault(Reason.UNKNOWN_TRACK, errors.unknown_track(track_id).message)


@dataclass(frozen=True)
class _Point:
    entry: Entry
    row: Rows
    tags: Sequence[str]


class Recommender:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def similar(self, search: Search) -> list[Match]:
        seeds = self._locate(search.seeds)
        query, selection = self._begin(search, seeds)
        return self._matches(selection.take(query, search.count), query, seeds)

    def playlist(self, start: Seed, end: Seed, search: Search) -> list[Match]:
        """Again and again, the widest step is bridged by the track nearest to both its sides."""
        points = self._locate([start, end])
        query, selection = self._begin(search, points)
        listed = [one.entry for one in points if one.entry.track_id]
        for entry in listed:
            selection.count_artist(entry)
        for _ in range(search.count - len(listed)):
            rows = self._rows(points)
            widest = int(query.ranker.blend(rows[:-1].astype(np.float64), rows[1:]).argmax())
            between = replace(query, seeds=rows[widest : widest + 2], bridges=True)
            if not (taken := selection.take(between, 1)):
                break
            points[widest + 1 : widest + 1] = self._locate([Seed(track_id=taken[0].track_id)])

        matches = []
        for before, point in zip([points[0], *points], points, strict=False):
            if point.entry.track_id:
                step = replace(query, seeds=before.row[None], avoided=self._rows([]))
                matches += self._matches([point.entry], step, [before])
        return matches

    def _begin(self, search: Search, seeds: Sequence[_Point]) -> tuple[Query, Selection]:
        avoided = self._locate(search.avoid)
        by_timbre = search.ranking == RANKING_TIMBRE
        query = Query(self._catalogue.ranker, self._rows(seeds), self._rows(avoided), by_timbre)
        known = [*seeds, *avoided]
        entries = [point.entry for point in known]
        return query, Selection(self._catalogue, search, entries, self._rows(known))

    def _locate(self, seeds: Sequence[Seed]) -> list[_Point]:
        catalogue, points = self._catalogue, []
        for seed in seeds:
            if seed.HasField("analysis"):
                track, slot = catalogue.describe("", seed.analysis, Metadata()), -1
                (row,) = catalogue.ranker.rows([seed.analysis])
            else:
                held, _ = catalogue.slots.filing(seed.track_id)
                if held is None or not (found := catalogue.track(seed.track_id)):
                    raise unknown_track(seed.track_id)
                track, slot, row = found, held, catalogue.index.rows[held]
            tags = strongest_tags(track.classification)
            points.append(_Point(Entry.of(track, slot), row, tags))
        return points

    def _rows(self, points: Sequence[_Point]) -> Rows:
        rows = np.array([point.row for point in points], np.float32)
        return rows.reshape(len(points), self._catalogue.ranker.width)

    def _matches(
        self, entries: Sequence[Entry], query: Query, seeds: Sequence[_Point]
    ) -> list[Match]:
        rows = self._catalogue.index.rows[[one.slot for one in entries]]
        measures = np.round(query.distances_and_similarities(rows), 9).T.tolist()
        seed_tags = {tag for seed in seeds for tag in seed.tags}
        matches = []
        for entry, (distance, similarity) in zip(entries, measures, strict=True):
            track = self._catalogue.track(entry.track_id)
            assert track
            shared = [tag for tag in strongest_tags(track.classification) if tag in seed_tags]
            matches.append(
                Match(track=track, distance=distance, similarity=similarity, shared_tags=shared)
            )
        return matches
