"""k-means over Gaussians, under the symmetrised KL divergence."""

import numpy as np

from tonearm_server.gaussian.divergence import KlSpace, divergences
from tonearm_server.gaussian.gaussians import Array, Gaussians
from tonearm_server.training.papers.splits import Indices

START_COUNT = 10
_MAX_ROUNDS = 50  # the paper's centroid does not minimise the divergence, so rounds may cycle


def kl_means(songs: Gaussians, cluster_count: int, *, seed: int) -> Gaussians:
    """Return the centroids of the best of several starts.

    A centroid is the mean of its songs' means, with the mean of their covariances.
    """
    random = np.random.default_rng(seed)
    space = KlSpace(songs)
    vectors = space.vectors(songs)

    def settle() -> Gaussians:
        starts = random.choice(len(vectors), cluster_count, replace=False)
        clusters = _assign(divergences(vectors, vectors[starts]))
        for _ in range(_MAX_ROUNDS):
            centroids = _centroids(songs, clusters, cluster_count)
            before, clusters = clusters, _assign(divergences(vectors, space.vectors(centroids)))
            if np.array_equal(before, clusters):
                break
        return centroids

    return min(
        (settle() for _ in range(START_COUNT)),
        key=lambda centroids: divergences(vectors, space.vectors(centroids)).min(axis=1).sum(),
    )


def _assign(distances: Array) -> Indices:
    """Each song goes to its nearest centroid. An empty cluster takes the worst-placed song."""
    clusters: Indices = distances.argmin(axis=1)
    for empty in np.setdiff1d(np.arange(distances.shape[1]), clusters):
        has_company = np.bincount(clusters)[clusters] > 1
        clusters[np.where(has_company, distances.min(axis=1), -1).argmax()] = empty
    return clusters


def _centroids(songs: Gaussians, clusters: Indices, cluster_count: int) -> Gaussians:
    members = np.eye(cluster_count)[clusters].T
    shares = members / members.sum(axis=1, keepdims=True)
    return Gaussians(shares @ songs.mean, np.tensordot(shares, songs.covariance, 1))
