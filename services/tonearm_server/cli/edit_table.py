"""The table of `tonearm edit --from`, which may be one that `tonearm tracks --csv` wrote."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tonearm import Edit, InvalidRequestError
from tonearm_server.cli import spreadsheet, track_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import Row, read_table

_FIELDS = ("artist", "title", "album", "genre")
_COLUMNS = {
    **{name: track_table.COLUMNS[name] for name in ("track_id", "location")},
    **{name: (name,) for name in (*_FIELDS, "labels")},
}
_MEASURED = {"verdict", "confidence", "duration_seconds", "tags"}  # of `tracks --csv`


@dataclass(frozen=True)
class EditRow:
    candidate_ids: tuple[str, ...]  # the first that is in the catalogue is meant
    edit: Edit
    is_listing: bool = False  # its cells began as the catalogue's, so only changed ones count


def read_edit_table(table: Path, report: Report) -> list[EditRow]:
    """Any column that is not a field becomes a label. An empty cell changes nothing."""
    rows = []
    for row in read_table(table, _COLUMNS, required=[("track_id", "location")]):
        try:
            rows.append(_edit_row(row, table))
        except ValueError as problem:
            report.failure(track_table.row_error(row.line_number, str(problem)), path=str(table))
    if not rows and not report.has_failures:
        report.failure(InvalidRequestError("NO_FILES", "The table has no rows. Check the file."))
    return rows


def _edit_row(row: Row, table: Path) -> EditRow:
    if row.problem:
        raise ValueError(row.problem)
    is_listing = {"verdict", "confidence"} <= {heading.casefold() for heading in row.others}
    cells = {name: spreadsheet.as_typed(cell) for name, cell in row.cells.items()}
    labels = _labels(cells["labels"]) if "labels" in cells else {}
    for heading, cell in row.others.items():
        if cell and not (is_listing and heading.casefold() in _MEASURED):
            labels[re.sub(r"(?i)^label\s*[:.]\s*", "", heading)] = cell
    name = cells.get("track_id") or cells["location"]
    fields = {field: cells.get(field) for field in _FIELDS}
    edit = Edit(name, **fields, labels=labels)  # type: ignore[arg-type]
    return EditRow((name, track_table.track_id_at(name, table)), edit, is_listing)


def _labels(cell: str) -> dict[str, str]:
    try:
        return {key: "" if value is None else str(value) for key, value in json.loads(cell).items()}
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(
            'has labels that are not like {"mood": "dark"}. Give each key a column of its own.'
        ) from None
