"""`tonearm classify` and `listen`."""

import sys
from collections.abc import Sequence
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from tonearm import AsyncClient, Classification, Pcm, TonearmError
from tonearm.concurrency import EventLoop
from tonearm_server.cli.report import Report, genre_cells
from tonearm_server.cli.walking import find_audio

_TAG_COUNT = 3


async def classify_files(
    client: AsyncClient,
    report: Report,
    paths: Sequence[Path],
    options: dict[str, Any],
    parallel: int,
) -> None:
    files = find_audio(paths, report).files
    results = EventLoop().each_in_order(files, partial(client.classify, **options), parallel)
    with report.progress("Classifying", len(files)) as advance:
        async with aclosing(results):
            async for file, result in results:
                if isinstance(result, TonearmError):
                    report.failure(result, path=file)
                else:
                    print_classification(report, file, result)
                advance()
                await report.keep_pace()


def print_classification(report: Report, file: str, result: Classification) -> None:
    name = f"{file} (partly unreadable)" if result.damaged else file
    report.row({"path": file, **vars(result)}, {**genre_cells(result), "FILE": name})


async def listen_to(
    client: AsyncClient, report: Report, file: str, model: str | None, pcm: Pcm | None
) -> None:
    # Unbuffered, or a thread that waits for input would hold the buffer's lock at exit.
    audio = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) if file == "-" else file  # noqa: ASYNC230, SIM115
    async with aclosing(client.listen(audio, model=model, pcm=pcm)) as moments:
        async for moment in moments:
            times = {"start_seconds": moment.start_seconds, "end_seconds": moment.end_seconds}
            tags = ", ".join(list(moment.tags)[:_TAG_COUNT]) if moment.genre else ""
            cells = {
                "TIME": str(timedelta(seconds=round(moment.start_seconds))),
                **genre_cells(moment),
                "TAGS": tags,
            }
            report.row(times | vars(moment), cells)
            await report.keep_pace()
