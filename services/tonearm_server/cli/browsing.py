"""`tonearm tracks`, `jobs` and `changes`."""

import shlex
from collections.abc import Sequence

from tonearm import AsyncClient
from tonearm.playlists import HEADER, m3u_entry
from tonearm.results import JobState
from tonearm.searches import Filters
from tonearm_server.cli.report import Report, genre_cells, name_cells
from tonearm_server.cli.spreadsheet import TrackSheet
from tonearm_server.cli.wording import counted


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
        stale = counted(stale_count, "track")
        report.note(f"An earlier encoder analysed {stale}. `tonearm add` refreshes them.")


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
