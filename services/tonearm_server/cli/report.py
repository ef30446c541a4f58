"""What a command prints: rows as a table or as JSON, failures, notes and a progress bar."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from tonearm import Classification, TonearmError, Track
from tonearm_server.cli.printing import Printer

# A tag or a file name must not be able to move the cursor, or to start a line of its own.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTHS = {
    "GENRE": 12,
    "ARTIST": 22,
    "TITLE": 26,
    "CREATED": 19,
    "STATE": 9,
    "KIND": 7,
    "TIME": 8,
    "SHARED TAGS": 24,
}


class Report:
    def __init__(self, *, as_json: bool, printer: Printer | None = None) -> None:
        self._printer = printer
        self.has_failures = False
        self._as_json = as_json
        self._has_header = False
        self._bar: Any = None

    def row(self, record: Mapping[str, object] | None, cells: Mapping[str, str]) -> None:
        """Print `record` as JSON, or `cells` in a table. Rows stream, so widths are fixed."""
        if self._as_json:
            if record is not None:
                self._print(json.dumps(record, default=_json_value), sys.stdout)
        elif cells:
            if not self._has_header:
                self._has_header = True
                self._print(_aligned({heading: heading for heading in cells}), sys.stdout)
            self._print(_aligned(cells), sys.stdout)

    def section(self, title: str) -> None:
        """Print a line of text, after which a new table starts."""
        if not self._as_json:
            if self._has_header:
                self._print("", sys.stdout)
            self._print(title, sys.stdout)
            self._has_header = False

    def failure(self, error: TonearmError, **subject: str) -> None:
        """Report an error, about the one thing named by `subject` if there is one."""
        self.has_failures = True
        if self._as_json:
            self.row({**subject, "error": {"reason": error.reason, "message": error.message}}, {})
        if not (self._as_json and subject):
            self.note(f"{next(iter(subject.values()), 'Error')}: {error.message} [{error.reason}]")

    def write(self, content: bytes) -> None:
        """Put bytes on standard output as they are."""
        self._submit(partial(sys.stdout.buffer.write, content))

    async def keep_pace(self) -> None:
        if self._printer:
            await self._printer.keep_pace()

    def note(self, text: str) -> None:
        self._print(text, sys.stderr)

    @contextmanager
    def progress(
        self, label: str, total: int | None, unit: str = "tracks"
    ) -> Iterator[Callable[[], object]]:
        if (total is not None and total <= 1) or not sys.stderr.isatty():
            yield lambda: None
            return
        from tqdm import tqdm

        with tqdm(desc=label, total=total, unit=f" {unit}", leave=False, dynamic_ncols=True) as bar:
            self._bar = bar
            try:
                yield bar.update
            finally:
                self._bar = None

    def _print(self, line: str, stream: TextIO) -> None:
        line = _UNPRINTABLE.sub("\ufffd", line)
        line = line.encode(stream.encoding, "backslashreplace").decode(stream.encoding)
        if self._bar and stream.isatty():
            self._submit(partial(self._bar.write, line, stream))
        else:
            self._submit(partial(print, line, file=stream, flush=True))

    def _submit(self, write: Callable[[], object]) -> None:
        if self._printer:
            self._printer.submit(write)
        else:
            write()


def genre_cells(result: Classification) -> dict[str, str]:
    if result.genre is None:
        return {"GENRE": "(not music)", "CONFIDENCE": ""}
    mark = "?" if result.verdict == "unsure" else ""
    return {"GENRE": result.genre + mark, "CONFIDENCE": f"{result.confidence:.0%}"}


def name_cells(track: Track) -> dict[str, str]:
    return {"ARTIST": track.artist, "TITLE": track.title, "TRACK": track.track_id}


def _aligned(cells: Mapping[str, str]) -> str:
    *leading, last = cells
    parts = []
    for heading in leading:
        text, width = cells[heading], _WIDTHS.get(heading, len(heading))
        is_cut = len(text) > width and heading in ("ARTIST", "TITLE", "SHARED TAGS")
        parts.append(text[: width - 1] + "…" if is_cut else text.ljust(width))
    return "  ".join([*parts, cells[last]])


def _json_value(value: Any) -> object:
    return value.isoformat() if hasattr(value, "isoformat") else vars(value)
