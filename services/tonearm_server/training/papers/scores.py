"""Figures from confusion matrices, with intervals that allow for how the data was drawn.

Seeds split the same clips again, so their spread says nothing of other music, and clips by one
artist are not independent. An interval therefore draws the seeds with replacement and gives the
artists random weights: the Bayesian bootstrap, in which no draw loses a genre of few artists.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import entropy

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.training.papers.cache import Arrays
from tonearm_server.training.papers.splits import Items

# Maps counts of shape (..., seeds, true genre, named genre) to figures of shape (...).
Statistic = Callable[[Array], Array]

_DRAW_COUNT = 1000


@dataclass(frozen=True)
class Score:
    value: float
    interval: tuple[float, float]  # at 95%
    by_seed: list[float]
    standard_deviation: float  # between seeds
    confusion: list[list[int]]  # (true genre, named genre), summed over the seeds

    @property
    def has_interval(self) -> bool:
        """A bootstrap says nothing if all its draws agree, as when every answer is right."""
        return self.interval[0] < self.interval[1]

    def __str__(self) -> str:
        low, high = (100 * end for end in self.interval)
        ends = f"{low:.0f}, {high:.0f}" if self.has_interval else "no interval"
        spread = f" ±{100 * self.standard_deviation:.1f}" if len(self.by_seed) > 1 else ""
        return f"{100 * self.value:5.1f} [{ends}]{spread}"


def tally(items: Items, trials: Sequence[Arrays], method: str, tested: str = "tested") -> Array:
    """Return shape (seeds, artists, true genre, named genre). An item may get several answers."""
    genre_count = len(items.genre_names)
    counts = np.zeros((len(trials), items.artists.max() + 1, genre_count, genre_count))
    for table, trial in zip(counts, trials, strict=True):
        asked = trial[tested][:, None]
        answers = trial[method].reshape(len(asked), -1)
        np.add.at(table, (items.artists[asked], items.genres[asked], answers), 1)
    return counts


def score(counts: Array, statistic: Statistic) -> Score:
    random = np.random.default_rng(0)
    counts = counts[:, counts.any(axis=(0, 2, 3))]
    seed_count, artist_count = counts.shape[:2]
    weights = artist_count * random.dirichlet(np.ones(artist_count), _DRAW_COUNT)
    seeds = random.integers(seed_count, size=(_DRAW_COUNT, seed_count))
    draws = np.tensordot(weights, counts, (1, 1))[np.arange(_DRAW_COUNT)[:, None], seeds]
    tables = counts.sum(axis=1)
    low, high = np.quantile(statistic(draws), [0.025, 0.975]).round(9).tolist()
    by_seed = statistic(tables[:, None])
    return Score(
        float(statistic(tables)),
        (low, high),
        by_seed.tolist(),
        float(by_seed.std(ddof=min(1, seed_count - 1))),
        tables.sum(axis=0).astype(int).tolist(),
    )


def accuracy(counts: Array) -> Array:
    return np.asarray(np.einsum("...sii->...", counts) / counts.sum(axis=(-3, -2, -1)))


def recall(genre: int, counts: Array) -> Array:
    of_genre = counts[..., genre, :].sum(axis=-2)
    return np.asarray(of_genre[..., genre] / of_genre.sum(axis=-1))


def one_against_rest(genre: int, counts: Array) -> Array:
    table = counts.sum(axis=-3)
    involved = table[..., genre, :].sum(axis=-1) + table[..., genre].sum(axis=-1)
    return np.asarray(1 - (involved - 2 * table[..., genre, genre]) / table.sum(axis=(-2, -1)))


# scikit-learn has the next three for one list of labels, but an interval needs thousands of tables.


def mutual_information(counts: Array) -> Array:
    """Divided by the mean of the two entropies, so that a perfect clustering scores 1."""
    apart = entropy(counts.sum(axis=-1), axis=-1) + entropy(counts.sum(axis=-2), axis=-1)
    joint = entropy(counts.reshape(*counts.shape[:-2], -1), axis=-1)
    return np.asarray((2 * (apart - joint) / apart).mean(axis=-1))


def rand_index(counts: Array) -> Array:
    in_both, in_genre, in_cluster = _pair_shares(counts)
    return np.asarray((1 + 2 * in_both - in_genre - in_cluster).mean(axis=-1))


def adjusted_rand_index(counts: Array) -> Array:
    in_both, in_genre, in_cluster = _pair_shares(counts)
    chance = in_genre * in_cluster
    room = (in_genre + in_cluster) / 2 - chance
    indices = np.divide(in_both - chance, room, out=np.ones_like(room), where=room != 0)
    return np.asarray(indices.mean(axis=-1))


def _pair_shares(counts: Array) -> list[Array]:
    """Of all pairs of items, those that share genre and cluster, a genre, and a cluster."""
    total = counts.sum(axis=(-2, -1))
    groupings = (counts, counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True))
    return [(one * (one - 1)).sum(axis=(-2, -1)) / (total * (total - 1)) for one in groupings]
