"""`tonearm similar`, `playlist` and `duplicates`."""

import os
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from tonearm import AsyncClient, Match, NotFoundError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.playlists import HEADER, m3u_entry
from tonearm.results import Track
from tonearm.searches import Filters, Seed
from tonearm_server.cli.report import Report, genre_cells, name_cells
from tonearm_server.cli.track_names import known_id
from tonearm_server.cli.wording import counted

_PARALLEL = 8
_SHOWN_TAG_COUNT = 3


async def list_similar(
    client: AsyncClient,
    report: Report,
    groups: Sequence[Sequence[str]],
    options: dict[str, Any],
    as_m3u: bool,
) -> None:
    """Each group of seeds gets one list."""

    async def search(names: Sequence[str]) -> list[Match]:
        seeds = await _seeds(client, report, names)
        return await client.similar(seeds, **options) if seeds else []

    options = await _with_avoided(client, options)
    if as_m3u:
        report.write(HEADER.encode())
    async with aclosing(EventLoop().each_in_order(groups, search, _PARALLEL)) as results:
        async for names, matches in results:
            seed = ", ".join(names)
            if isinstance(matches, TonearmError):
                report.failure(matches, seed=seed)
                continue
            if len(groups) > 1 and not as_m3u:
                report.section(f"Like {seed}:")
            for match in matches:
                _show_match(report, match, as_m3u, seed=seed)
            if not matches and not report.has_failures:
                is_filtered = any(map(options.get, Filters.__annotations__))
                hint = "Check the filters." if is_filtered else "Copies need --allow-copies."
                report.note(f"{seed}: No other track qualifies. {hint}")


async def list_playlist(
    client: AsyncClient, report: Report, start: str, end: str, options: dict[str, Any], as_m3u: bool
) -> None:
    ends = [await _seed(client, name) for name in (start, end)]
    matches = await client.playlist(*ends, **await _with_avoided(client, options))
    if as_m3u:
        report.write(HEADER.encode())
    for match in matches:
        _show_match(report, match, as_m3u)
    if len(matches) < options["count"]:
        report.note(f"Only {counted(len(matches), 'track')} qualified.")


async def list_duplicates(client: AsyncClient, report: Report, as_m3u: bool) -> None:
    groups = await client.duplicates()
    if as_m3u:
        report.write(HEADER.encode())
    for number, group in enumerate(groups, 1):
        for track in group:
            cells = {"GROUP": f"{number}", "MEGABYTES": f"{track.size_bytes / 1e6:.1f}"}
            _show(report, track, as_m3u, {"group": number}, cells)
        await report.keep_pace()
    report.note(
        f"{sum(map(len, groups)):,} tracks are copies of {counted(len(groups), 'recording')}."
        if groups
        else "No track is a copy of another."
    )


async def _seed(client: AsyncClient, name: str) -> Seed:
    try:
        return await known_id(client, name)
    except NotFoundError:
        if not os.path.exists(name):
            raise
    return Path(name)


async def _seeds(client: AsyncClient, report: Report, names: Sequence[str]) -> list[Seed]:
    """A bad seed among several is named, and the others still give their list."""
    if len(names) == 1:
        return [await _seed(client, names[0])]
    seeds: list[Seed] = []
    for name in names:
        try:
            seeds.append(await _analysed(client, name))
        except TonearmError as error:
            if error.is_general:
                raise
            report.failure(error, seed=name)
    return seeds


async def _analysed(client: AsyncClient, name: str) -> Seed:
    seed = await _seed(client, name)
    return await client.analyse(seed) if isinstance(seed, Path) else seed


async def _with_avoided(client: AsyncClient, options: dict[str, Any]) -> dict[str, Any]:
    return options | {"avoid": [await _analysed(client, name) for name in options["avoid"]]}


def _show_match(report: Report, match: Match, as_m3u: bool, **context: str) -> None:
    cells = {
        "SIMILARITY": f"{match.similarity:.0%}",
        "GENRE": genre_cells(match)["GENRE"],
        "SHARED TAGS": ", ".join(match.shared_tags[:_SHOWN_TAG_COUNT]),
    }
    _show(report, match, as_m3u, {"distance": match.distance, **context}, cells)


def _show(
    report: Report, track: Track, as_m3u: bool, record: dict[str, object], cells: dict[str, str]
) -> None:
    if as_m3u:
        report.write(m3u_entry(track).encode())
    else:
        report.row({"track_id": track.track_id, **record, **vars(track)}, cells | name_cells(track))
