"""`tonearm tracks`, `jobs`, `changes`, `move`, `remove` and `relabel`."""

import os
import shlex
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from tonearm import AsyncClient, NotFoundError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.errors import unknown_track
from tonearm.locations import is_url
from tonearm.playlists import HEADER, m3u_entry
from tonearm.results import JobState
from tonearm.searches import Filters
from tonearm.sources import as_text, track_id_for
from tonearm_server.cli.report import Report, genre_cells, name_cells
from tonearm_server.cli.spreadsheet import TrackSheet

_PARALLEL = 8


async def list_tracks(
    client: AsyncClient, report: Report, filters: Filters, as_csv: bool, as_m3u: bool
) -> None:
    count = stale_count = 0
    sheet = TrackSheet(report) if as_csv else None
    if as_m3u:
        report.write(HEADER.encode())
    async for track in client.tracks(**filters):
        if sheet:
            sheet.write(track)
        elif as_m3u:
            report.write(m3u_entry(track).encode())
        else:
            report.row(
                {"track_id": track.track_id, **vars(track)}, genre_cells(track) | name_cells(track)
            )
        count, stale_count = count + 1, stale_count + track.stale
        await report.keep_pace()
    if not count and any(filters.values()):
        report.note("No track passes the filters.")
    elif not count:
        report.note("The catalogue is empty. Fill it with `tonearm add FOLDER`.")
    if stale_count:
        report.note(
            f"{stale_count:,} tracks are from an earlier encoder. `tonearm add` refreshes them."
        )


async def list_changes(client: AsyncClient, report: Report, cursor: str, follows: bool) -> None:
    async for change in client.changes(cursor, follow=follows):
        cursor = change.cursor
        cells = {"STATE": "stored" if change.track else "removed", "TRACK": change.track_id}
        report.row(vars(change), cells)
        await report.keep_pace()
    if cursor:
        report.note(f"Go on from here with --after {shlex.quote(cursor)}")


async def list_jobs(client: AsyncClient, report: Report, states: Sequence[JobState]) -> None:
    async for job in client.jobs(states=states):
        cause = f": {job.error.message} [{job.error.reason}]" if job.error else ""
        created = f"{job.created.astimezone():%Y-%m-%d %H:%M:%S}"
        cells = {"CREATED": created, "KIND": job.kind, "STATE": job.state}
        report.row(vars(job), {**cells, "TRACK": job.track_id + cause})
        await report.keep_pace()


async def remove_tracks(client: AsyncClient, report: Report, names: Sequence[str]) -> None:
    arriving = {job.track_id async for job in client.jobs(states=["receiving", "queued"])}

    async def remove(name: str) -> str:
        track_id = next((one for one in ids_meant(name) if one in arriving), None)
        return (await client.remove(track_id or await known_id(client, name))).track_id

    async with aclosing(EventLoop().each_in_order(names, remove, _PARALLEL)) as results:
        async for name, result in results:
            if isinstance(result, TonearmError):
                report.failure(result, track_id=name)
            else:
                report.row({"track_id": result, "status": "removed"}, {"REMOVED": result})


async def move_tracks(client: AsyncClient, report: Report, old: str, new: str) -> None:
    """The names are ids or parts of ids, or else paths, which may be relative."""
    count = 0
    with report.progress("Moving", None) as advance:
        first = await anext(client.versions(id_prefix=as_text(old), page_size=1), None)
        old = as_text(old) if first and not os.path.isabs(old) else track_id_for(old)
        first = await anext(client.versions(id_prefix=old, page_size=1), None)
        is_one_track = first is not None and first.track_id == old
        is_plain_id = is_one_track and os.sep not in new and not os.path.exists(new)
        is_path = os.path.isabs(old) and not is_plain_id and not is_url(new)
        new = track_id_for(new) if is_path else as_text(new)
        async for old_id, new_id in client.move(old, new):
            report.row({"track_id": new_id, "former_id": old_id, "status": "moved"}, {})
            count += 1
            advance()
    if not count:
        raise NotFoundError(
            "UNKNOWN_TRACK", f"No track lies at or under {old}. See `tonearm tracks`."
        )
    report.note(f"{count:,} tracks moved to {new}.")


async def relabel_catalogue(client: AsyncClient, report: Report, model: str | Path) -> None:
    await client.relabel(model)
    name = model if isinstance(model, str) else model.resolve().name
    report.row({"model": name}, {})
    report.note(f"The catalogue, and all that is added to it, now has the genres of {name}.")


def ids_meant(name: str) -> tuple[str, str]:
    """A name is an id, or else the relative path of a file that was added."""
    return as_text(name), track_id_for(name)


async def known_id(client: AsyncClient, name: str) -> str:
    if not (tracks := await client.get_tracks(ids_meant(name))):
        raise unknown_track(as_text(name))
    return next(iter(tracks))
