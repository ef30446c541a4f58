import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.gaussian.naive import symmetrised_kl
from tests.recommend.material import RANKER, added, analysis, mixed_analyses, names, nearest, opened
from tonearm.v1.recommend_pb2 import RANKING_TIMBRE
from tonearm.v1.relay_pb2 import Fact
from tonearm_server.audio.synthetic import STYLES, compose, write_wav
from tonearm_server.gaussian.stored import from_message
from tonearm_server.models.analyser import Analyser
from tonearm_server.recommend.neighbours import neighbour_table
from tonearm_server.recommend.ranking import similarity

songs = st.integers(0, 399)
REFERENCE = RANKER.rows([analysis(song) for song in range(400)])


@given(st.lists(songs, min_size=1, max_size=30, unique=True), st.integers(1, 12))
def test_the_timbre_search_equals_a_naive_one(numbers, count):
    timbres = {f"t{song}": from_message(analysis(song).timbre) for song in numbers}
    seed = timbres.pop(f"t{numbers[0]}")
    naive = sorted((symmetrised_kl(seed, timbre), name) for name, timbre in timbres.items())[:count]
    with opened(added(numbers)) as catalogue:
        search = {"count": count, "ranking": RANKING_TIMBRE, "allow_copies": True}
        found = nearest(catalogue, f"t{numbers[0]}", **search)
    assert names(found) == [name for _, name in naive]
    assert [distance for _, distance in found] == pytest.approx([d for d, _ in naive], abs=1e-2)


@given(st.lists(songs, min_size=3, max_size=30, unique=True))
def test_a_score_depends_neither_on_the_other_tracks_nor_on_their_order(numbers):
    first, second = (f"t{song}" for song in numbers[:2])
    with opened(added(numbers[:2])) as pair, opened(added(reversed(numbers))) as everything:
        ((_, distance),) = nearest(pair, first, allow_copies=True)
        assert (second, distance) in nearest(everything, first, count=100, allow_copies=True)
        assert (first, distance) in nearest(everything, second, count=100, allow_copies=True)


def test_a_row_is_the_same_to_the_last_bit_in_any_batch():
    analyses = mixed_analyses(300, 0)
    assert (RANKER.rows(analyses) == [RANKER.rows([one])[0] for one in analyses]).all()


def test_copies_tie_and_go_by_id():
    copies = [Fact(track_id=f"copy{n:02}", revision=1, analysis=analysis(7)) for n in range(60)]
    with opened([*added(range(7, 20)), *reversed(copies)]) as catalogue:
        found = nearest(catalogue, "t7", count=3, allow_copies=True)
    assert names(found) == ["copy00", "copy01", "copy02"]


def test_unrelated_music_lies_near_a_half_and_a_track_itself_near_one():
    similarities = similarity(RANKER.blend(REFERENCE[:, None], REFERENCE))
    assert similarities.mean() == pytest.approx(0.5, abs=0.02)
    assert similarities.diagonal().min() > 0.96
    assert (similarities.argmax(axis=1) == np.arange(400)).all()


def test_silence_a_pure_tone_and_a_short_clip_are_no_hubs(tmp_path):
    tune = compose(STYLES["keys"], seed=1, seconds=4)
    oddities = [
        np.concatenate([tune, np.zeros(16_000 * 20, np.float32), tune]),
        0.5 * np.sin(np.arange(16_000 * 10) * 2 * np.pi * 440 / 16_000),
        0.5 * np.sin(np.arange(16_000 * 10) * 2 * np.pi * 1000 / 16_000),
        tune[:17_000],
    ]
    analyser, analyses = Analyser(), []
    for samples in oddities:
        write_wav(tmp_path / "odd.wav", samples)
        analyses.append(analyser.analyse(tmp_path / "odd.wav"))
    rows = np.concatenate([REFERENCE, RANKER.rows(analyses)])
    assert np.isfinite(RANKER.blend(rows[:, None], rows[400:])).all()
    neighbours, _ = neighbour_table(RANKER, rows, 10)
    assert np.bincount(neighbours[:400].ravel(), minlength=len(rows))[400:].max() <= 20


@pytest.mark.parametrize("size", [0, 1, 3, 400])
def test_the_table_of_neighbours_equals_a_scan(size):
    rows = REFERENCE[:size]
    scores = RANKER.blend(rows[:, None], rows) + 100 * np.eye(size)
    neighbours, _ = neighbour_table(RANKER, rows, 5)
    assert (neighbours == scores.argsort(axis=1)[:, : max(0, min(5, size - 1))]).all()
