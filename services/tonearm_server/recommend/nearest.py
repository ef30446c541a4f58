"""Finds the rows nearest to a query: exactly among few, and through a shortlist among many."""

from collections.abc import Callable, Set
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.recommend.index import Index, Mask, Slots
from tonearm_server.recommend.query import Query
from tonearm_server.recommend.ranking import Ranker

if TYPE_CHECKING:  # a small catalogue does not pay for importing FAISS
    from tonearm_server.recommend.shortlist import Shortlist

EXACT_COUNT = 20_000

_FAR_SHORTLIST_COUNT = 2000
_SHORTLIST_FACTOR = 6
_FAR_EFFORT = 6
_NEAR_SCORE = -2.5
_MIN_LIVE_SHARE = 0.8
_CHUNK_COUNT = 2048
_PROBE_COUNT = 200
_ROUNDING_MARGIN = 1e-2


class Finder:
    def __init__(self, index: Index, ranker: Ranker, file: Path, exact_count: int) -> None:
        self._index = index
        self._ranker = ranker
        self._file = file
        self._exact_count = exact_count
        self.shortlist: Shortlist | None = None

    def open(self) -> None:
        if self._is_large() and not self.shortlist:
            from tonearm_server.recommend.shortlist import Shortlist

            self.shortlist = Shortlist.load(self._ranker, self._file)
        self.note(np.flatnonzero(self._index.is_used))

    def note(self, slots: Slots) -> None:
        """Make new rows findable."""
        if self.shortlist:
            self.shortlist.update(self._index.rows, slots, self._index.checksums)

    def rebuilding(self) -> "Callable[[], Shortlist] | None":
        """If a new shortlist is due, the work of building it, for another thread to do."""
        index = self._index
        if not self._is_large() or (self.shortlist and not self.shortlist.has_drifted(len(index))):
            return None
        snapshot = (index.rows, np.flatnonzero(index.is_used), index.checksums.copy())

        def build() -> "Shortlist":
            from tonearm_server.recommend.shortlist import Shortlist

            shortlist = Shortlist.build(self._ranker, *snapshot)
            shortlist.save(self._file)
            return shortlist

        return build

    def adopt(self, shortlist: "Shortlist") -> None:
        self.shortlist = shortlist
        self.open()

    def nearest(
        self, query: Query, allowed: Mask, stale: Mask | None, count: int, without: Set[int]
    ) -> dict[int, float]:
        """Return the `count` nearest allowed slots with their scores, and any that tie.

        A scan's float32 rounding differs between processors. The leaders are scored again in
        float64 and rounded, so that replicas agree.
        """
        slots = self._candidates(query, allowed, stale, count + len(without))
        slots = slots[np.isin(slots, list(without), invert=True)]
        if len(slots) > _CHUNK_COUNT + count and len(query.avoided):
            # Avoiding only ever adds to a score, so most tracks are out without it.
            floors = self._scan(replace(query, avoided=query.avoided[:0]), slots)
            leaders = np.sort(
                slots[np.argpartition(floors, count + _PROBE_COUNT)[: count + _PROBE_COUNT]]
            )
            slots = slots[floors <= _limit(self._scan(query, leaders), count)]
        if len(slots) > count:
            scores = self._scan(query, slots)
            slots = slots[scores <= _limit(scores, count)]
        scores = self._scan(query, slots, np.float64).round(9)
        kept = scores <= np.sort(scores)[:count].max(initial=-np.inf)
        return dict(zip(slots[kept].tolist(), scores[kept].tolist(), strict=True))

    def _is_large(self) -> bool:
        return len(self._index) > self._exact_count

    def _candidates(self, query: Query, allowed: Mask, stale: Mask | None, count: int) -> Slots:
        """Sketches stand for the whole blend, so what goes by timbre alone is scanned."""
        is_whole = allowed is self._index.is_used  # then no pass over every slot is needed
        allowed_count = len(self._index) if is_whole else np.count_nonzero(allowed)
        if (
            not self.shortlist
            or query.by_timbre
            or not self._ranker.is_fresh(query.seeds).all()
            or allowed_count <= self._exact_count
        ):
            return np.flatnonzero(allowed)
        sketches = self._ranker.sketches(query.seeds)
        search = partial(self.shortlist.search, sketches.mean(axis=0, keepdims=True))
        size = _SHORTLIST_FACTOR * count
        is_simple = (
            len(query.seeds) + len(query.avoided) == 1 and allowed_count > len(self._index) / 2
        )
        found = [search(size, None if is_whole else allowed)[0]] if is_simple else []
        if not (found and self._suffices(query, found[0], allowed, count)):
            found = [search(size + _FAR_SHORTLIST_COUNT, allowed, effort=_FAR_EFFORT)]
        if len(sketches) > 1:  # lying very near one seed can outweigh lying far from the others
            found.append(
                self.shortlist.search(sketches, size + _FAR_SHORTLIST_COUNT // 16, allowed)
            )
        if stale is not None:
            found.append(np.flatnonzero(allowed & stale))
        slots = np.unique(np.concatenate(found, axis=None))
        return np.extract((slots >= 0) & allowed[slots], slots)

    def _suffices(self, query: Query, proposed: Slots, allowed: Mask, count: int) -> bool:
        """Sketches rank near tracks well, and blur further off. Removals can also thin a list."""
        live = proposed[allowed[proposed]]
        if proposed[-1] < 0 or len(live) < _MIN_LIVE_SHARE * len(proposed):
            return False
        return bool(query.scores(self._index.rows[live[count : count + 1]])[0] < _NEAR_SCORE)

    def _scan(self, query: Query, slots: Slots, dtype: type[np.floating] = np.float32) -> Array:
        scores: list[Array] = [np.zeros(0)]
        for start in range(0, len(slots), _CHUNK_COUNT):
            chunk = slots[start : start + _CHUNK_COUNT]
            if len(slots) > _CHUNK_COUNT and chunk[-1] - chunk[0] < 2 * len(chunk):
                with np.errstate(all="ignore"):  # a free slot may hold anything
                    span = self._index.rows[chunk[0] : chunk[-1] + 1].astype(dtype, copy=False)
                    scores.append(query.scores(span)[chunk - chunk[0]])
            else:
                scores.append(query.scores(self._index.rows[chunk].astype(dtype, copy=False)))
        return np.concatenate(scores)


def _limit(scores: Array, count: int) -> float:
    """The score of the last place, with room for rounding."""
    last = float(np.partition(scores, count - 1)[count - 1])
    return last + _ROUNDING_MARGIN * (1 + abs(last) / 100)
