from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonearm_server.faults import SetupError
from tonearm_server.training.papers.songs import Song
from tonearm_server.training.papers.splits import Items, Protocol, split

pytestmark = pytest.mark.training

# Each genre has artists of 1 to 6 songs. One more artist stands in both, spelt in two ways.
SONGS = [
    Song(Path(), genre, f"{genre} {size}")
    for genre in ("jazz", "rock")
    for size in range(1, 7)
    for _ in range(size)
] + [Song(Path(), "jazz", "Both"), Song(Path(), "rock", "BOTH")]
ITEMS = Items.of(SONGS, 10)


@given(st.integers(0, 10_000), st.sampled_from(Protocol))
def test_parts_cover_the_items_hold_every_genre_and_share_no_group(seed, protocol):
    parts = split(ITEMS, protocol, [0.15, 0.15], seed)
    assert sorted(np.concatenate(parts)) == list(range(10 * len(SONGS)))
    for part in parts:
        assert set(ITEMS.genres[part]) == {0, 1}
    for pair in combinations(parts, 2):
        first, second = (set(ITEMS.songs[part]) for part in pair)
        assert first.isdisjoint(second) == (protocol is not Protocol.PIECES)
        if protocol is Protocol.ARTISTS:
            artists = [{SONGS[song].artist.lower() for song in one} for one in (first, second)]
            assert not set.intersection(*artists)


def test_shares_are_kept_and_seeds_give_other_splits():
    assert list(map(len, split(ITEMS, Protocol.PIECES, [0.15, 0.15], 0))) == [308, 66, 66]
    tests = {tuple(split(ITEMS, Protocol.ARTISTS, [0.3], seed)[1]) for seed in range(10)}
    assert len(tests) >= 9


def test_songs_by_unknown_artists_are_not_taken_for_one_artist():
    assert len(set(Items.of([Song(Path(), "jazz")] * 3).artists)) == 3


def test_too_few_artists_are_refused_by_genre():
    items = Items.of([*SONGS, *[Song(Path(), "pop", "Alone")] * 9])
    with pytest.raises(SetupError, match="2 artists in each genre, and pop has 1"):
        split(items, Protocol.ARTISTS, [0.3], 0)
