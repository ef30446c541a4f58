import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from tonearm_server.gaussian.gaussians import Gaussians
from tonearm_server.training.papers.kl_means import kl_means
from tonearm_server.training.papers.song_gaussians import kl_between, one_way_kl

pytestmark = pytest.mark.training

seeds = st.integers(0, 2**32 - 1)


def songs_around(spreads, seed):
    """Eight songs of each spread. All share a mean, so that only the covariances part them."""
    random = np.random.default_rng(seed)
    fits = [
        Gaussians.fit(random.normal(size=(300, 3)) * spread, ridge=0)
        for spread in np.repeat(spreads, 8, axis=0)
    ]
    return Gaussians(np.stack([f.mean for f in fits]), np.stack([f.covariance for f in fits]))


@given(seeds)
def test_it_finds_planted_clusters_and_their_centroids_are_plain_means(seed):
    songs = songs_around([[3, 1, 1], [1, 3, 1], [1, 1, 3]], seed)
    centroids = kl_means(songs, 3, seed=seed)
    clusters = kl_between(songs, centroids).argmin(axis=1)
    assert adjusted_rand_score(np.repeat(range(3), 8), clusters) == 1
    for cluster in range(3):
        members = clusters == cluster
        assert centroids.mean[cluster] == pytest.approx(songs.mean[members].mean(axis=0))
        assert centroids.covariance[cluster] == pytest.approx(
            songs.covariance[members].mean(axis=0)
        )


@given(seeds)
def test_the_clusters_are_the_same_in_any_coordinates(seed):
    songs = songs_around([[1.2, 1, 1], [1, 1.2, 1]], seed)
    change = np.triu(np.random.default_rng(seed).uniform(0.5, 5, (3, 3)))
    moved = Gaussians(songs.mean @ change.T + 7, change @ songs.covariance @ change.T)
    before, after = (
        kl_between(one, kl_means(one, 3, seed=seed)).argmin(axis=1) for one in (songs, moved)
    )
    assert adjusted_rand_score(before, after) == 1


@given(seeds)
def test_one_way_divergences_follow_the_formula_and_sum_to_the_symmetrised_one(seed):
    songs = songs_around([[3, 1, 1], [1, 0.2, 1]], seed)
    one_way = one_way_kl(songs)
    precision, shift = np.linalg.inv(songs.covariance[-1]), songs.mean[0] - songs.mean[-1]
    ratio = precision @ songs.covariance[0]
    expected = (ratio.trace() + shift @ precision @ shift - 3 - np.log(np.linalg.det(ratio))) / 2
    assert one_way[0, -1] == pytest.approx(expected)
    assert one_way + one_way.T == pytest.approx(kl_between(songs, songs), abs=1e-9)


def test_identical_songs_leave_no_cluster_empty():
    songs = Gaussians(np.ones((5, 2)), np.tile(np.eye(2), (5, 1, 1)))
    assert kl_means(songs, 3, seed=0).mean == pytest.approx(np.ones((3, 2)))
