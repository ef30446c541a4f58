"""`tonearm export` and `import`."""

import asyncio
import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tonearm import AsyncClient
from tonearm_server.cli import export_file
from tonearm_server.cli.output_files import replacing
from tonearm_server.cli.report import Report
from tonearm_server.cli.wording import counted

_WRITE_COUNT = 500


async def export_catalogue(client: AsyncClient, report: Report, file: Path) -> None:
    count = 0
    with (
        replacing(file) as new,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=new) as packed,
        ThreadPoolExecutor(1) as packer,  # compresses some lines while the next are made
        report.progress("Exporting", None) as advance,
    ):
        header = export_file.header_line(await client.catalogue_model())
        writing, lines = packer.submit(packed.write, header.encode()), []
        async for track in client.export_tracks():
            lines.append(export_file.track_line(track))
            if len(lines) == _WRITE_COUNT:
                await asyncio.wrap_future(writing)
                writing, lines = packer.submit(packed.write, "".join(lines).encode()), []
            count += 1
            advance()
        await asyncio.wrap_future(writing)
        packed.write("".join(lines).encode())
    report.row({"path": str(file), "track_count": count}, {})
    report.note(f"{counted(count, 'track')} exported to {file}.")


async def import_catalogue(client: AsyncClient, report: Report, file: Path) -> None:
    model, count = export_file.survey(file)
    with report.progress("Importing", count) as advance:
        for batch in export_file.track_batches(file):
            await client.import_tracks(batch, replace=True)
            for _ in batch:
                advance()
    if model.ByteSize():
        await client.relabel(model)
        report.note(f"The whole catalogue now has the genres of the export's model, {model.name}.")
    report.row({"path": str(file), "track_count": count}, {})
    report.note(f"{counted(count, 'track')} imported from {file}.")
