"""`tonearm export` and `import`: a catalogue as gzipped JSON lines, a header, then its tracks."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from google.protobuf import json_format

from tonearm import AsyncClient
from tonearm.v1.track_pb2 import CatalogueModel, PortableTrack
from tonearm_server.cli.report import Report
from tonearm_server.faults import SetupError

FORMAT_VERSION = 1

_FORMAT = "tonearm-catalogue"
_MAX_LINE_BYTES = 1 << 20
_BATCH_BYTES = 1 << 20


async def export_catalogue(client: AsyncClient, report: Report, file: Path) -> None:
    """An earlier export stays whole until the new one is."""
    partial = file.with_name(f"{file.name}.partial")
    count = 0
    try:
        with (
            gzip.open(partial, "wt", compresslevel=1, encoding="utf-8") as lines,
            report.progress("Exporting", None) as advance,
        ):
            model = json_format.MessageToDict(await client.catalogue_model())
            print(
                json.dumps({"format": _FORMAT, "version": FORMAT_VERSION, "model": model}),
                file=lines,
            )
            async for track in client.export_tracks():
                line = json_format.MessageToJson(
                    track, preserving_proto_field_name=True, indent=None
                )
                print(line, file=lines)
                count += 1
                advance()
        partial.replace(file)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
    report.row({"path": str(file), "track_count": count}, {})
    report.note(f"{count:,} tracks exported to {file}.")


async def import_catalogue(client: AsyncClient, report: Report, file: Path) -> None:
    count = sum(1 for _ in _lines(file)) - 1  # a file that was cut short changes nothing
    lines = _lines(file)
    model = json.loads(next(lines)).get("model")
    batch: list[PortableTrack] = []
    batch_bytes = 0
    with report.progress("Importing", count) as advance:
        for number, line in enumerate(lines, 1):
            try:
                batch.append(json_format.Parse(line, PortableTrack()))
            except (json_format.ParseError, ValueError) as error:
                raise SetupError(
                    f"Track {number:,} of {file} is not valid. Export it again."
                ) from error
            batch_bytes += len(line)
            if batch_bytes > _BATCH_BYTES or number == count:
                await client.import_tracks(batch, replace=True)
                batch, batch_bytes = [], 0
            advance()
    if model:
        await client.relabel(json_format.ParseDict(model, CatalogueModel()))
        report.note(
            f"The whole catalogue now has the genres of the export's model, {model.get('name')}."
        )
    report.row({"path": str(file), "track_count": count}, {})
    report.note(f"{count:,} tracks imported from {file}.")


def _lines(file: Path) -> Iterator[bytes]:
    try:
        with gzip.open(file) as lines:
            header = json.loads(first := lines.readline(_MAX_LINE_BYTES))
            if not isinstance(header, dict) or header.get("format") != _FORMAT:
                raise ValueError
            if header.get("version") != FORMAT_VERSION:
                raise SetupError(f"{file} was written by a newer Tonearm. Upgrade this one.")
            yield first
            while line := lines.readline(_MAX_LINE_BYTES):
                if len(line) == _MAX_LINE_BYTES:
                    raise ValueError
                yield line
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise SetupError(
            f"{file} is damaged, or is not a file from `tonearm export`. Export it again."
        ) from error
