import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.recommend.material import added, analysis, apply, names, nearest, opened
from tonearm.v1.recommend_pb2 import Filter, ListTracksRequest
from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import CatalogueModel
from tonearm_server.recommend.feed import Cursor
from tonearm_server.recommend.ranking import Ranker
from tonearm_server.relay.records import fact_key, subject_of

START = Cursor(-1, "")


@st.composite
def histories(draw):
    """Changes in the order of their revisions, and a delivery of them: shuffled, with repeats."""
    facts = []
    for revision in range(draw(st.integers(1, 14))):
        subjects = [
            {"removal": True},
            *[{"analysis": analysis(revision)}] * 2,
            {"artist": f"artist {revision % 2}"},
            {"cleared": "artist"},
            {"label": {"key": "Mood" if revision % 2 else "mood", "value": "dark"}},
            {"label": {"key": "mood", "value": ""}},
        ]
        subject = subjects[draw(st.integers(0, len(subjects) - 1))]
        facts.append(Fact(track_id=draw(st.sampled_from("ab")), revision=revision, **subject))
    repeats = draw(st.lists(st.sampled_from(facts), max_size=4))
    return facts, draw(st.permutations(facts + repeats))


def outcome(in_order):
    tracks = {}
    for fact in in_order:
        version, artist, mood = tracks.pop(fact.track_id, ("", "", ""))
        if not fact.removal:
            tracks[fact.track_id] = (
                fact.analysis.version or version,
                "" if fact.cleared else fact.artist or artist,
                fact.label.value if fact.label.key else mood,
            )
    return {track_id: state for track_id, state in tracks.items() if state[0]}


def contents(catalogue, **wanted):
    return {
        one.track_id: (
            one.analysis.version,
            one.metadata.artist,
            "".join(one.metadata.labels.values()),
        )
        for one in map(
            catalogue.facts.track, catalogue.listing(ListTracksRequest(filter=Filter(**wanted)))
        )
    }


@given(histories())
def test_any_delivery_and_its_compacted_log_end_as_the_changes_in_order_would(history):
    in_order, delivered = history
    expected = outcome(in_order)
    with opened() as catalogue:
        for start in range(0, len(delivered), 3):
            apply(catalogue, delivered[start : start + 3])
        assert contents(catalogue) == expected
        assert set(names(nearest(catalogue, analysis(99)))) == set(expected)
        dark = {one for one in expected if expected[one][2]}
        assert set(contents(catalogue, labels={"MOOD": "Dark"})) == dark
        first = {one for one in expected if expected[one][1] == "artist 1"}
        assert set(contents(catalogue, artists=["Artist 1"])) == first
        tombstones = set(catalogue.facts.superseded_keys(1000))
    keys = [fact_key(fact.track_id, subject_of(fact), fact.revision) for fact in delivered]
    compacted = [fact for fact, key in zip(delivered, keys, strict=True) if key not in tombstones]
    assert len(set(keys) - tombstones) <= 2 * 4  # two tracks, four subjects
    with opened(compacted) as new_replica, opened(delivered[:3] + compacted) as long_absent:
        assert contents(new_replica) == contents(long_absent) == expected


@given(histories(), st.data())
def test_a_mirror_that_reads_the_feed_in_fits_and_starts_ends_equal(history, data):
    relabellings = [
        Fact(revision=100 + n, model=CatalogueModel(name=name))
        for n, name in enumerate(["knn", "svm"])
    ]
    mirror, cursor = {}, START

    def read(limit):
        nonlocal cursor
        for cursor in list(catalogue.feed.after(cursor))[:limit]:  # noqa: B020
            mirror[cursor.track_id] = catalogue.track(cursor.track_id)

    with opened() as catalogue:
        for fact in data.draw(st.permutations(history[1] + relabellings)):
            apply(catalogue, [fact])
            read(data.draw(st.integers(0, 2)))
        read(None)
        assert not list(catalogue.feed.after(cursor))
        present = {one: catalogue.track(one) for one in contents(catalogue)}
        assert {one: track for one, track in mirror.items() if track} == present


