import shutil

import numpy as np
import pytest

import tonearm
from tests.pictures.browser import HOSTILE
from tests.pictures.synthetic_tracks import mixtures
from tests.server_process import eventually, json_lines, run_command
from tonearm.v1.track_pb2 import VERDICT_GENRE, Metadata, PortableTrack
from tonearm_server.gaussian.stored import from_message
from tonearm_server.pictures.pages import playable_url
from tonearm_server.recommend.ranking import Ranker

pytestmark = pytest.mark.pages

ODD_IDS = ("javascript:alert(1)", "https://tonearm.invalid/a.wav", "//tonearm.invalid/b.wav")


@pytest.fixture(scope="module")
def song(pieces, tmp_path_factory):
    return shutil.copy(pieces / "keys-1.wav", tmp_path_factory.mktemp("music") / "50% #1 ?é.wav")


@pytest.fixture(scope="module")
def drawn(server, pieces, song, tmp_path_factory):
    """A real file, odd ids, a stale and a corrected track, and synthetic ones in 40 genres."""
    with tonearm.Client(server.address) as client:
        client.add(song, title=HOSTILE, artist=f"Björk {HOSTILE}", album=HOSTILE).wait()
        parents = [client.analyse(pieces / name) for name in ("beat-1.wav", "riff-1.wav")]
        ids = [*ODD_IDS, "stale", "corrected", *(f"synthetic {number}" for number in range(75))]
        tracks = []
        for number, (_, analysis) in enumerate(mixtures(parents, len(ids))):
            analysis.classification.verdict = VERDICT_GENRE
            analysis.classification.genre = f"style {number % 40}" if number % 40 else HOSTILE
            if ids[number] == "stale":
                analysis.encoder_id = "earlier"
            metadata = Metadata(title=f"Title of {ids[number]}")
            if ids[number] == "corrected":
                metadata.genre = "Polka"
            tracks.append(PortableTrack(track_id=ids[number], analysis=analysis, metadata=metadata))
        client.import_tracks(tracks)
        eventually(lambda: len(list(client.tracks())) == 81)
    file = tmp_path_factory.mktemp("pages") / "map.html"
    return file, run_command("map", "--out", file, "--server", server.address, "--json")


def choose(opened, query):
    opened.page.fill("#search", query)
    opened.page.press("#search", "Enter")


def test_the_command_counts_the_tracks_and_the_stale_ones(drawn):
    file, result = drawn
    assert json_lines(result) == [{"path": str(file), "track_count": 81, "stale_count": 1}]
    assert (result.returncode, "by timbre alone" in result.stderr) == (0, True)
    assert ": 1 track." in result.stderr


def test_a_track_is_described_as_text_and_plays_with_the_recommenders_neighbours(
    drawn, visit, song, client
):
    opened = visit(drawn[0]).wait_for_map()
    page = opened.page
    assert opened.requests == [drawn[0].as_uri()]
    assert page.evaluate("chart.data[0].type") == "scattergl"
    assert HOSTILE in opened.texts("#legend .names")

    page.select_option("#layout", "components")  # where this track lies far from all others
    page.mouse.move(*opened.position_of(str(song)))
    page.wait_for_selector("#tooltip")
    assert opened.texts("#tooltip > *")[:3] == [HOSTILE, f"Björk {HOSTILE}", HOSTILE]
    page.mouse.click(*opened.position_of(str(song)))
    eventually(lambda: page.evaluate("player.currentTime") > 0, 20)
    assert opened.texts("#details > strong") == [HOSTILE]
    assert set(opened.requests[1:]) == {song.as_uri()}
    expected = [match.title for match in client.similar(str(song), allow_copies=True)]
    assert opened.texts("#neighbours .names > span") == expected

    page.click("#neighbours .row")
    assert (opened.texts("#details > strong"), page.evaluate("player.paused")) == (
        expected[:1],
        True,
    )
    page.locator("#search").press_sequentially("onerror BJORK")
    assert opened.texts("#results .names > span") == [HOSTILE]
    page.fill("#search", "")
    assert not page.is_visible("#found")


def test_ids_that_are_not_local_files_are_found_and_never_fetched(drawn, visit, song):
    opened = visit(drawn[0]).wait_for_map()
    for track_id in ODD_IDS:
        choose(opened, track_id)
        assert opened.texts("#details > small") == [track_id]
        assert "Nothing to play" in opened.texts("#silence")[0]
    choose(opened, "stale")
    assert "earlier encoder" in opened.texts("#details")[0]
    choose(opened, "synthetic 7")
    assert opened.texts("#details > strong") == ["Title of synthetic 7"]
    choose(opened, "corrected")
    assert opened.texts("#details .genre") == ["Polka"]
    choose(opened, "no such words")
    assert (opened.texts("#found-count"), len(opened.requests)) == (["0 found"], 1)
    assert [playable_url(one) for one in (f"/{song}", song.name, str(song.parent))] == [""] * 3


