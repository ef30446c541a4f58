"""Where each track lies on the map. Every layout is of shape (tracks, 2)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.recommend.neighbours import neighbour_table
from tonearm_server.recommend.ranking import Ranker, Rows

Indices = NDArray[np.integer]

MAX_SAMPLE = 4000

_PERPLEXITY = 25
_MIN_SAMPLE = 5
_SCANS_A_ROUND = 200
_SETTLING_ROUNDS = 3
_SCATTER = 0.025  # of the layout's spread; medians alone would pile tracks on one spot


def principal_components(packed_timbres: Array) -> Array:
    """The first two of each timbre Gaussian's mean and covariance, taken as one vector."""
    points = np.zeros((len(packed_timbres), 2))
    if len(packed_timbres) and np.ptp(packed_timbres, axis=0).any():
        points[:] = PCA(2, random_state=0).fit_transform(packed_timbres)
    return points


def neighbour_layout(ranker: Ranker, rows: Rows, neighbours: Indices, start: Array) -> Array:
    """t-SNE on the recommender's scores, from the layout `start`.

    t-SNE would take many minutes on a large catalogue. So it lays out a sample, and the other
    tracks go where their `neighbours` are.
    """
    if len(rows) < _MIN_SAMPLE:
        return start
    random = np.random.default_rng(0)
    sample = np.sort(random.permutation(len(rows))[:MAX_SAMPLE])
    points = np.full((len(rows), 2), np.nan)
    points[sample] = _tsne(ranker, rows[sample], start[sample], random)
    if len(sample) < len(rows):
        _place_the_rest(points, sample, ranker, rows, neighbours, random)
    return points


def _tsne(ranker: Ranker, rows: Rows, start: Array, random: np.random.Generator) -> Array:
    count = len(rows)
    perplexity = min(_PERPLEXITY, (count - 2) / 3)
    indices, scores = neighbour_table(ranker, rows, int(3 * perplexity + 1))
    # scikit-learn squares the distances, and wants each row sorted, with the track itself first.
    distances = np.maximum.accumulate(np.sqrt(scores - scores.min() + 1e-3), axis=1)
    indices, distances = np.c_[np.arange(count), indices], np.c_[np.zeros(count), distances]
    starts = np.arange(count + 1) * indices.shape[1]
    graph = csr_matrix((distances.ravel(), indices.ravel(), starts), (count, count))
    start = start / (start.std() or 1) + random.normal(0, 0.01, start.shape)  # parts any copies
    tsne = TSNE(
        perplexity=perplexity, metric="precomputed", init=1e-4 * start, max_iter=600, random_state=0
    )
    points: Array = tsne.fit_transform(graph)
    return points


def _place_the_rest(
    points: Array,
    sample: Indices,
    ranker: Ranker,
    rows: Rows,
    neighbours: Indices,
    random: np.random.Generator,
) -> None:
    """The median keeps a track within one group, where the mean would put it between two."""
    rest = np.flatnonzero(np.isnan(points[:, 0]))
    sample_rows = rows[sample]
    scatter = _SCATTER * points[sample].std()

    def place(tracks: Indices, among: Array) -> None:
        points[tracks] = np.nanmedian(among, axis=1) + random.normal(0, scatter, (len(among), 2))

    while len(waiting := np.flatnonzero(np.isnan(points[:, 0]))):
        around = points[neighbours[waiting]]
        if (reached := ~np.isnan(around[..., 0]).all(axis=1)).any():
            place(waiting[reached], around[reached])
        else:  # such as long albums, whose tracks have only one another for neighbours
            seeds = random.permutation(waiting)[:_SCANS_A_ROUND]
            nearest = [ranker.blend(sample_rows, rows[seed]).argmin() for seed in seeds]
            place(seeds, points[sample[nearest], None])
    for _ in range(_SETTLING_ROUNDS):
        place(rest, points[neighbours[rest]])
