import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from tonearm_server.cli import recommender_precision as recommending
from tonearm_server.cli.labelled_analyses import LabelledAnalysis
from tonearm_server.cli.scoring import Answer, calibration_error, score


def answer(label, genre, confidence=0.9, verdict="genre", path="a"):
    return Answer(path, "", label, genre, verdict if genre else "not_music", confidence)


class LineRanker:
    """An analysis is a point on a line."""

    def rows(self, analyses):
        return np.array(analyses, float)[:, None]

    def blend(self, rows, query):
        return np.abs(rows - query)[:, 0]


def precision_of(tracks):
    recordings = [LabelledAnalysis("", *track) for track in tracks]
    return recommending.recommender_precision(recordings, LineRanker())


def test_the_figures_for_each_genre_are_scikit_learns():
    labels, genres = np.random.default_rng(0).choice(list("abcd"), (2, 300)).tolist()
    scores = score(list(map(answer, labels, genres)))
    precision, recall, _, counts = precision_recall_fscore_support(labels, genres)
    np.testing.assert_allclose(
        [(one.precision, one.recall, one.track_count) for one in scores.genres],
        np.c_[precision, recall, counts],
    )
    assert scores.confusion.counts == confusion_matrix(labels, genres).tolist()
    assert scores.mean_recall == pytest.approx(recall.mean())


def test_the_interval_is_wilsons():
    scores = score([answer("a", "a")] * 80 + [answer("a", "b")] * 20)
    assert (scores.accuracy, *scores.interval) == pytest.approx((0.8, 0.7112, 0.8666), abs=1e-4)


def test_unsure_counts_by_its_best_guess_and_not_music_as_wrong():
    scores = score(
        [
            answer("pop", "pop", 0.4, "unsure"),
            answer("pop", None, 0.99, path="speech"),
            answer("pop", "jazz", 0.95, "unsure", path="foreign"),
            answer("pop", "jazz", 0.8, path="sure"),
            answer("pop", "jazz", 0.9, path="surest"),
        ]
    )
    assert scores.accuracy == 0.2
    assert [(one.track_count, one.accuracy) for one in scores.verdicts.values()] == [
        (2, 0),
        (2, 0.5),
        (1, 0),
    ]
    assert (scores.confusion.answers, scores.confusion.counts) == (
        ["pop", "jazz", None],
        [[1, 3, 1]],
    )
    assert [one.path for one in scores.mistakes] == ["surest", "sure", "foreign", "speech"]
    assert [(one.precision, one.recall) for one in scores.genres] == [(1, 0.2), (0, None)]
    assert sum(one.track_count for one in scores.calibration.bins) == 4
    assert score([answer("pop", None)]).calibration is None


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    assert calibration_error([0.75] * 4, [1, 1, 1, 0]) == 0
    assert calibration_error([1, 0.9, 0.95, 0.2], [1, 0, 0, 1]) == pytest.approx((1.85 + 0.8) / 4)


def test_a_seeds_own_artist_earns_no_precision():
    def albums(named):
        return [
            (str(album % 2), f"Artist {album}" if named else "", album + track / 100)
            for album in range(4)
            for track in range(11)
        ]

    assert precision_of(albums(named=False)).precision == 1
    found = precision_of(albums(named=True))
    assert (found.precision, found.chance) == (0, pytest.approx(1 / 3))
    assert precision_of([("a", "Solo", 0), ("b", "SOLO", 1)]) is None
    assert precision_of([("a", "", 0), ("a", "", 1)]).neighbour_count == 1


def test_precision_takes_memory_in_step_with_the_tracks(monkeypatch):
    monkeypatch.setattr(recommending, "MAX_SEEDS", 50)
    tracks = [(str(number // 5000), "", number) for number in range(10_000)]
    tracemalloc.start()
    found = precision_of(tracks)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.seed_count, found.precision > 0.95, peak_bytes < 10e6) == (50, True, True)
