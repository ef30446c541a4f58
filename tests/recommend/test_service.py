"""What people ask of a recommender, through the SDK, on the analyses of real songs."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import tonearm
from tests.recommend.material import RANKER, analysis, mixed_analyses
from tests.server_process import ServerProcess, eventually
from tonearm import Edit, InvalidRequestError, NotFoundError
from tonearm.v1.track_pb2 import Analysis, Metadata, PortableTrack
from tonearm_server.recommend.nearest import EXACT_COUNT

SONG_COUNT = 200
GENRES = {f"t{song}": analysis(song).classification.genre for song in range(SONG_COUNT)}
METAL, CLASSICAL = (
    max(range(SONG_COUNT), key=lambda one: analysis(one).classification.genres[name])
    for name in ("metal", "classical")
)


def portable(track_id, song, **metadata):
    return PortableTrack(track_id=track_id, analysis=analysis(song), metadata=Metadata(**metadata))


def ids(tracks):
    return [track.track_id for track in tracks]


@pytest.fixture(autouse=True)
def songs(client):
    """Each genre is by one artist, and every tenth song has a label."""
    tracks = [
        portable(f"t{song}", song, labels={} if song % 10 else {"Territory": "UK"})
        for song in range(SONG_COUNT)
    ]
    for track in tracks:
        track.analysis.file_tags.artist = f"The {GENRES[track.track_id]} band"
    client.import_tracks(tracks)
    yield
    everything = [one.track_id for one in client.versions()]
    client.import_tracks([portable("last", 0)], remove_ids=everything)
    client.remove("last")


def test_filters_fill_the_count_with_the_nearest_that_pass(client):
    everything = client.similar("t1", count=1000, max_per_artist=0)
    for filters, passes in [
        ({"genres": ["Hip-Hop", "JAZZ"]}, lambda one: one.genre in ("hiphop", "jazz")),
        ({"tags": ["Rock", "pop"]}, lambda one: {"rock", "pop"} <= {*list(one.tags)[:5]}),
        ({"artists": "the  ROCK band"}, lambda one: one.artist == "The rock band"),
        ({"labels": {"territory": "uk"}}, lambda one: one.labels == {"Territory": "UK"}),
        ({"exclude_ids": ids(everything[:50])}, lambda one: one not in everything[:50]),
        ({"exclude_artists": "The pop band"}, lambda one: one.genre != "pop"),
    ]:
        passing = [one for one in everything if passes(one)]
        assert client.similar("t1", count=5, max_per_artist=0, **filters) == passing[:5]
        assert len(client.similar("t1", count=5, **filters)) == 5
        assert set(ids(client.tracks(**filters))) - {"t1"} == set(ids(passing))
    assert client.similar("t1", genres="jazz", artists="The pop band") == []
    with pytest.raises(TypeError, match="'genre'"):
        client.similar("t1", genre="jazz")


def test_an_artist_is_capped_and_the_default_cap_gives_way_to_fill_the_count(client):
    def largest(**options):
        matches = client.similar(f"t{CLASSICAL}", **options)
        assert [one.distance for one in matches] == sorted(one.distance for one in matches)
        return len(matches), max(Counter(one.artist for one in matches).values())

    assert largest() == (10, 3)
    assert largest(max_per_artist=0) == (10, 10)
    assert largest(max_per_artist=1, count=50) == (10, 1)
    assert largest(genres="classical") == (10, 10)


def test_several_seeds_give_what_lies_near_them_all_and_avoided_tracks_push_back(client):
    def similarities(*seeds, **options):
        matches = client.similar(list(seeds), count=1000, max_per_artist=0, **options)
        return {one.track_id: one.similarity for one in matches}

    metal, classical = f"t{METAL}", f"t{CLASSICAL}"
    first, second, both = (
        similarities(metal),
        similarities(classical),
        similarities(metal, classical),
    )
    assert not {metal, classical} & set(both)
    for one in both:
        assert min(first[one], second[one]) <= both[one] <= max(first[one], second[one])
    assert similarities(analysis(METAL), classical) == both

    avoided = list(first)[15]
    near_avoided = similarities(avoided)
    for ranking in ("blend", "timbre"):
        plain, steered = (
            list(similarities(metal, avoid=one, ranking=ranking)) for one in ([], avoided)
        )
        assert avoided not in steered
        plain.remove(avoided)
        assert sum(map(near_avoided.get, steered[:10])) < sum(map(near_avoided.get, plain[:10]))


def test_files_serve_as_seeds_and_as_tracks_to_avoid(client, pieces):
    file = pieces / "keys-1.wav"
    as_analysis = client.analyse(file)
    assert client.similar(file) == client.similar(as_analysis)
    assert client.similar(["t1", file.read_bytes()]) == client.similar(["t1", as_analysis])
    assert client.similar("t1", avoid=file) == client.similar("t1", avoid=[as_analysis])


def test_a_match_names_the_tags_that_it_shares(client):
    seed_tags = list(client.track("t1").tags)[:5]
    matches = client.similar("t1")
    assert matches[0].shared_tags
    for match in matches:
        assert list(match.shared_tags) == [tag for tag in list(match.tags)[:5] if tag in seed_tags]
        assert match.similarity == pytest.approx(1 - match.distance)


def test_copies_stay_out_of_lists_and_are_listed_as_duplicates(client):
    before = client.similar("t1", max_per_artist=0)
    assert client.duplicates() == []
    nearest_song = int(before[0].track_id[1:])
    copies = [portable(f"x{n:03}", 1) for n in range(400)] + [portable("y", nearest_song)]
    client.import_tracks(copies)
    assert client.similar("t1", max_per_artist=0) == before
    assert ids(client.similar("t1", count=2, allow_copies=True)) == ["x000", "x001"]
    groups = [["t1", *ids(copies[:400])], [before[0].track_id, "y"]]
    assert list(map(ids, client.duplicates())) == sorted(groups)


def test_the_same_name_makes_a_copy_of_a_near_track_and_not_of_a_far_one(client):
    near = portable("near", 1)
    timbre = np.frombuffer(near.analysis.timbre.covariance, "<f4") * np.float32(1.6)
    near.analysis.timbre.covariance = timbre.tobytes()  # about 2.3 nats away
    client.import_tracks([near])
    assert client.duplicates() == []
    client.edit_many(Edit(one, artist="A", title="Song") for one in ("t1", "t2", "near"))
    assert list(map(ids, client.duplicates())) == [["near", "t1"]]


def test_a_playlist_leads_from_one_track_to_the_other_in_small_steps(client):
    start, end = f"t{CLASSICAL}", f"t{METAL}"
    playlist = client.playlist(start, end, count=12)
    assert len(set(ids(playlist))) == 12
    assert (playlist[0].track_id, playlist[-1].track_id) == (start, end)
    assert max(Counter(one.artist for one in playlist).values()) <= 3
    rows = RANKER.rows([analysis(int(one.track_id[1:])) for one in playlist])
    steps = [RANKER.blend(*pair) for pair in pairwise(rows)]
    assert max(steps) < -0.5 < 0.5 < RANKER.blend(rows[0], rows[-1])
    assert np.argsort(steps).tolist() == np.argsort([one.distance for one in playlist[1:]]).tolist()

    assert ids(client.playlist(start, end, count=2)) == [start, end]
    assert {one.genre for one in client.playlist(start, end, genres="pop")[1:-1]} == {"pop"}
    from_file = client.playlist(analysis(399), end, count=5)
    assert (len(from_file), from_file[-1].track_id) == (5, end)


def test_edits_outlast_a_new_analysis_a_relabelling_and_a_move(client):
    model_genre = client.track("t1").genre
    client.edit("t1", artist="Given", genre="Zydeco", labels={"mood": "dark", "year": 1999})
    client.import_tracks([portable("t1", 1)])
    client.relabel("knn")
    assert list(client.move("t1", "moved")) == [("t1", "moved")]
    for genre, count in Counter(one.genre for one in client.tracks()).items():
        assert len(list(client.tracks(genres=genre))) == count
    client.relabel("transformer")
    (track,) = client.tracks(genres="zydeco", artists="given", labels={"year": 1999})
    assert track.track_id == "moved"
    assert (track.genre, track.corrected, track.confidence) == ("Zydeco", True, 1)

    track = client.edit("moved", clear=["genre", "artist"], labels={"MOOD": None})
    assert (track.genre, track.corrected, track.artist) == (model_genre, False, "")
    assert track.labels == {"year": "1999"}
    assert not list(client.tracks(genres="zydeco"))


def test_a_batch_of_edits_with_an_unknown_id_changes_nothing(client):
    with pytest.raises(NotFoundError, match="'absent'"):
        client.edit_many([Edit("t1", title="New"), Edit("absent", title="New")])
    assert client.track("t1").title == ""
    client.edit_many([Edit("t1", title="First", album="Kept"), Edit("t1", title="Second")])
    assert (client.track("t1").title, client.track("t1").album) == ("Second", "Kept")


def test_many_large_tracks_come_back_in_the_order_asked(client):
    labels = {f"key {n}": "x" * 1000 for n in range(30)}
    client.edit_many(Edit(one, labels=labels) for one in GENRES)
    wanted = [one for song in reversed(range(600)) for one in (f"t{song}", f"absent {song}")]
    tracks = client.get_tracks(wanted)
    assert list(tracks) == list(reversed(GENRES))
    assert tracks["t7"] == client.track("t7")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client: client.similar([]), "no seed"),
        (lambda client: client.similar(["t1"] * 101), "over 100 seeds"),
        (lambda client: client.similar(Analysis()), "not valid"),
        (lambda client: client.similar("t1", artists=["a"] * 1001), "over 1,000"),
        (lambda client: client.playlist("t1", "t1"), "one track"),
        (lambda client: client.playlist("t1", "t2", count=201), "over 200"),
        (lambda client: client.edit("t1"), "changes nothing"),
        (lambda client: client.edit("t1", genre="a", clear="genre"), "Cannot clear"),
        (lambda client: client.edit("t1", labels={"a": "1", "A": "2"}), "twice"),
        (lambda client: client.edit("t1", labels={"a": "x" * 1001}), "over 1,000"),
        (lambda client: list(client.changes("00000000:5:")), "not from this catalogue"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, call, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        call(client)


def test_the_feed_resumes_from_any_cursor_and_waits_for_news(client, server):
    everything = [change for change in client.changes() if change.track]
    assert ids(everything) == list(GENRES)
    assert ids(client.changes(everything[-3].cursor)) == list(GENRES)[-2:]

    async def follow():
        async with tonearm.AsyncClient(server.address) as follower:
            changes = follower.changes(everything[-1].cursor, follow=True)
            return [await anext(changes) for _ in range(2)]

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(asyncio.run, follow())
        client.edit("t5", title="New")
        client.remove("t6")
        edited, removed = following.result(9)
    assert (edited.track.title, removed.track_id, removed.track) == ("New", "t6", None)


@pytest.mark.real_audio
def test_a_growing_catalogue_changes_to_a_shortlist_and_loses_nothing_to_a_kill(tmp_path):
    analyses = mixed_analyses(EXACT_COUNT + 1000, 0)
    tracks = [PortableTrack(track_id=f"m{n}", analysis=one) for n, one in enumerate(analyses)]
    with ServerProcess(tmp_path / "data") as server, tonearm.Client(server.address) as client:
        for start in range(0, len(tracks), 500):
            client.import_tracks(tracks[start : start + 500])
            if start == EXACT_COUNT:
                eventually((tmp_path / "data/shortlist.npz").exists)
        server.kill()  # while Recommend is still applying the last batch
        server.start().wait_until_ready()
        assert len(list(client.versions())) == len(tracks)
        for track in tracks[::-1000]:
            assert client.similar(track.analysis, allow_copies=True)[0].track_id == track.track_id


def test_an_artist_whose_capitals_fold_in_two_steps_is_capped_like_any(client):
    client.edit_many(Edit(f"t{song}", artist="Παΐσιος".upper()) for song in range(2, 190))
    assert Counter(one.artist for one in client.similar("t1", avoid=None))["Παΐσιος".upper()] == 3


def test_a_restore_undoes_edits_and_takes_all_the_labels_that_edits_added_up_to(client):
    for first in (0, 150):
        client.edit("t1", labels={f"key {n}": "x" for n in range(first, first + 150)})
    before, backup = client.track("t1"), client.export_track("t1")
    client.edit("t1", genre="Wrong", labels={"junk": "1"})
    client.import_tracks([backup], replace=True)
    assert client.track("t1") == before
    assert len(before.labels) == 300


def test_an_index_that_is_cut_short_under_a_running_server_is_mended(client, server):
    before = client.similar("t1")
    (server.data / "index.f32").write_bytes(b"")
    assert client.similar("t1") == before
