import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.pictures.synthetic_tracks import mixtures
from tonearm_server.gaussian.stored import from_message
from tonearm_server.models.analyser import Analyser
from tonearm_server.pictures import layouts
from tonearm_server.recommend.neighbours import neighbour_table
from tonearm_server.recommend.ranking import Ranker


@pytest.fixture(scope="module")
def parents(pieces):
    analyser = Analyser()
    return [analyser.analyse(file) for file in sorted(pieces.glob("*-1.wav"))]


def laid_out(analyses):
    ranker = Ranker()
    rows = ranker.rows(analyses)
    neighbours, _ = neighbour_table(ranker, rows, 10)
    start = np.random.default_rng(0).normal(size=(len(rows), 2))
    return layouts.neighbour_layout(ranker, rows, neighbours, start)


def test_the_components_are_those_of_a_plain_svd(parents):
    packed = np.array([from_message(one.timbre).pack() for _, one in mixtures(parents, 50)])
    left, lengths, _ = np.linalg.svd(packed - packed.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(
        np.abs(layouts.principal_components(packed)),
        np.abs(left * lengths)[:, :2],
        atol=lengths[0] / 1e4,
    )
    assert not layouts.principal_components(packed[[0, 0, 0]]).any()


@pytest.mark.parametrize("sample_size", [300, 60])
def test_tracks_lie_beside_their_kind_whether_or_not_they_are_in_the_sample(
    parents, monkeypatch, sample_size
):
    monkeypatch.setattr(layouts, "MAX_SAMPLE", sample_size)
    kinds, analyses = zip(*mixtures(parents, 300), strict=True)
    points = laid_out(analyses)
    distances, nearest = KDTree(points).query(points, [2, 3, 4, 5, 6])
    assert (np.array(kinds)[nearest] == np.array(kinds)[:, None]).mean() > 0.9
    assert distances.min() > 0


def test_albums_that_the_sample_misses_are_placed_too(parents, monkeypatch):
    monkeypatch.setattr(layouts, "MAX_SAMPLE", 12)
    points = laid_out([one for _, one in mixtures(parents, 20) for _ in range(12)])
    albums = points.reshape(20, 12, 2)
    assert np.median(albums.std(axis=1)) < points.std() / 2


@pytest.mark.parametrize("count", [2, 4, 5, 6, 30])
def test_copies_of_one_track_can_be_laid_out(parents, count):
    points = laid_out(parents[:1] * count)
    assert (points.shape, np.isfinite(points).all()) == ((count, 2), True)
