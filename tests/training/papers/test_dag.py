import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from tonearm_server.training.papers.dag import dag_predict, survivors

pytestmark = pytest.mark.training

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 10))
def test_the_survivor_is_that_of_striking_losers_off_a_list(seed, class_count):
    margins = np.random.default_rng(seed).normal(size=(20, class_count, class_count))
    for duels, survivor in zip(margins, survivors(margins), strict=True):
        left = list(range(class_count))
        while len(left) > 1:
            left.pop(-1 if duels[left[0], left[-1]] > 0 else 0)
        assert left == [survivor]


@given(seeds, st.integers(2, 10))
def test_a_class_that_wins_all_its_duels_survives(seed, class_count):
    random = np.random.default_rng(seed)
    margins = random.normal(size=(1, class_count, class_count))
    champion = random.integers(class_count)
    margins[0, champion, :], margins[0, :, champion] = 1, -1
    assert survivors(margins) == [champion]


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_it_agrees_with_the_vote_where_classes_lie_apart(class_count):
    classes = np.repeat(np.arange(class_count), 10)
    points = 8 * np.eye(class_count)[classes]
    points += np.random.default_rng(0).normal(size=points.shape)
    svm = SVC(decision_function_shape="ovo").fit(points, 10 * classes)
    assert list(dag_predict(svm, points)) == list(svm.predict(points)) == list(10 * classes)