def test_genres_look_different_and_the_view_zooms_moves_and_filters(drawn, visit):
    opened = visit(drawn[0]).wait_for_map()
    page = opened.page
    looks = page.evaluate("chart.data.map(({marker}) => marker.color + marker.symbol)")
    assert len(set(looks)) == len(looks) > 40

    def gap():
        return abs(opened.position_of("stale")[0] - opened.position_of(ODD_IDS[0])[0])

    whole = gap()
    page.click("#zoom-in")
    eventually(lambda: gap() == pytest.approx(2 * whole), 10)
    page.mouse.move(600, 400)
    page.evaluate("chart.once('plotly_relayout', () => (window.hasSettled = true)), null")
    page.mouse.wheel(0, -300)
    eventually(lambda: page.evaluate("window.hasSettled"), 10)
    assert gap() > 2.05 * whole
    page.click("#zoom-fit")
    eventually(lambda: gap() == pytest.approx(whole), 10)

    x, y = opened.position_of("stale")
    page.mouse.move(230, 30)
    page.mouse.down()
    page.mouse.move(280, 70, steps=2)
    eventually(lambda: opened.position_of("stale") == pytest.approx([x + 50, y + 40], abs=1), 10)
    page.mouse.up()

    page.click("#legend .row")
    assert page.evaluate("chart.data.filter((trace) => trace.x.length).length") == 1
    page.click("#all-genres")
    assert page.evaluate("chart.data.every((trace) => trace.x.length)")


def test_an_empty_catalogue_gives_a_page_that_says_so(visit, tmp_path):
    result = run_command("map", "--data=data", cwd=tmp_path)
    assert (result.returncode, "is empty" in result.stderr) == (0, True)
    assert "is empty" in visit(tmp_path / "map.html").page.inner_text("#status")


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_tracks_are_all_in_view(drawn, client, visit, tmp_path, count):
    from tonearm_server.pictures.catalogue_map import MapTrack, map_page

    ids = [f"synthetic {number}" for number in range(count)]
    analyses = [client.export_track(one).analysis for one in ids]
    ranker = Ranker()
    tracks = [MapTrack.of(client.track(one)) for one in ids]
    timbres = np.array([from_message(one.timbre).pack() for one in analyses])
    (file := tmp_path / "map.html").write_bytes(
        map_page(tracks, ranker, ranker.rows(analyses), timbres)
    )
    opened = visit(file).wait_for_map()
    assert all(250 < x < 920 and 50 < y < 750 for x, y in map(opened.position_of, ids))
    choose(opened, "synthetic")
    assert len(opened.texts("#neighbours .row")) == count - 1


def test_a_crowd_is_thinned_until_zoomed_into_and_a_lone_track_stays(visit, tmp_path, monkeypatch):
    from tonearm_server.pictures import catalogue_map

    count = 30_000
    points = np.random.default_rng(0).uniform(size=(count, 2))
    points[-1] = (1.1, 0.5)
    table = np.zeros((count, 1), int), np.zeros((count, 1))
    monkeypatch.setattr(catalogue_map, "neighbour_table", lambda *_: table)
    monkeypatch.setattr(catalogue_map, "neighbour_layout", lambda *_: points)
    tracks = [
        catalogue_map.MapTrack(f"track {number}.", "", "", "", "jazz", 1, False, False)
        for number in range(count)
    ]
    (file := tmp_path / "map.html").write_bytes(catalogue_map.map_page(tracks, None, None, points))
    opened = visit(file).wait_for_map()
    page = opened.page
    drawn = set(page.evaluate("chart.data[0].customdata"))
    assert (len(drawn) <= 10_000, count - 1 in drawn) == (True, True)
    assert f"{count - len(drawn):,} more" in page.inner_text("#thinned")

    covered = min(set(range(20_000, count)) - drawn)
    page.fill("#search", tracks[covered].track_id)
    page.mouse.click(*opened.position_of(tracks[covered].track_id))
    assert opened.texts("#details > strong") == [tracks[covered].track_id]
    page.click("#zoom-in", click_count=2)
    page.wait_for_selector("#thinned", state="hidden")
    assert covered in page.evaluate("chart.data[0].customdata")
