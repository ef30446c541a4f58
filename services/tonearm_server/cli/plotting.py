"""`tonearm classify --plot`."""

from contextlib import aclosing
from pathlib import Path
from typing import Any

from tonearm import AsyncClient, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.errors import error_for
from tonearm.sources import reading
from tonearm_server.cli.classifying import print_classification
from tonearm_server.cli.output_files import write_output
from tonearm_server.cli.report import Report
from tonearm_server.faults import Fault
from tonearm_server.pictures.sound_columns import read_columns
from tonearm_server.pictures.track_picture import HeardStretch, track_picture


async def classify_and_plot(
    client: AsyncClient, report: Report, file: Path, options: dict[str, Any], out: Path
) -> None:
    def draw() -> bytes:
        try:
            with reading():
                sound = read_columns(file, stretches[-1].end_seconds)
        except Fault as fault:
            raise error_for(fault.reason, fault.message) from fault
        return track_picture(file.name, whole, sound, stretches, file_format=out.suffix[1:].lower())

    try:
        whole = await client.classify(file, **options)
        print_classification(report, str(file), whole)
        async with aclosing(client.listen(file, model=options["model"])) as moments:
            stretches = [
                HeardStretch(one.end_seconds, one.genres if one.genre else {})
                async for one in moments
            ]
        write_output(out, await EventLoop().offload(draw))
    except TonearmError as error:
        if error.is_general:
            raise
        report.failure(error, path=str(file))
    else:
        report.note(f"The picture is in {out}.")
