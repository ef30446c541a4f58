"""Reads a table as spreadsheets save it and as people type it."""

import _csv
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from tonearm_server.faults import SetupError

MAX_TABLE_MIB = 2048

_SEPARATORS = ",;\t|"
_MAX_ROWS_ABOVE_HEADER = 50


@dataclass(frozen=True)
class Row:
    line_number: int
    cells: dict[str, str]  # by column, without the empty ones
    columns: set[str]  # that the table has, of those asked for
    others: list[tuple[str, str]]  # the heading and cell of each other column
    problem: str = ""


def read_table(
    file: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str | tuple[str, ...]]
) -> Iterator[Row]:
    """`columns` gives the headings that each column may have. Of a required tuple, one will do."""
    choices = [(one,) if isinstance(one, str) else one for one in required]
    text = _text(file)
    names = {heading: name for name, headings in columns.items() for heading in headings}
    try:
        separator, header_index, header = _find_header(text, names, choices)
        if not header:
            wanted = " and ".join(
                f"`{' or '.join(one for name in either for one in columns[name][:2])}`"
                for either in choices
            )
            raise SetupError(f"{file} has no header row that names {wanted}. Add one.")
        for name in columns:
            if header.count(name) > 1:
                raise SetupError(f"{file} has two columns for {name}. Remove or rename one.")
        rows = _rows(text, separator, strict=True)
        headings = [cell.strip() for cell in next(islice(rows, header_index, None))]
        columns_found = set(header) - {""}
        for cells in rows:
            cells = [cell.strip() for cell in cells]
            named = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
            if any(cells[len(header) :]):
                problem = (
                    f"has more cells than the header. Put text that holds {separator!r} in quotes."
                )
            else:
                lacking = (either[0] for either in choices if named.keys().isdisjoint(either))
                problem = next((f"has no {name}." for name in lacking), "")
            if any(cells) and _header(cells, names) != header:
                columned = zip(header, headings, cells, strict=False)
                others = [(title, cell) for name, title, cell in columned if not name]
                yield Row(rows.line_num, named, columns_found, others, problem)
    except csv.Error as error:
        raise SetupError(
            f"{file} is not a valid table ({error}). Check its quotation marks."
        ) from error


def _text(file: Path) -> str:
    if file.stat().st_size > MAX_TABLE_MIB << 20:
        raise SetupError(f"{file} is over {MAX_TABLE_MIB:,} MiB. Split it.")
    # Left to choose among all encodings, it garbles short tables.
    decoded = charset_normalizer.from_path(
        file, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None or str(decoded).startswith("PK\x03\x04"):
        raise SetupError(f"{file} is not a text table. Save it as CSV in UTF-8.")
    return str(decoded)


def _rows(text: str, separator: str, *, strict: bool = False) -> _csv.Reader:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _header(cells: Sequence[str], names: Mapping[str, str]) -> list[str]:
    """Beside a column called `genre`, one called `label` is something else."""
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    found = [names.get(heading, "") for heading in headings]
    return [
        name if name == one or name not in headings else ""
        for name, one in zip(found, headings, strict=True)
    ]


def _find_header(
    text: str, names: Mapping[str, str], required: Sequence[tuple[str, ...]]
) -> tuple[str, int, list[str]]:
    """The separator, row and columns that name the most. A title may name one column by chance."""
    candidates = [
        (separator, index, header)
        for separator in _SEPARATORS
        for index, cells in enumerate(
            islice(_rows(text[:100_000], separator), _MAX_ROWS_ABOVE_HEADER)
        )
        if (header := _header(cells, names)) and all(set(header) & set(one) for one in required)
    ]
    return max(
        candidates, key=lambda one: (len(set(one[2]) - {""}), len(one[2])), default=("", 0, [])
    )
