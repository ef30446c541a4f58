"""Fills a list with the nearest tracks that pass the filter and add variety."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tonearm.v1.recommend_pb2 import Search
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.recommend.copies import copies_between
from tonearm_server.recommend.query import Query
from tonearm_server.recommend.ranking import Rows
from tonearm_server.recommend.slots import Entry

DEFAULT_MAX_PER_ARTIST = 3

_SPARE_COUNT = 14
_BLOCK_COUNT = 24
_MAX_ROUND_COUNT = 4096


class Selection:
    """One list in the making. It holds none of the `known` tracks, nor a copy of one."""

    def __init__(
        self, catalogue: Catalogue, search: Search, known: Sequence[Entry], known_rows: Rows
    ) -> None:
        self._catalogue = catalogue
        self._allowed = catalogue.passing(search.filter)
        self._settled = {entry.slot for entry in known}  # listed, or a copy of one that is
        self._stale = catalogue.terms.stale()
        self._allows_copies = search.allow_copies
        self._cap_gives_way = not search.HasField("max_per_artist")
        self._cap = DEFAULT_MAX_PER_ARTIST if self._cap_gives_way else search.max_per_artist
        self._artists: Counter[str] = Counter()
        self._known = list(known)
        self._known_rows = np.empty((len(known) + search.count, known_rows.shape[1]), np.float32)
        self._known_rows[: len(known)] = known_rows

    def count_artist(self, entry: Entry) -> None:
        if entry.artist:
            self._artists[entry.artist] += 1

    def take(self, query: Query, count: int) -> list[Entry]:
        """Add up to `count` more tracks to the list, and return them, nearest first."""
        taken = self._take(query, count, self._cap)
        if len(taken) < count and self._cap_gives_way:
            taken += self._take(query, count - len(taken), 0)
        return [entry for _, entry in sorted(taken, key=lambda pair: (pair[0], pair[1].track_id))]

    def _take(self, query: Query, count: int, cap: int) -> list[tuple[float, Entry]]:
        catalogue = self._catalogue
        taken: list[tuple[float, Entry]] = []
        round_count = count + _SPARE_COUNT
        seen = set(self._settled)
        while len(taken) < count:
            allowed = self._allowed
            if full := [artist for artist, held in self._artists.items() if held >= cap > 0]:
                allowed = allowed & ~catalogue.terms.by_artists(full)
            scores = catalogue.finder.nearest(query, allowed, self._stale, round_count, seen)
            if not scores:
                break
            for entry in islice(self._admitted(scores, cap), count - len(taken)):
                taken.append((scores[entry.slot], entry))
            seen.update(scores)
            round_count = min(4 * round_count, _MAX_ROUND_COUNT)
        return taken

    def _admitted(self, scores: Mapping[int, float], cap: int) -> Iterator[Entry]:
        """Go through the candidates, nearest first, and add those that the list has room for."""
        entries = self._catalogue.slots.entries(scores).values()
        ordered = sorted(entries, key=lambda entry: (scores[entry.slot], entry.track_id))
        for start in range(0, len(ordered), _BLOCK_COUNT):
            block = ordered[start : start + _BLOCK_COUNT]
            rows = self._catalogue.index.rows[[entry.slot for entry in block]]
            known_count = len(self._known)
            copies = self._copies(block, rows)
            is_copy = np.any(copies[:, :known_count], axis=1)
            for number, entry in enumerate(block):
                if self._artists[entry.artist] >= cap > 0:
                    continue
                self._settled.add(entry.slot)
                if not is_copy[number]:
                    is_copy |= copies[:, known_count + number]
                    self._known_rows[len(self._known)] = rows[number]
                    self._known.append(entry)
                    self.count_artist(entry)
                    yield entry

    def _copies(self, block: Sequence[Entry], rows: Rows) -> NDArray[np.bool_]:
        """Of the block, against the known tracks and then itself."""
        others = [*self._known, *block]
        if self._allows_copies:
            return np.zeros((len(block), len(others)), bool)
        other_rows = np.concatenate([self._known_rows[: len(self._known)], rows])
        return copies_between(self._catalogue.ranker, block, rows, others, other_rows)
