"""One-against-one SVMs decided by a directed acyclic graph, where scikit-learn takes a vote."""

import numpy as np
from sklearn.svm import SVC

from tonearm_server.gaussian.gaussians import Array
from tonearm_server.training.papers.splits import Indices


def dag_predict(svm: SVC, samples: Array) -> Indices:
    """`svm` was fitted with `decision_function_shape="ovo"`."""
    count = len(svm.classes_)
    pairs = svm.decision_function(samples).reshape(len(samples), -1)
    margins = np.zeros((len(samples), count, count))
    # With two classes alone, scikit-learn's sign favours the second.
    margins[:, *np.triu_indices(count, 1)] = -pairs if count == 2 else pairs
    return np.asarray(svm.classes_[survivors(margins)])


def survivors(margins: Array) -> Indices:
    """The first class left meets the last, and the loser leaves, until one remains.

    `margins[n, i, j]`, for i < j, is positive where item n's duel goes to class i.
    """
    items = np.arange(len(margins))
    first, last = np.zeros_like(items), np.full_like(items, margins.shape[-1] - 1)
    for _ in range(margins.shape[-1] - 1):
        first_wins = margins[items, first, last] > 0
        first, last = first + ~first_wins, last - first_wins
    return first
