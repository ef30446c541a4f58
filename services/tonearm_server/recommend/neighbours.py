"""The nearest neighbours of many rows at once."""

import faiss
import numpy as np

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.recommend.index import Mask, Slots
from tonearm_server.recommend.nearest import EXACT_COUNT
from tonearm_server.recommend.ranking import Ranker, Rows
from tonearm_server.recommend.shortlist import Shortlist

_SPARE_CANDIDATES = 90
_CHUNK_COUNT = 512
_BULK_EFFORT = 0.5


class Proposer:
    """Proposes the allowed rows whose sketches lie nearest."""

    def __init__(self, ranker: Ranker, rows: Rows, allowed: Mask, lists: Shortlist | None) -> None:
        self._allowed, self._lists = allowed, lists
        if not lists:
            self._slots = np.flatnonzero(allowed)
            self._sketches = ranker.sketches(rows[: self._slots[-1] + 1])[self._slots]

    def __call__(self, sketches: Rows, count: int, effort: float) -> Slots:
        """Return shape (sketches, at most count), padded with -1."""
        if self._lists:
            return self._lists.search(sketches, count, self._allowed, effort=effort)
        faiss.omp_set_num_threads(1)
        found: Slots = faiss.knn(sketches, self._sketches, min(count, len(self._slots)))[1]
        return self._slots[found]


def neighbour_table(ranker: Ranker, rows: Rows, count: int) -> tuple[Slots, Array]:
    """Return each row's nearest others, and their blended scores: (rows, at most count) both."""
    count = max(0, min(count, len(rows) - 1))
    neighbours, scores = np.zeros((len(rows), count), np.int64), np.zeros((len(rows), count))
    if not count:
        return neighbours, scores
    every, is_large = np.arange(len(rows)), len(rows) > EXACT_COUNT
    lists = Shortlist.build(ranker, rows, every, np.ones(len(rows), "u4")) if is_large else None
    propose = Proposer(ranker, rows, np.ones(len(rows), bool), lists)
    for chunk in np.array_split(every, -(-len(rows) // _CHUNK_COUNT)):
        sketches = ranker.sketches(rows[chunk])
        proposals = propose(sketches, count + _SPARE_CANDIDATES, _BULK_EFFORT)
        for own, others in zip(chunk, proposals, strict=True):
            others = others[(others >= 0) & (others != own)]
            measured = ranker.blend(rows[others], rows[own])
            order = measured.argsort(kind="stable")[:count]
            neighbours[own], scores[own] = others[order], measured[order]
    return neighbours, scores
