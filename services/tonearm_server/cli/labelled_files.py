"""Finds a user's labelled music: in a folder for each genre, in a table, or by the files' tags."""

import os
from dataclasses import dataclass
from pathlib import Path

from tonearm import InvalidRequestError
from tonearm.locations import is_url
from tonearm.sources import as_text
from tonearm_server.cli import track_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import read_table
from tonearm_server.cli.walking import find_audio

_COLUMNS = {
    "location": track_table.COLUMNS["location"],
    "genre": ("genre", "label", "class", "category"),
    "artist": track_table.COLUMNS["artist"],
}


@dataclass(frozen=True)
class LabelledFile:
    path: str
    genre: str = ""  # if empty, the file's tag says
    artist: str = ""  # likewise


def labelled_files(source: Path, report: Report, *, by_tags: bool) -> list[LabelledFile]:
    if not source.is_dir():
        return _from_table(source, report)
    files = find_audio([source], report).files
    folders = [Path(os.path.relpath(file, source)).parts[:-1] for file in files]
    if by_tags or not any(folders):
        if files and not by_tags:
            report.note(
                "There is no folder for each genre here, so the files' genre tags are used."
            )
        return [LabelledFile(file) for file in files]
    for file, parts in zip(files, folders, strict=True):
        if not parts:
            error = InvalidRequestError(
                "NO_LABEL", "It lies in no genre's folder. Move it into one."
            )
            report.failure(error, path=file)
    return [
        LabelledFile(file, as_text(parts[0]))
        for file, parts in zip(files, folders, strict=True)
        if parts
    ]


def _from_table(table: Path, report: Report) -> list[LabelledFile]:
    files = []
    for row in read_table(table, _COLUMNS, required=["location", "genre"]):
        if problem := row.problem or (is_url(row.cells["location"]) and "is a URL. Give a file."):
            report.failure(track_table.row_error(row.line_number, problem), path=str(table))
        else:
            path = track_table.locate(row.cells["location"], table)
            files.append(LabelledFile(path, row.cells["genre"], row.cells.get("artist", "")))
    return files
