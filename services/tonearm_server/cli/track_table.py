"""The table of `tonearm add --from`."""

import os
import unicodedata
from pathlib import Path

from tonearm import InvalidRequestError, NewTrack
from tonearm.locations import is_url
from tonearm.sources import track_id_for
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import read_table

COLUMNS = {
    "location": ("path", "url", "uri", "file", "filename", "filepath", "location", "pathorurl"),
    "track_id": ("id", "trackid"),
    "version": ("version", "etag"),
    "artist": ("artist",),
    "title": ("title",),
    "album": ("album",),
}


def locate(location: str, table: Path) -> str:
    """A relative path starts from the table's folder."""
    if is_url(location):
        return location
    path = os.path.join(table.parent, os.path.expanduser(location))
    if os.path.exists(path):
        return path
    path = path.replace("\\", "/")
    # A table from a Mac may spell an accent as two characters, and the disk as one, or the reverse.
    spellings = (unicodedata.normalize(form, path) for form in ("NFC", "NFD"))
    return next(filter(os.path.exists, spellings), path)


def track_id_at(location: str, table: Path) -> str:
    """The id that `add` gives a row that has none."""
    return location if is_url(location) else track_id_for(locate(location, table))


def row_error(line_number: int, problem: str) -> InvalidRequestError:
    return InvalidRequestError("INVALID_ROW", f"Line {line_number} {problem}")


def no_rows_error() -> InvalidRequestError:
    return InvalidRequestError("NO_FILES", "The table has no rows. Check the file.")


def read_track_table(table: Path, report: Report) -> list[NewTrack]:
    tracks: dict[str, NewTrack] = {}
    for row in read_table(table, COLUMNS, required=["location"]):
        if not (problem := row.problem):
            track = NewTrack(**row.cells | {"location": locate(row.cells["location"], table)})
            if tracks.setdefault(track.track_id or str(track.location), track) != track:
                problem = "repeats an earlier row's track with other values. Remove one of them."
        if problem:
            report.failure(row_error(row.line_number, problem), path=str(table))
    if not tracks and not report.has_failures:
        report.failure(no_rows_error())
    return list(tracks.values())
