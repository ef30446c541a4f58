"""Tracks as CSV that a spreadsheet opens correctly, and in which no text becomes a formula."""

import codecs
import csv
import json
from typing import BinaryIO, cast

from tonearm import Track
from tonearm_server.cli.report import Report

_COLUMNS = (
    "track_id",
    "artist",
    "title",
    "album",
    "verdict",
    "genre",
    "confidence",
    "duration_seconds",
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001
_TAG_COUNT = 5


class TrackSheet:
    def __init__(self, report: Report) -> None:
        # Without a byte order mark, Excel reads the file in the system's legacy encoding.
        lines = codecs.getwriter("utf-8-sig")(cast(BinaryIO, report))
        self._writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC)
        self._writer.writerow([*_COLUMNS, "tags", "labels"])

    def write(self, track: Track) -> None:
        cells = [
            *(getattr(track, name) for name in _COLUMNS),
            ", ".join(list(track.tags)[:_TAG_COUNT]),
            json.dumps(track.labels, ensure_ascii=False) if track.labels else "",
        ]
        self._writer.writerow(map(_inert, cells))


def as_typed(cell: str) -> str:
    """The text of a cell that may have been made inert."""
    return cell[1:] if _inert(cell[1:]) == cell else cell


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
