"""Finds GTZAN's clips in a folder, and their artists in a table."""

import re
from dataclasses import replace
from pathlib import Path

from tonearm_server.cli import track_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import read_table
from tonearm_server.cli.walking import find_audio
from tonearm_server.cli.wording import counted
from tonearm_server.faults import SetupError
from tonearm_server.names import genre_key
from tonearm_server.training.papers.songs import GENRES, Song

_ARTIST_COLUMNS = {
    "path": ("path", "clip", "name", *track_table.COLUMNS["location"]),
    "artist": track_table.COLUMNS["artist"],
}


def find_songs(folder: Path, report: Report) -> list[Song]:
    """Genre folders may lie at any depth. A clip that is there twice would leak, so counts once."""
    songs: dict[tuple[str, str], Song] = {}
    files = find_audio([folder], report).files
    for path in map(Path, files):
        if (genre := genre_key(path.parent.name)) in GENRES:
            songs.setdefault((genre, _clip_name(path.name)), Song(path, genre))
    if songs and (left_count := len(files) - len(songs)):
        report.note(f"Passed over as repeats, or in no GTZAN genre: {counted(left_count, 'file')}.")
    return [songs[key] for key in sorted(songs)]


def with_artists(songs: list[Song], folder: Path, given_table: Path | None) -> list[Song]:
    """The folder's own table may be absent or name no artist. One that is given may not."""
    table = given_table or folder / "labels.csv"
    if not songs or not table.is_file():
        return songs
    required = ["path", "artist"] if given_table else ["path"]
    artists: dict[str, str] = {}
    for row in read_table(table, _ARTIST_COLUMNS, required):
        if row.cells.keys() == _ARTIST_COLUMNS.keys():
            name, artist = _clip_name(row.cells["path"]), row.cells["artist"]
            if row.problem:
                raise SetupError(f"Line {row.line_number} of {table} {row.problem}")
            if artists.setdefault(name, artist).casefold() != artist.casefold():
                raise SetupError(f"{table} gives two artists for {name}. Remove one.")
    songs = [replace(song, artist=artists.get(_clip_name(song.path.name), "")) for song in songs]
    if given_table and not any(song.artist for song in songs):
        example = _clip_name(songs[0].path.name)
        raise SetupError(f"{table} gives no artist for any of these clips, such as {example}.")
    return songs


def _clip_name(path: str) -> str:
    """`genres/jazz/jazz.00054.au` is `jazz.00054`."""
    return re.sub(r"^.*[/\\]|\.[a-z]\w*$", "", path.casefold())
