"""Paper A: genres and recommendations by KL divergence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from tonearm_server.faults import SetupError
from tonearm_server.gaussian.gaussians import Gaussians
from tonearm_server.training.papers import published, score_plots, scores, song_plots
from tonearm_server.training.papers import song_classifiers as classifiers
from tonearm_server.training.papers.cache import Arrays
from tonearm_server.training.papers.clustering import clustering_table
from tonearm_server.training.papers.findings import Row, Table, Trials
from tonearm_server.training.papers.song_classifiers import Contest, Shape
from tonearm_server.training.papers.song_gaussians import (
    MFCC_15,
    MFCC_15_AND_SPECTRAL,
    MFCC_20,
    RECIPE,
    kl_between,
    one_way_kl,
    song_gaussian,
    stacked,
)
from tonearm_server.training.papers.splits import Items, Protocol
from tonearm_server.training.papers.study import Study

_SEED_COUNT = 20
_VARIANTS = {"": MFCC_15, ", 20 MFCCs": MFCC_20, ", extra features": MFCC_15_AND_SPECTRAL}
_ACTIVATIONS = ("relu", "logistic")
_COMPONENT_COUNTS = (5, 10, 20, 52, 100)
_LAYER_SIZES = ((16,), (135,), (16, 16), (135, 124), (256, 256))
_RECOMMENDER = "Recommender: same genre in the 10 nearest"


def paper_a_tables(study: Study, out: Path | None) -> Iterator[Table]:
    if missing := set(published.A_GENRES) - {song.genre for song in study.songs}:
        raise SetupError(
            f"Paper A needs clips of {', '.join(sorted(missing))}. Add them, or give --only b."
        )
    gaussians = {song: song_gaussian(song.path, study.cache) for song in study.each_song("MFCCs")}
    four = replace(study, songs=[one for one in study.songs if one.genre in published.A_GENRES])
    of_four = [gaussians[song] for song in four.songs]
    shapes = _sweep(quick=study.quick)
    experiment = _Experiment(four, of_four, shapes)
    accuracy, sweep = experiment.accuracy_table(), experiment.sweep_table()
    yield accuracy
    yield experiment.genre_table()
    yield sweep
    yield (clusters := clustering_table(four, of_four, study.seeds(_SEED_COUNT)))
    if len(four.songs) < len(study.songs):
        yield _Experiment(study, list(gaussians.values()), []).all_genres_table()
    if out:
        score_plots.plot_scores(accuracy, out)
        score_plots.plot_confusions(accuracy, accuracy.rows_named(*published.A_RECALL), out)
        score_plots.plot_confusions(clusters, clusters.rows[:1], out)
        score_plots.plot_scores(sweep, out)
        song_plots.plot_components(four.songs, stacked(of_four, MFCC_15), out)
        song_plots.plot_examples(four.songs, out)


def _sweep(*, quick: bool) -> list[Shape]:
    """One setting varies at a time. The paper's shape comes first, so that it wins a tie."""
    if quick:
        return [Shape(), Shape(5, (16,), "logistic")]
    shapes = [Shape()]
    for activation in _ACTIVATIONS:
        shapes += [Shape(count, activation=activation) for count in _COMPONENT_COUNTS]
        shapes += [Shape(layer_sizes=sizes, activation=activation) for sizes in _LAYER_SIZES]
    return list(dict.fromkeys(shapes))


