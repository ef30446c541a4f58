"""Paper B's nine classifiers on the 57 features, raw and normalised."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.training.papers import published, score_plots
from tonearm_server.training.papers.cache import Arrays
from tonearm_server.training.papers.findings import Row, Table
from tonearm_server.training.papers.splits import Items, Protocol, split
from tonearm_server.training.papers.study import Study
from tonearm_server.training.papers.tabular_features import SEGMENT_SAMPLES, song_features

_SEED_COUNT = 5
_TEST_SHARE = 0.3
_NEIGHBOUR_COUNT = 19


def tabular_tables(study: Study, out: Path | None) -> Iterator[Table]:
    by_song = [song_features(song.path, study.cache) for song in study.each_song("57 features")]
    features = np.concatenate(by_song).astype(np.float32)
    items = Items.of(study.songs, list(map(len, by_song)))
    models = _classifiers(quick=study.quick, item_count=len(features))
    for scaling, figures in published.B_ACCURACY.items():
        is_raw = scaling == "raw"
        # Keeping songs whole tells how much of the leak is the song, and how much the artist.
        leaky = [Protocol.PIECES] + [Protocol.SONGS] * (not is_raw or not study.knows_artists)
        rows = []
        for name, figure in zip(published.B_CLASSIFIERS, figures, strict=True):
            settings = [SEGMENT_SAMPLES, _TEST_SHARE, scaling, _settings_of(models[name])]
            run = partial(_trial, models[name], features, items, is_raw)
            seeds = study.seeds(_SEED_COUNT)
            trials = study.trials("tabular", settings, study.protocols(*leaky), seeds, run)
            rows.append(Row.of(name, items, trials, "named", published_percent=figure))
        title = f"Paper B: accuracy on 3 s segments, {scaling} features"
        yield (table := Table(f"b-{scaling}", title, rows))
        if out:
            score_plots.plot_scores(table, out)
            score_plots.plot_confusions(table, table.rows_named("XGBoost", "SVM"), out)


def _classifiers(*, quick: bool, item_count: int) -> dict[str, Any]:
    """docs/papers.md says where these settings come from."""
    tree_count, unit_count = (5, 20) if quick else (100, 500)
    return {
        "Naive Bayes": GaussianNB(),
        "kNN": KNeighborsClassifier(min(_NEIGHBOUR_COUNT, max(1, item_count // 4))),
        "Logistic": LogisticRegression(),
        "XGBoost": xgboost.XGBClassifier(n_estimators=tree_count),
        "Tree": DecisionTreeClassifier(),
        "Forest": RandomForestClassifier(tree_count, max_depth=10),
        "SGD": SGDClassifier(),
        "SVM": SVC(),
        "MLP": MLPClassifier((unit_count, 10), solver="lbfgs"),
    }


def _settings_of(model: Any) -> list[str]:
    return [type(model).__name__, repr(model.get_params()), xgboost.__version__]


def _trial(
    untrained: Any, features: Array, items: Items, is_raw: bool, protocol: Protocol, seed: int
) -> Arrays:
    training, test = split(items, protocol, [_TEST_SHARE], seed)
    if not is_raw:
        features = MinMaxScaler().fit(features[training]).transform(features)
    model = clone(untrained)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    # Failing to converge on raw features is what the paper's first row shows.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(features[training], items.genres[training])
    return {"tested": test, "named": model.predict(features[test])}
