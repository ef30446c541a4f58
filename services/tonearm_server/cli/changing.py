"""`tonearm move`, `remove` and `relabel`."""

import os
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from tonearm import AsyncClient, NotFoundError, TonearmError
from tonearm.concurrency import EventLoop
from tonearm.locations import is_url
from tonearm.sources import as_text, track_id_for
from tonearm_server.cli.report import Report
from tonearm_server.cli.track_names import ids_meant, known_id
from tonearm_server.cli.wording import counted

_PARALLEL = 8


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
    report.note(f"{counted(count, 'track')} moved to {new}.")


async def relabel_catalogue(client: AsyncClient, report: Report, model: str | Path) -> None:
    await client.relabel(model)
    name = model if isinstance(model, str) else model.resolve().name
    report.row({"model": name}, {})
    report.note(f"The catalogue, and all that is added to it, now has the genres of {name}.")