class _Experiment:
    """The three classifiers on some songs. With shapes to sweep, all their variants too."""

    def __init__(self, study: Study, gaussians: list[Gaussians], shapes: Sequence[Shape]) -> None:
        self._study = study
        self._items = Items.of(study.songs)
        self._shapes = shapes
        variants = _VARIANTS if shapes else {"": MFCC_15}
        self._songs = {name: stacked(gaussians, used) for name, used in variants.items()}

    def accuracy_table(self) -> Table:
        figures = published.A_ACCURACY | {_RECOMMENDER: published.A_JUDGED_SIMILAR}
        figures["kNN, k = 8"] = figures["kNN, k = 8, KL one way"] = figures["kNN"]
        rows = [
            Row.of(method, self._items, self._trials, method, published_percent=figures.get(method))
            for method in sorted(self._trials[Protocol.SONGS][0], key=str.casefold)
            if method.startswith((*published.A_RECALL, _RECOMMENDER))
        ]
        notes = ["The paper's recommendations were judged by ear."]
        for protocol, trials in self._trials.items():
            counts = sorted(int(trial["chosen k"]) for trial in trials)
            notes.append(
                f"With {protocol.value}, cross-validation chose k from {counts[0]} to "
                f"{counts[-1]}, with a median of {np.median(counts):g}."
            )
        return Table("a-accuracy", "Paper A: accuracy on four genres", rows, notes)

    def genre_table(self) -> Table:
        measures = {
            "accuracy against the rest": (scores.one_against_rest, published.A_ONE_AGAINST_REST),
            "recall": (scores.recall, published.A_RECALL),
        }
        rows = [
            Row.of(
                f"{method}, {genre}: {measure}",
                self._items,
                self._trials,
                method,
                statistic=partial(statistic, self._items.genre_names.index(genre)),
                published_percent=figure,
            )
            for measure, (statistic, by_method) in measures.items()
            for method, figures in by_method.items()
            for genre, figure in zip(published.A_GENRES, figures, strict=True)
        ]
        return Table("a-genres", "Paper A: each genre", rows)

    def sweep_table(self) -> Table:
        order = sorted(
            self._shapes, key=lambda one: (one.activation, one.layer_sizes, one.component_count)
        )
        rows = [
            Row.of(str(shape), self._items, self._trials, str(shape), tested="validated")
            for shape in order
        ]
        return Table("a-sweeps", "Paper A: the network's accuracy on the validation songs", rows)

    def all_genres_table(self) -> Table:
        methods = (*published.A_RECALL, _RECOMMENDER)
        rows = [Row.of(method, self._items, self._trials, method) for method in methods]
        title = f"Paper A: accuracy on all {len(self._items.genre_names)} genres"
        return Table("a-all-genres", title, rows)

    @cached_property
    def _trials(self) -> Trials:
        grids = [classifiers.HELD_OUT_SHARES, classifiers.NEIGHBOUR_COUNTS, classifiers.PENALTIES]
        return self._study.trials(
            "paper A",
            [RECIPE, grids, list(map(str, self._shapes))],
            self._study.protocols(Protocol.SONGS),
            self._study.seeds(_SEED_COUNT),
            self._trial,
        )

    def _trial(self, protocol: Protocol, seed: int) -> Arrays:
        contest = Contest(self._items, protocol, seed)
        found: Arrays = {"tested": contest.test, "validated": contest.valid}
        for variant, songs in self._songs.items():
            distances, vectors = kl_between(songs, songs), songs.pack().astype(np.float64)
            neighbour_count = contest.choose_neighbour_count(distances)
            found[f"kNN{variant}"] = contest.knn(distances, neighbour_count)
            found[f"SVM{variant}"] = contest.svm(distances)
            found[f"Network{variant}"] = contest.network(vectors, Shape()).test
            if variant:
                continue
            found["chosen k"] = np.array(neighbour_count)
            found[_RECOMMENDER] = contest.recommended_genres(distances)
            if self._shapes:
                papers_k = classifiers.PAPER_NEIGHBOUR_COUNT
                euclidean = cdist(vectors, vectors, "sqeuclidean")
                swept = {str(shape): contest.network(vectors, shape) for shape in self._shapes}
                found |= {shape: answers.valid for shape, answers in swept.items()}
                found |= {
                    "kNN, k = 8": contest.knn(distances, papers_k),
                    "kNN, k = 8, KL one way": contest.knn(one_way_kl(songs), papers_k),
                    "kNN, Euclidean": contest.knn(euclidean),
                    "SVM, Euclidean": contest.svm(euclidean),
                    "Network, best of the sweep": contest.best(list(swept.values())),
                    "Network, fed with KL": contest.kl_network(distances),
                }
        return found
