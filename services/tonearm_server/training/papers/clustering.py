"""Paper A's k-means, under KL and under the Euclidean distance, on all genres and on each pair."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix

from tonearm_server.gaussian.gaussians import Gaussians
from tonearm_server.training.papers import published, scores
from tonearm_server.training.papers.cache import Arrays
from tonearm_server.training.papers.findings import Row, Table
from tonearm_server.training.papers.kl_means import START_COUNT, kl_means
from tonearm_server.training.papers.song_gaussians import (
    MFCC_15,
    RECIPE,
    chosen,
    kl_between,
    stacked,
)
from tonearm_server.training.papers.splits import Indices, Items, Protocol, split
from tonearm_server.training.papers.study import Study

_TEST_SHARE = 0.3


def clustering_table(study: Study, gaussians: list[Gaussians], seeds: range) -> Table:
    rows = []
    names = sorted({song.genre for song in study.songs})
    for genres in [tuple(names), *combinations(names, 2)]:
        members = [index for index, song in enumerate(study.songs) if song.genre in genres]
        items = Items.of([study.songs[index] for index in members])
        run = partial(_trial, stacked([gaussians[index] for index in members], MFCC_15), items)
        settings = [RECIPE, genres, START_COUNT, _TEST_SHARE]
        trials = study.trials("k-means", settings, study.protocols(Protocol.SONGS), seeds, run)
        name = " and ".join(genres) if len(genres) == 2 else "all four"
        is_papers = genres == published.A_CLUSTERED_PAIR
        measures = {
            "accuracy": (scores.accuracy, None),
            "mutual information": (scores.mutual_information, published.A_MUTUAL_INFORMATION),
            "Rand index": (scores.rand_index, published.A_RAND_INDEX),
            "adjusted Rand index": (scores.adjusted_rand_index, published.A_RAND_INDEX),
        }
        rows += [
            Row.of(
                f"{name}: {measure}",
                items,
                trials,
                "KL",
                statistic=statistic,
                published_percent=figure if is_papers else None,
            )
            for measure, (statistic, figure) in measures.items()
        ]
        rows.append(Row.of(f"{name}: accuracy, Euclidean", items, trials, "Euclidean"))
    note = "The paper's protocol scores the songs that were clustered; the other, new artists'."
    notes = [note] if study.knows_artists else []
    return Table("a-clustering", "Paper A: k-means under KL", rows, notes)


def kl_clusters(songs: Gaussians, genres: Indices, training: Indices, seed: int) -> Indices:
    """Put every song in a cluster of the training songs, named for the genre that fits it best."""
    centroids = kl_means(chosen(songs, training), int(genres.max()) + 1, seed=seed)
    return _as_genres(kl_between(songs, centroids).argmin(axis=1), genres, training)


def _trial(songs: Gaussians, items: Items, protocol: Protocol, seed: int) -> Arrays:
    training = test = np.arange(len(items.songs))
    if protocol is Protocol.ARTISTS:
        training, test = split(items, protocol, [_TEST_SHARE], seed)
    vectors = songs.pack()
    model = KMeans(len(items.genre_names), n_init=START_COUNT, random_state=seed)
    euclidean = model.fit(vectors[training]).predict(vectors)
    return {
        "tested": test,
        "KL": kl_clusters(songs, items.genres, training, seed)[test],
        "Euclidean": _as_genres(euclidean, items.genres, training)[test],
    }


def _as_genres(clusters: Indices, genres: Indices, training: Indices) -> Indices:
    overlap = confusion_matrix(clusters[training], genres[training])
    return np.asarray(linear_sum_assignment(overlap, maximize=True)[1][clusters])
