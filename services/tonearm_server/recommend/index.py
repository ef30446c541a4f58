"""The precomputed rows, in one mapped file. A track's slot is the number of its row.

The file is a cache that is never flushed. The catalogue keeps each row's checksum, and at start-up
any row that a crash, a damaged disk or a new model has made wrong is computed again.
"""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonearm_server.recommend.ranking import Ranker, Rows

Slots = NDArray[np.int64]
Mask = NDArray[np.bool_]  # one flag a slot
Checksums = NDArray[np.uint32]

_MIN_SPARE_ROWS = 1024


class Index:
    def __init__(self, file: Path, ranker: Ranker) -> None:
        file.touch()
        self._file = file.open("r+b")  # kept open, so that deleting it harms no running server
        self._width = ranker.width
        self._salt = np.uint32(zlib.crc32(ranker.version.encode()))
        self.rows: Rows = np.zeros((0, ranker.width), np.float32)
        self.is_used: Mask = np.zeros(0, bool)
        self.checksums: Checksums = np.zeros(0, np.uint32)
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.rows) - len(self._free)

    def claim(self, slots: Slots, checksums: Checksums) -> Slots:
        """Say which slots hold tracks, and learn which of their rows are wrong."""
        if (row_count := int(slots.max(initial=0)) + 1) > len(self.rows):
            self._grow(row_count)
        self.is_used[:] = False
        self.is_used[slots] = True
        self.checksums[slots] = checksums
        self._free = np.flatnonzero(~self.is_used)[::-1].tolist()
        return np.extract(self._checksums(self.rows[:row_count])[slots] != checksums, slots)

    def regrow_if_cut(self) -> bool:
        """Reading past the end of a mapped file would kill the process."""
        if is_cut := os.fstat(self._file.fileno()).st_size < self.rows.nbytes:
            self._file.truncate(self.rows.nbytes)
        return is_cut

    def take_slot(self) -> int:
        if not self._free:
            self._grow(len(self.rows))
        slot = self._free.pop()
        self.is_used[slot] = True
        return slot

    def put(self, slots: Sequence[int], rows: Rows) -> None:
        # Not through the map, where a full disk would arrive as a signal that kills the process.
        for slot, row in zip(slots, rows, strict=True):
            self._file.seek(slot * row.nbytes)
            self._file.write(row.tobytes())
        self._file.flush()
        self.checksums[slots] = self._checksums(rows)

    def drop(self, slot: int) -> None:
        self.is_used[slot] = False
        self._free.append(slot)

    def close(self) -> None:
        with suppress(OSError):  # a row that a full disk refused is computed again
            self._file.close()

    def _checksums(self, rows: Rows) -> Checksums:
        sums: Checksums = rows.view(np.uint32).sum(axis=-1, dtype=np.uint32) + self._salt
        return sums

    def _grow(self, row_count: int) -> None:
        """By a share of the size, so that the cost for each add stays the same."""
        former, capacity = len(self.rows), row_count + max(_MIN_SPARE_ROWS, row_count // 4)
        self.rows = np.asarray(np.memmap(self._file, np.float32, "r+", 0, (capacity, self._width)))
        self.is_used = np.pad(self.is_used, (0, capacity - former))
        self.checksums = np.pad(self.checksums, (0, capacity - former))
        self._free = [*range(capacity - 1, former - 1, -1), *self._free]
