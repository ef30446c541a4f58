"""Paper A's classifiers and recommender, on one 70/15/15 split."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.models.heads import kl_kernel
from tonearm_server.training.papers.dag import dag_predict
from tonearm_server.training.papers.splits import Indices, Items, Protocol, split

HELD_OUT_SHARES = (0.15, 0.15)
PAPER_NEIGHBOUR_COUNT = 8
NEIGHBOUR_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
PENALTIES = (1, 3, 10, 30, 100)
RECOMMENDATION_COUNT = 10

_FOLD_COUNT = 5


@dataclass(frozen=True)
class Shape:
    """A network's settings. The defaults are the paper's."""

    component_count: int = 52
    layer_sizes: tuple[int, ...] = (135, 124)
    activation: str = "relu"

    def __str__(self) -> str:
        layers = "-".join(map(str, self.layer_sizes))
        return f"{self.component_count} components, {layers} units, {self.activation}"


@dataclass(frozen=True)
class Answers:
    valid: Indices
    test: Indices


class Contest:
    """Methods take features or distances of all the songs, and learn from the training songs."""

    def __init__(self, items: Items, protocol: Protocol, seed: int) -> None:
        self.training, self.valid, self.test = split(items, protocol, HELD_OUT_SHARES, seed)
        self._genres = items.genres
        self._taught = items.genres[self.training]
        self._groups = items.groups(protocol)[self.training]
        self._seed = seed

    def choose_neighbour_count(self, distances: Array) -> int:
        """Cross-validate among the training songs, keeping together what the protocol does."""
        within = distances[np.ix_(self.training, self.training)]
        fold_count = min(_FOLD_COUNT, len(set(self._groups)))
        folds = list(GroupKFold(fold_count).split(within, groups=self._groups))
        limit = min(len(taught) for taught, _ in folds)
        search = GridSearchCV(
            KNeighborsClassifier(metric="precomputed"),
            {"n_neighbors": [count for count in NEIGHBOUR_COUNTS if count <= limit]},
            cv=folds,
            refit=False,
        )
        return int(search.fit(within, self._taught).best_params_["n_neighbors"])

    def knn(self, distances: Array, neighbour_count: int | None = None) -> Indices:
        count = min(neighbour_count or self.choose_neighbour_count(distances), len(self.training))
        known = distances[:, self.training]
        model = KNeighborsClassifier(count, metric="precomputed")
        return np.asarray(model.fit(known[self.training], self._taught).predict(known[self.test]))

    def recommended_genres(self, distances: Array) -> Indices:
        """Return shape (test songs, RECOMMENDATION_COUNT)."""
        nearest = distances[np.ix_(self.test, self.training)].argsort(axis=1)
        return self._taught[nearest[:, :RECOMMENDATION_COUNT]]

    def svm(self, distances: Array) -> Indices:
        """The kernel is that of the shipped `svm` model. The validation songs choose C."""
        known = distances[:, self.training]
        kernel = kl_kernel(known, float(np.median(known[self.training])))

        def answers(penalty: float) -> Answers:
            model = SVC(kernel="precomputed", C=penalty, decision_function_shape="ovo")
            named = dag_predict(model.fit(kernel[self.training], self._taught), kernel)
            return Answers(named[self.valid], named[self.test])

        return self.best(list(map(answers, PENALTIES)))

    def network(self, features: Array, shape: Shape) -> Answers:
        model = make_pipeline(
            StandardScaler(),
            PCA(min(shape.component_count, *features[self.training].shape), svd_solver="full"),
            MLPClassifier(
                shape.layer_sizes, shape.activation, solver="lbfgs", random_state=self._seed
            ),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            named = model.fit(features[self.training], self._taught).predict(features)
        return Answers(named[self.valid], named[self.test])

    def kl_network(self, distances: Array) -> Indices:
        """The paper's network, fed with a song's log divergence from each training song."""
        return self.network(np.log1p(distances[:, self.training]), Shape()).test

    def best(self, candidates: list[Answers]) -> Indices:
        """The test answers of the first candidate that does best on the validation songs."""
        return max(candidates, key=lambda one: (one.valid == self._genres[self.valid]).sum()).test
