"""A FAISS index of the rows' sketches, which proposes candidates for exact ranking.

Entries are only ever added. One whose slot has since been freed is masked out, and one whose slot
has been reused merely proposes a poor candidate.
"""

import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from tonearm_server.recommend.index import Checksums, Mask, Slots
from tonearm_server.recommend.ranking import Ranker, Rows

logger = logging.getLogger(__name__)

_TRAINING_ROWS_PER_LIST = 40
_TRAINING_ROUNDS = 8
_CHUNK_COUNT = 16_384
_DRIFT = 0.25  # the share of entries that may change before the lists are drawn afresh
_PROBED_SHARE = 0.015
_MIN_PROBES = 16


class Shortlist:
    def __init__(self, ranker: Ranker, lists: Any, held: Checksums) -> None:
        self._ranker = ranker
        self._lists = lists
        self._held = held  # by slot, the checksum of the row that was entered
        self._built_count: int = lists.ntotal

    @classmethod
    def build(cls, ranker: Ranker, rows: Rows, slots: Slots, checksums: Checksums) -> "Shortlist":
        """Safe beside writes to `rows`, if `checksums` was copied first: `update` mends them."""
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        list_count = 2 * math.isqrt(len(slots))
        size = min(len(slots), _TRAINING_ROWS_PER_LIST * list_count)
        drawn = np.sort(np.random.default_rng(0).choice(slots, size, replace=False))
        sample = np.concatenate([ranker.sketches(rows[chunk]) for chunk in _chunks(drawn)])
        lists: Any = faiss.index_factory(sample.shape[1], f"IVF{list_count},SQ8")
        lists.by_residual = False
        lists.cp.niter, lists.cp.min_points_per_centroid = _TRAINING_ROUNDS, 1
        lists.train(sample)
        shortlist = cls(ranker, lists, np.zeros(0, np.uint32))
        shortlist.update(rows, slots, checksums)
        shortlist._built_count = lists.ntotal
        return shortlist

    @classmethod
    def load(cls, ranker: Ranker, file: Path) -> "Shortlist | None":
        """None for a file that is missing, damaged (the archive has checksums) or outdated."""
        with (
            suppress(Exception),  # damage shows as any of half a dozen kinds
            np.load(file, allow_pickle=False) as stored,
        ):
            if stored["version"] == ranker.version:
                return cls(ranker, faiss.deserialize_index(stored["lists"]), stored["held"])
        return None

    def save(self, file: Path) -> None:
        partial = file.with_suffix(".partial.npz")
        lists = faiss.serialize_index(self._lists)
        try:
            np.savez(partial, lists=lists, held=self._held, version=self._ranker.version)
            partial.replace(file)
        except OSError as error:
            logger.warning("The shortlist will be built again at the next start: %s", error)
            partial.unlink(missing_ok=True)

    def has_drifted(self, track_count: int) -> bool:
        changes = 2 * self._lists.ntotal - self._built_count - track_count
        return bool(changes > _DRIFT * self._built_count)

    def update(self, rows: Rows, slots: Slots, checksums: Checksums) -> None:
        """Enter those of `slots` whose rows are not the ones held. `checksums` is by slot."""
        faiss.omp_set_num_threads(1)
        if len(self._held) < len(checksums):
            self._held = np.pad(self._held, (0, len(checksums) - len(self._held)))
        for chunk in _chunks(slots[self._held[slots] != checksums[slots]]):
            self._lists.add_with_ids(self._ranker.sketches(rows[chunk]), chunk)
            self._held[chunk] = checksums[chunk]

    def search(
        self, sketches: Rows, count: int, allowed: Mask | None, *, effort: float = 1.0
    ) -> Slots:
        """Return shape (sketches, count), padded with -1. A filter makes it look further."""
        faiss.omp_set_num_threads(1)
        list_count = self._lists.nlist
        probes = effort * max(_MIN_PROBES, _PROBED_SHARE * list_count)
        options = faiss.SearchParametersIVF()
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")  # FAISS holds no reference to these two
            options.sel = selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # noqa: F841
            probes *= self._lists.ntotal / max(1, int(np.count_nonzero(allowed)))
        while True:
            options.nprobe = min(list_count, math.ceil(probes))
            found: Slots = self._lists.search(sketches, count, params=options)[1]
            if found[:, -1].min() >= 0 or probes >= list_count:
                return found
            probes *= 4


def _chunks(slots: Slots) -> list[Slots]:
    return [slots[start : start + _CHUNK_COUNT] for start in range(0, len(slots), _CHUNK_COUNT)]
