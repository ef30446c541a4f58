"""The file of `tonearm export`: gzipped JSON lines, a header and then a `PortableTrack` a line.

Maps of probabilities go round `json_format`, which would spend most of its time on them. Any other
value in such a map is left to it, to spell or to refuse.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import json_format

from tonearm.v1.track_pb2 import CatalogueModel, PortableTrack
from tonearm_server.faults import SetupError

FORMAT_VERSION = 1

_FORMAT = "tonearm-catalogue"
_MAX_LINE_BYTES = 1 << 20
_BATCH_BYTES = 1 << 20
_MAPS = ("genres", "tags")
_WRONG_SHAPE = (json_format.ParseError, ValueError, TypeError, AttributeError, RecursionError)


def header_line(model: CatalogueModel) -> str:
    fields = json_format.MessageToDict(model)
    return json.dumps({"format": _FORMAT, "version": FORMAT_VERSION, "model": fields}) + "\n"


def track_line(track: PortableTrack) -> str:
    rest, maps = copy(track), {}
    for name in _MAPS:
        stored = getattr(rest.analysis.classification, name)
        if _are_probabilities(values := dict(stored)):
            shortest = np.array([*values.values()], np.float32).astype(str).tolist()
            maps[name] = dict(zip(values, map(float, shortest), strict=True))
            stored.clear()
    fields = json_format.MessageToDict(rest, preserving_proto_field_name=True)
    _classification(fields).update(maps)
    return json.dumps(fields) + "\n"


def survey(file: Path) -> tuple[CatalogueModel, int]:
    """Return the model and the count of tracks. It reads to the end, to refuse a cut file."""
    lines = _lines(file)
    try:
        header = json.loads(next(lines, b""))
        if header.get("format") != _FORMAT:
            raise _damaged(file)
        if header.get("version") != FORMAT_VERSION:
            raise SetupError(f"{file} was written by a newer Tonearm. Upgrade this one.")
        model = json_format.ParseDict(header.get("model") or {}, CatalogueModel())
    except _WRONG_SHAPE as error:
        raise _damaged(file) from error
    return model, sum(1 for _ in lines)


def track_batches(file: Path) -> Iterator[list[PortableTrack]]:
    """Each is small enough for one call."""
    batch, batch_bytes = [], 0
    for number, line in enumerate(islice(_lines(file), 1, None), 1):
        try:
            batch.append(_read_track(line))
        except _WRONG_SHAPE as error:
            message = f"Track {number:,} of {file} is not valid. Export it again."
            raise SetupError(message) from error
        batch_bytes += len(line)
        if batch_bytes > _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _read_track(line: bytes) -> PortableTrack:
    fields = json.loads(line, object_pairs_hook=_without_repeats)
    answer = _classification(fields)
    maps = {name: answer.pop(name) for name in _MAPS if _are_probabilities(answer.get(name))}
    track = json_format.ParseDict(fields, PortableTrack())
    for name, values in maps.items():
        getattr(track.analysis.classification, name).update(values)
    return track


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def _classification(fields: dict[str, Any]) -> dict[str, Any]:
    return (fields.get("analysis") or {}).get("classification") or {}


def _are_probabilities(values: dict[str, Any] | None) -> bool:
    return bool(values and all(type(one) is float and 0 <= one <= 1 for one in values.values()))


def _lines(file: Path) -> Iterator[bytes]:
    try:
        with gzip.open(file) as lines:
            while line := lines.readline(_MAX_LINE_BYTES):
                if len(line) == _MAX_LINE_BYTES:
                    raise _damaged(file)
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(file) from error


def _damaged(file: Path) -> SetupError:
    return SetupError(
        f"{file} is damaged, or is not a file from `tonearm export`. Export it again."
    )
