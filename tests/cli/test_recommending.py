import csv
import io

import pytest

from tests.recommend.material import analysis
from tests.server_process import json_lines, run_command
from tonearm.v1.track_pb2 import PortableTrack

HOSTILE = "/music/x\n#EXTINF:1,y.mp3"


@pytest.fixture
def command(server, client, tmp_path):
    names = [*(f"t{song}" for song in range(20)), str(tmp_path / "a.mp3"), HOSTILE, "#1"]
    tracks = [PortableTrack(track_id=one, analysis=analysis(n)) for n, one in enumerate(names)]
    client.import_tracks([*tracks, PortableTrack(track_id="copy", analysis=analysis(1))])
    yield lambda *arguments: run_command(*arguments, "--server", server.address, cwd=tmp_path)
    client.import_tracks(tracks[:1], remove_ids=[*names[1:], "copy"])
    client.remove("t0")


def ids(result):
    return [line["track_id"] for line in json_lines(result) if "error" not in line]


def test_the_commands_answer_as_the_sdk_does(command, client, pieces, tmp_path):
    file = pieces / "keys-1.wav"
    options = ["--avoid", "t3", "--exclude", "a.mp3", "--count", "30", "--json"]
    result = command("similar", "t1", file, "absent", *options)
    wanted = client.similar(["t1", file], avoid="t3", exclude_ids=str(tmp_path / "a.mp3"), count=30)
    assert (ids(result), result.returncode) == ([one.track_id for one in wanted], 1)

    playlist = client.playlist("t1", "t2", count=5)
    assert ids(command("playlist", "t1", "t2", "--count", "5", "--json")) == [
        one.track_id for one in playlist
    ]
    groups = json_lines(command("duplicates", "--json"))
    assert [(one["group"], one["track_id"]) for one in groups] == [(1, "copy"), (1, "t1")]

    cursor = list(client.changes())[-1].cursor
    assert command("edit", "t4", "a.mp3", "--genre", "Ska", "--label", "mood=a=b").returncode == 0
    edited = {"t4", str(tmp_path / "a.mp3")}
    assert set(ids(command("tracks", "--genre", "ska", "--label", "mood=a=b", "--json"))) == edited
    assert set(ids(command("changes", "--after", cursor, "--json"))) == edited


def test_no_name_or_id_adds_a_line_to_a_playlist(command, client):
    client.edit("t5", artist="Björk\r\n/etc/passwd", title="\u2028#EXTM3U")
    header, *lines = command("similar", "t1", "--count", "99", "--m3u").stdout.splitlines()
    assert (header, len(lines)) == ("#EXTM3U", 2 * 22)
    assert [line.startswith("#") for line in lines] == [True, False] * 22
    assert {"./#1", "file:///music/x%0A%23EXTINF%3A1%2Cy.mp3"} < set(lines)
    assert "#EXTINF:30,Björk  /etc/passwd -  #EXTM3U" in lines


def test_a_track_imported_with_no_real_length_is_still_listed_in_a_playlist(command, client):
    track = client.export_track("t5")
    track.analysis.classification.duration_seconds = float("nan")
    client.import_tracks([track])
    assert "#EXTINF:-1,t5" in command("tracks", "--m3u").stdout.splitlines()


def test_a_table_edits_its_good_rows_and_names_the_bad_ones(command, client, tmp_path):
    rows = [
        "Corrections for May",
        "",
        "Track ID;GENRE;Mood;label: Territory;;Mood",
        "t1;Ska;;UK",
        "t1;;dark;",
        "a.mp3;;light;",
        "absent;Ska;;",
        "t4;;;;lost",
        "t5;;dark;;;light",
        "t2;Ska;;",
        "t2;Dub;;",
        f"t3;;{'x' * 1001};",
    ]
    (tmp_path / "edits.csv").write_text("\r\n".join(rows), "utf-16")
    result = command("edit", "--from", "edits.csv", "--json")
    errors = {
        one["track_id"]: one["error"]["reason"]
        for one in json_lines(result)
        if "error" in one and "track_id" in one
    }
    assert errors == {"absent": "UNKNOWN_TRACK", "t2": "INVALID_ROW", "t3": "INVALID_REQUEST"}
    assert "no heading" in result.stdout
    assert "two values for Mood" in result.stdout
    changed = {one.track_id: one.labels for one in client.tracks() if one.labels or one.corrected}
    assert changed == {
        "t1": {"Mood": "dark", "Territory": "UK"},
        str(tmp_path / "a.mp3"): {"Mood": "light"},
    }


def test_a_listing_that_comes_back_from_a_spreadsheet_changes_only_what_was_typed(
    command, client, tmp_path
):
    client.edit("t1", title="=1+1", labels={"mood": "dark"})
    rows = list(csv.DictReader(io.StringIO(command("tracks", "--csv").stdout.lstrip("\ufeff"))))
    next(row for row in rows if row["track_id"] == "t2")["genre"] = "Ska"
    next(row for row in rows if row["track_id"] == "t1")["labels"] = "{}"
    with (tmp_path / "back.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys() - {"confidence"}, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    result = command("edit", "--from", "back.csv", "--json")
    assert (ids(result), result.returncode) == (["t1", "t2"], 0)
    assert [one.genre for one in client.tracks() if one.corrected] == ["Ska"]
    assert (client.track("t1").title, client.track("t1").labels) == ("=1+1", {})
