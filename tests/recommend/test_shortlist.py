"""A catalogue that counts as large, set against an exact search of the same synthetic tracks."""

import numpy as np
import pytest

from tests.recommend.material import added, analysis, apply, mixed_analyses, names, nearest, opened
from tonearm.v1.recommend_pb2 import Filter, Seed
from tonearm.v1.relay_pb2 import Fact

FACTS = [
    Fact(track_id=f"m{n}", revision=1, analysis=one)
    for n, one in enumerate(mixed_analyses(3000, 0))
]


@pytest.fixture(scope="module")
def exact():
    with opened(FACTS) as catalogue:
        assert not catalogue.finder.rebuilding()
        yield catalogue


@pytest.fixture(scope="module")
def large():
    with opened(FACTS, exact_count=100) as catalogue:
        catalogue.finder.adopt(catalogue.finder.rebuilding()())
        yield catalogue


@pytest.mark.parametrize(
    ("more_seeds", "search"),
    [
        ([], {}),
        ([], {"count": 300}),
        ([], {"filter": Filter(genres=["classical"])}),
        ([], {"avoid": [Seed(track_id="m2999")]}),
        (["m2998", "m2997"], {}),
    ],
    ids=["plain", "long", "filtered", "avoiding", "several seeds"],
)
def test_the_shortlist_finds_what_a_scan_does_with_the_same_scores(
    exact, large, more_seeds, search
):
    shares = []
    for number in range(20):
        wanted, found = (
            nearest(one, f"m{number}", *more_seeds, **search) for one in (exact, large)
        )
        assert len(found) == len(wanted)
        shares.append(len(set(found) & set(wanted)) / len(wanted))
    assert np.mean(shares) >= 0.97


def test_the_count_is_filled_when_all_the_nearest_have_been_removed(exact):
    gone = names(nearest(exact, "m1", count=400, allow_copies=True))
    with opened(FACTS, exact_count=100) as catalogue:
        catalogue.finder.adopt(catalogue.finder.rebuilding()())
        apply(catalogue, [Fact(track_id=one, revision=2, removal=True) for one in gone])
        wanted = nearest(exact, "m1", filter=Filter(exclude_ids=gone))
        assert len(set(nearest(catalogue, "m1")) & set(wanted)) >= 9


def test_a_narrow_filter_is_searched_exactly(exact, large):
    narrow = Filter(exclude_ids=[f"m{n}" for n in range(3000) if n % 100])
    assert nearest(large, "m1", filter=narrow) == nearest(exact, "m1", filter=narrow)


def test_changes_during_a_rebuild_and_before_a_restart_are_all_seen(tmp_path):
    def found(song):
        return nearest(catalogue, analysis(song), count=1, allow_copies=True)[0][0]

    with opened([*FACTS[:1000], *added([1])], tmp_path, exact_count=100) as catalogue:
        build = catalogue.finder.rebuilding()
        apply(catalogue, [Fact(track_id="t1", revision=2, removal=True)])
        shortlist = build()
        apply(catalogue, [*added([2]), Fact(track_id="m5", revision=2, analysis=analysis(3))])
        catalogue.finder.adopt(shortlist)
        apply(catalogue, added([4]))
        assert [found(song) for song in (2, 3, 4)] == ["t2", "m5", "t4"]
    with opened([], tmp_path, exact_count=100) as catalogue:
        assert catalogue.finder.shortlist
        assert [found(song) for song in (2, 3, 4)] == ["t2", "m5", "t4"]
        assert "t1" not in names(nearest(catalogue, analysis(1), allow_copies=True))
        assert not catalogue.finder.rebuilding()
        apply(catalogue, FACTS[1000:1300])
        assert catalogue.finder.rebuilding()


def test_a_scan_that_prunes_by_the_seeds_loses_nothing_to_tracks_avoided(exact):
    avoid = [Seed(track_id=name) for name in names(nearest(exact, "m1", count=40))[::8]]
    few, every = (nearest(exact, "m1", avoid=avoid, count=n, allow_copies=True) for n in (10, 1000))
    assert few == every[:10]
