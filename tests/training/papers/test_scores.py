from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tonearm_server.training.papers import scores
from tonearm_server.training.papers.splits import Items

pytestmark = pytest.mark.training

GENRES = np.arange(120) % 3


def counts_of(answers_by_seed, artists):
    everything = np.arange(len(GENRES))
    trials = [{"tested": everything, "named": named} for named in answers_by_seed]
    return scores.tally(Items(("a", "b", "c"), GENRES, everything, artists), trials, "named")


@given(st.integers(0, 10_000))
def test_every_statistic_equals_scikit_learns(seed):
    random = np.random.default_rng(seed)
    named = np.where(random.random(120) < random.random(), GENRES, random.integers(3, size=120))
    table = counts_of([named], np.arange(120)).sum(axis=1)
    for statistic, expected in [
        (scores.accuracy, metrics.accuracy_score(GENRES, named)),
        (partial(scores.recall, 1), metrics.recall_score(GENRES == 1, named == 1)),
        (partial(scores.one_against_rest, 1), metrics.accuracy_score(GENRES == 1, named == 1)),
        (scores.mutual_information, metrics.normalized_mutual_info_score(GENRES, named)),
        (scores.rand_index, metrics.rand_score(GENRES, named)),
        (scores.adjusted_rand_index, metrics.adjusted_rand_score(GENRES, named)),
    ]:
        assert statistic(table) == pytest.approx(expected)


def test_intervals_do_not_shrink_with_repeated_seeds_and_widen_with_few_artists():
    half_right = np.where(np.arange(120) < 60, GENRES, (GENRES + 1) % 3)

    def width(seed_count, artists):
        low, high = scores.score(
            counts_of([half_right] * seed_count, artists), scores.accuracy
        ).interval
        return high - low

    binomial = 2 * 1.96 * np.sqrt(0.25 / 120)
    assert width(1, np.arange(120)) == pytest.approx(binomial, rel=0.15)
    assert width(20, np.arange(120)) == pytest.approx(binomial, rel=0.15)
    assert width(20, np.arange(120) // 10) > 2.5 * binomial


def test_seeds_that_disagree_widen_the_interval():
    found = scores.score(counts_of([GENRES, (GENRES + 1) % 3], np.arange(120)), scores.accuracy)
    assert (found.value, found.by_seed, found.interval) == (0.5, [1, 0], (0, 1))
    assert found.confusion == [[40, 40, 0], [0, 40, 40], [40, 0, 40]]
    assert str(found) == " 50.0 [0, 100] ±70.7"


def test_no_interval_is_printed_where_every_answer_is_right():
    found = scores.score(counts_of([GENRES], np.arange(120)), scores.accuracy)
    assert str(found) == "100.0 [no interval]"
