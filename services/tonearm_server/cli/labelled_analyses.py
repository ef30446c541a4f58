"""Analyses a user's labelled files: each recording once, under one spelling of its genre."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from tonearm import AsyncClient, InvalidRequestError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.v1.track_pb2 import Analysis
from tonearm_server.cli.labelled_files import LabelledFile
from tonearm_server.cli.report import Report
from tonearm_server.faults import SetupError
from tonearm_server.names import genre_key


@dataclass(frozen=True)
class LabelledAnalysis:
    path: str
    genre: str
    artist: str  # empty if unknown
    analysis: Analysis
    copy_count: int = 0  # other files or rows with the same bytes


async def analyse_labelled(
    client: AsyncClient,
    report: Report,
    files: Sequence[LabelledFile],
    parallel: int,
    *,
    model: str | None = None,
    required_encoder: str | None = None,
) -> list[LabelledAnalysis]:
    by_path: dict[str, list[LabelledFile]] = defaultdict(list)
    for file in files:
        by_path[file.path].append(file)

    by_content: dict[str, list[LabelledAnalysis]] = defaultdict(list)
    results = EventLoop().each_in_order(by_path, partial(client.analyse, model=model), parallel)
    with report.progress("Analysing", len(by_path)) as advance:
        async with aclosing(results):
            async for path, result in results:
                if isinstance(result, TonearmError):
                    report.failure(result, path=path)
                elif required_encoder not in (None, result.encoder_id):
                    raise SetupError(
                        "The server has another encoder than this Tonearm. Upgrade the older."
                    )
                elif not (by_path[path][0].genre or result.file_genre):
                    message = "The file has no genre tag. Give it one."
                    report.failure(InvalidRequestError("NO_LABEL", message), path=path)
                else:
                    by_content[result.sha256] += (_labelled(one, result) for one in by_path[path])
                advance()

    # Copies count once, or they would be their own neighbours, and on both sides of a validation.
    recordings = []
    for first, *copies in by_content.values():
        key = genre_key(first.genre)
        if other := next((one for one in copies if genre_key(one.genre) != key), None):
            where = "" if other.path == first.path else f" (as its copy {other.path})"
            message = f"It is labelled both {first.genre} and {other.genre}{where}. Choose one."
            report.failure(InvalidRequestError("TWO_LABELS", message), path=first.path)
        else:
            recordings.append(replace(first, copy_count=len(copies)))
    spellings = Counter(one.genre for one in recordings)
    usual = {genre_key(genre): genre for genre, _ in reversed(spellings.most_common())}
    return [replace(one, genre=usual[genre_key(one.genre)]) for one in recordings]


def _labelled(file: LabelledFile, analysis: Analysis) -> LabelledAnalysis:
    genre, artist = file.genre or analysis.file_genre, file.artist or analysis.file_tags.artist
    return LabelledAnalysis(file.path, _tidy(genre), _tidy(artist), analysis)


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