def test_a_broad_filter_stays_right_as_tracks_change_and_the_index_grows(tmp_path):
    def dark(prefix, revision):
        for number in range(1100):
            track = {"track_id": f"{prefix}{number}", "revision": revision}
            yield from (
                Fact(**track, label={"key": "mood", "value": "dark"}),
                Fact(**track, analysis=one),
            )

    def dark_count():
        return catalogue.passing(Filter(labels={"mood": "dark"})).sum()

    one = analysis(1)
    with opened([*dark("a", 1), *added([2, 3])], tmp_path) as catalogue:
        assert dark_count() == 1100
        apply(catalogue, dark("b", 1))
        assert dark_count() == 2200
        size = (tmp_path / "index.f32").stat().st_size
        apply(catalogue, [Fact(track_id=f"a{n}", revision=2, removal=True) for n in range(1100)])
        apply(catalogue, [Fact(track_id=f"c{n}", revision=3, analysis=one) for n in range(1100)])
        assert dark_count() == 1100
        assert (tmp_path / "index.f32").stat().st_size == size  # the freed rows were reused


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(file.read_bytes()[:10_001]),
        lambda file: file.write_bytes(np.random.default_rng(0).bytes(file.stat().st_size)),
        lambda file: file.write_bytes(file.read_bytes()[:69] + bytes(8) + file.read_bytes()[77:]),
    ],
    ids=["deleted", "cut short", "overwritten", "a few bytes"],
)
@pytest.mark.parametrize("name", ["index.f32", "shortlist.npz"])
def test_a_damaged_index_file_changes_no_answer(tmp_path, damage, name):
    with opened(added(range(60)), tmp_path, exact_count=10) as catalogue:
        before = nearest(catalogue, "t3")
        catalogue.finder.rebuilding()()
    damage(tmp_path / name)
    with opened([], tmp_path, exact_count=10) as catalogue:
        assert nearest(catalogue, "t3") == before
        assert bool(catalogue.finder.rebuilding()) == (name == "shortlist.npz")


def test_a_batch_that_is_rolled_back_leaves_no_trace_in_the_index(monkeypatch):
    def refuse(*arguments):
        raise OSError

    facts = [Fact(track_id="t2", revision=2, removal=True), *added([50])]
    facts.append(Fact(track_id="t1", revision=2, analysis=analysis(51)))
    with opened(added(range(5))) as catalogue:
        before = nearest(catalogue, "t0")
        with monkeypatch.context() as patch, pytest.raises(OSError), catalogue.database.connection:  # noqa: PT011, PT012
            patch.setattr(catalogue.slots, "put", refuse)  # after the rows were written
            apply(catalogue, facts)
        assert nearest(catalogue, "t0") == before


def test_after_a_new_encoder_tracks_are_stale_and_still_found_by_timbre(tmp_path):
    copy = Fact(track_id="copy", revision=1, analysis=analysis(3))
    with opened([*added(range(20)), copy], tmp_path):
        pass
    newer = Ranker()
    newer.encoder_version = newer.version = "newer"
    with opened([], tmp_path, newer, exact_count=10) as catalogue:
        catalogue.finder.adopt(catalogue.finder.rebuilding()())
        assert [catalogue.track(one).stale for one in contents(catalogue)] == [True] * 21
        assert nearest(catalogue, "t3", allow_copies=True)[0][0] == "copy"
        fresh = analysis(5, encoder_id="newer")
        assert names(nearest(catalogue, fresh, count=1, allow_copies=True)) == ["t5"]


def test_a_catalogue_of_an_older_format_starts_again_from_the_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as older:
        older.executescript("CREATE TABLE slots (slot); PRAGMA user_version = 1")
    with opened(added([1]), tmp_path) as catalogue:
        assert list(contents(catalogue)) == ["t1"]
