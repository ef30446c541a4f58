"""What a search asks for, as a score for any row."""

from dataclasses import dataclass

import numpy as np

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.recommend.ranking import Ranker, Rows, similarity

_AVOID_WEIGHT = 0.5


@dataclass(frozen=True)
class Query:
    ranker: Ranker
    seeds: Rows
    avoided: Rows
    by_timbre: bool = False
    bridges: bool = False  # lying far from one seed is not made up for by lying near another

    def scores(self, rows: Array) -> Array:
        """Lower is closer. They have the precision of `rows`."""
        if not self.by_timbre:
            return self._closeness(rows) + self._penalty(rows)
        divergences = self.ranker.timbre(rows[:, None], self.seeds.astype(rows.dtype))
        scores: Array = divergences.mean(axis=1) * np.exp(self._penalty(rows))
        return scores

    def distances_and_similarities(self, rows: Rows) -> tuple[Array, Array]:
        precise = rows.astype(np.float64)
        closeness = self._closeness(precise)
        if self.by_timbre:
            return self.scores(precise), similarity(closeness)
        return 1 - similarity(closeness + self._penalty(precise)), similarity(closeness)

    def _closeness(self, rows: Array) -> Array:
        scores = self.ranker.blend(rows[:, None], self.seeds.astype(rows.dtype))
        mean: Array = np.log(np.exp(scores).mean(axis=1)) if self.bridges else scores.mean(axis=1)
        return mean

    def _penalty(self, rows: Array) -> Array | float:
        """Only for lying nearer than unrelated music: being the opposite earns nothing."""
        if not len(self.avoided):
            return 0.0
        nearest: Array = self.ranker.blend(rows[:, None], self.avoided.astype(rows.dtype)).min(1)
        return -_AVOID_WEIGHT * np.minimum(nearest, 0)
