"""Fits the projections that rank tracks, and paper A's heads."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.linalg
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from tonearm_server.gaussian.divergence import KlSpace, divergences
from tonearm_server.gaussian.gaussians import Array, Gaussians
from tonearm_server.models.heads import kl_kernel
from tonearm_server.models.linear_fitting import Labels

Arrays = dict[str, Array]

_STYLE_SIZE = 64
_STYLE_SHRINKAGE = 0.5
_SKETCH_SIZE = 46
_FOLDS = GroupKFold(5)


def fit_style(embeddings: Array, artists: Sequence[str], basis: Array) -> Arrays:
    """The directions in which artists differ most, for how much one artist's tracks differ.

    Artists stand for styles far finer than any list of genres. `basis` is as in `fit_linear`.
    """
    features = embeddings.astype(np.float64) @ basis
    groups = [features[np.array(artists) == artist] for artist in sorted(set(artists) - {""})]
    residuals = np.concatenate([group - group.mean(axis=0) for group in groups if len(group) > 1])
    within = shrunk_covariance(residuals.T @ residuals / len(residuals), _STYLE_SHRINKAGE)
    _, directions = scipy.linalg.eigh(np.cov(features.T), within)
    return {
        "style_centre": embeddings.mean(axis=0),
        "style_projection": basis @ directions[:, ::-1][:, :_STYLE_SIZE],
    }


def fit_timbre_sketch(reference: Array, songs: Array) -> Arrays:
    """The principal components of the songs' timbres, for the index's shortlist."""
    flat = KlSpace(Gaussians.unpack(reference)).flattened(Gaussians.unpack(songs))
    pca = PCA(min(_SKETCH_SIZE, len(songs)), svd_solver="full").fit(flat)
    return {"timbre_sketch": pca.components_.T}


def fit_knn(songs: Array, genres: Labels, artists: Sequence[str]) -> Arrays:
    search = GridSearchCV(
        KNeighborsClassifier(metric="precomputed", weights="distance"),
        {"n_neighbors": [3, 5, 8, 12, 16]},
        cv=_FOLDS,
    ).fit(_all_divergences(songs), genres, groups=artists)
    return {
        "songs": songs,
        "song_genres": np.eye(genres.max() + 1)[genres],
        "neighbour_count": np.array(search.best_params_["n_neighbors"]),
    }


def fit_svm(songs: Array, genres: Labels, artists: Sequence[str]) -> Arrays:
    distances = _all_divergences(songs)
    scale = float(np.median(distances))
    kernel = kl_kernel(distances, scale)
    search = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 3, 10, 30]}, cv=_FOLDS, refit=False)
    penalty = search.fit(kernel, genres, groups=artists).best_params_["C"]

    genre_count = genres.max() + 1
    weights = np.zeros((genre_count, genre_count, len(songs)))
    bias = np.zeros((genre_count, genre_count))
    for first, second in combinations(range(genre_count), 2):
        rivals = np.flatnonzero((genres == first) | (genres == second))
        duel = SVC(kernel="precomputed", C=penalty)
        duel.fit(kernel[np.ix_(rivals, rivals)], genres[rivals] == first)
        weights[first, second, rivals[duel.support_]] = duel.dual_coef_[0]
        bias[first, second] = duel.intercept_[0]
    return {
        "songs": songs,
        "kernel_scale": np.array(scale),
        "duel_weights": weights - weights.swapaxes(0, 1),
        "duel_bias": bias - bias.T,
    }


def _all_divergences(packed: Array) -> Array:
    songs = Gaussians.unpack(packed)
    vectors = KlSpace(songs).vectors(songs)
    return divergences(vectors, vectors)
