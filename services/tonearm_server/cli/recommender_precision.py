"""How often the tracks that `similar` would list share their seed's label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tonearm_server.cli.labelled_analyses import LabelledAnalysis
from tonearm_server.names import artist_groups
from tonearm_server.recommend.ranking import Ranker

NEIGHBOUR_COUNT = 10
MAX_SEEDS = 2000  # each costs a scan of all tracks, and this many are good to 2 points


@dataclass(frozen=True)
class RecommenderScore:
    precision: float
    chance: float  # the precision of tracks picked at random
    neighbour_count: int
    seed_count: int


def recommender_precision(
    recordings: Sequence[LabelledAnalysis], ranker: Ranker
) -> RecommenderScore | None:
    """A seed's own artist is left out. Return None if no other artist is there to be listed."""
    rows = ranker.rows([one.analysis for one in recordings])
    _, genres = np.unique([one.genre for one in recordings], return_inverse=True)
    _, artists = np.unique(artist_groups(one.artist for one in recordings), return_inverse=True)
    if not artists.any():
        return None

    precisions, chances, longest = [], [], 0
    for seed in np.random.default_rng(0).permutation(len(rows))[:MAX_SEEDS]:
        strangers = artists != artists[seed]
        scores = ranker.blend(rows, rows[seed])[strangers]
        agrees = genres[strangers] == genres[seed]
        count = min(NEIGHBOUR_COUNT, len(scores))
        precisions.append(agrees[np.argpartition(scores, count - 1)[:count]].mean())
        chances.append(agrees.mean())
        longest = max(longest, count)
    return RecommenderScore(
        float(np.mean(precisions)), float(np.mean(chances)), longest, len(precisions)
    )
