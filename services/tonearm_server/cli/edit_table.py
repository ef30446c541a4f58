"""The table of `tonearm edit --from`, which may be one that `tonearm tracks --csv` wrote."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tonearm import Edit
from tonearm.edits import FIELDS
from tonearm_server.cli import spreadsheet, track_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.tables import Row, read_table

_COLUMNS = {
    **{name: track_table.COLUMNS[name] for name in ("track_id", "location")},
    **{name: (name,) for name in (*FIELDS, "labels")},
}
_MEASURED = {"verdict", "confidence", "duration_seconds", "tags"}  # of `tracks --csv`
_LISTED = {"track_id", "genre", "labels"}


@dataclass(frozen=True)
class EditRow:
    candidate_ids: tuple[str, ...]  # the first that is in the catalogue is meant
    edit: Edit
    is_listing: bool = False  # its cells began as the catalogue's, so only changed ones count
    lists_all_labels: bool = False


def read_edit_table(table: Path, report: Report) -> list[EditRow]:
    """Any column that is not a field becomes a label. An empty cell changes nothing."""
    rows = []
    for row in read_table(table, _COLUMNS, required=[("track_id", "location")]):
        try:
            rows.append(_edit_row(row, table))
        except ValueError as problem:
            report.failure(track_table.row_error(row.line_number, str(problem)), path=str(table))
    if not rows and not report.has_failures:
        report.failure(track_table.no_rows_error())
    return rows


def _edit_row(row: Row, table: Path) -> EditRow:
    if row.problem:
        raise ValueError(row.problem)
    headings = {heading.casefold() for heading, _ in row.others}
    is_listing = not headings.isdisjoint(_MEASURED - {"tags"}) or row.columns >= _LISTED
    cells = {name: spreadsheet.as_typed(cell) for name, cell in row.cells.items()}
    labels = _labels(cells["labels"]) if "labels" in cells else {}
    columns: dict[str, str] = {}
    for heading, cell in row.others:
        if cell and not (is_listing and heading.casefold() in _MEASURED):
            if not (key := re.sub(r"(?i)^label\s*[:.]\s*", "", heading)):
                raise ValueError(f"has {cell[:40]!r} in a column with no heading. Give it one.")
            if columns.setdefault(key, cell) != cell:
                raise ValueError(f"has two values for {key}. Remove or rename one column.")
    name = cells.get("track_id") or cells["location"]
    fields = {field: cells.get(field) for field in FIELDS}
    edit = Edit(name, **fields, labels=labels | columns)  # type: ignore[arg-type]
    return EditRow(
        (name, track_table.track_id_at(name, table)), edit, is_listing, "labels" in cells
    )


def _labels(cell: str) -> dict[str, str]:
    try:
        return {key: "" if value is None else str(value) for key, value in json.loads(cell).items()}
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(
            'has labels that are not like {"mood": "dark"}. Give each key a column of its own.'
        ) from None
