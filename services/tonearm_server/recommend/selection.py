"""Fills a list with the nearest tracks that pass the filter and add variety."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tonearm.v1.recommend_pb2 import Search
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.recommend.copies import is_copy_of_any
from tonearm_server.recommend.query import Query
from tonearm_server.recommend.ranking import Rows
from tonearm_server.recommend.slots import Entry

DEFAULT_MAX_PER_ARTIST = 3

_SPARE_COUNT = 10
_MAX_ROUND_COUNT = 4096


class Selection:
    """One list in the making. It holds none of the `known` tracks, nor a copy of one."""

    def __init__(
        self, catalogue: Catalogue, search: Search, known: Sequence[Entry], known_rows: Rows
    ) -> None:
        self._catalogue = catalogue
        self._allowed = catalogue.passing(search.filter)
        self._allowed[[entry.slot for entry in known if entry.slot is not None]] = False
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
        return [entry for _, _, entry in sorted(taken)]

    def _take(self, query: Query, count: int, cap: int) -> list[tuple[float, str, Entry]]:
        catalogue = self._catalogue
        taken: list[tuple[float, str, Entry]] = []
        round_count = count + _SPARE_COUNT
        while len(taken) < count:
            allowed = self._allowed
            if full := [artist for artist, held in self._artists.items() if held >= cap > 0]:
                allowed = allowed & ~catalogue.terms.by_artists(full)
            if not (scores := catalogue.finder.nearest(query, allowed, self._stale, round_count)):
                break
            entries = catalogue.slots.entries(scores)
            for slot in sorted(scores, key=lambda slot: (scores[slot], entries[slot].track_id)):
                entry = entries[slot]
                if len(taken) < count and not self._artists[entry.artist] >= cap > 0:
                    self._allowed[slot] = False
                    if self._admit(entry, catalogue.index.rows[slot]):
                        taken.append((scores[slot], entry.track_id, entry))
            round_count = min(4 * round_count, _MAX_ROUND_COUNT)
        return taken

    def _admit(self, entry: Entry, row: Rows) -> bool:
        rows = self._known_rows[: len(self._known)]
        ranker = self._catalogue.ranker
        if not self._allows_copies and is_copy_of_any(ranker, entry, row, self._known, rows):
            return False
        self._known_rows[len(self._known)] = row
        self._known.append(entry)
        self.count_artist(entry)
        return True
