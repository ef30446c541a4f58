"""`tonearm edit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tonearm import AsyncClient, Edit, InvalidRequestError, TonearmError, Track
from tonearm.concurrency import EventLoop
from tonearm.edits import FIELDS
from tonearm.errors import unknown_track
from tonearm_server.cli.edit_table import EditRow, read_edit_table
from tonearm_server.cli.report import Report
from tonearm_server.cli.track_names import ids_meant
from tonearm_server.names import folded

_BATCH_COUNT = 500  # a name may mean two ids, and one lookup takes 1,000


async def edit_named(
    client: AsyncClient, report: Report, names: Sequence[str], fields: dict[str, Any]
) -> None:
    rows = [EditRow(ids_meant(one), Edit(one, **fields)) for one in names]
    await _edit(client, report, rows)


async def edit_from_table(client: AsyncClient, report: Report, table: Path) -> None:
    rows = await EventLoop().offload(lambda: read_edit_table(table, report))
    if keys := sorted({key for row in rows for key in row.edit.labels}):
        report.note(f"Labels in the table: {', '.join(keys[:20])}.")
    await _edit(client, report, rows)


async def _edit(client: AsyncClient, report: Report, rows: Sequence[EditRow]) -> None:
    edits: dict[str, Edit] = {}
    disputed: set[str] = set()
    for start in range(0, len(rows), _BATCH_COUNT):
        for edit in await _edits_meant(client, report, rows[start : start + _BATCH_COUNT]):
            both = _joined(edits[edit.track_id], edit) if edit.track_id in edits else edit
            if not both:
                disputed.add(edit.track_id)
            edits[edit.track_id] = both or edit
    for track_id in sorted(disputed):
        del edits[track_id]
        message = "Two rows give it different values. Remove one of them."
        report.failure(InvalidRequestError("INVALID_ROW", message), track_id=track_id)

    changes = [edit for edit in edits.values() if edit != Edit(edit.track_id)]
    counts = Counter(edited=0, unchanged=len(edits) - len(changes))
    with report.progress("Editing", len(changes)) as advance:
        for start in range(0, len(changes), _BATCH_COUNT):
            for track_id in await _store(client, report, changes[start : start + _BATCH_COUNT]):
                report.row({"track_id": track_id, "status": "edited"}, {})
                counts["edited"] += 1
                advance()
            await report.keep_pace()
    report.note(", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) + ".")


async def _edits_meant(client: AsyncClient, report: Report, rows: Sequence[EditRow]) -> list[Edit]:
    """Whole tracks are slow to read: only a listing, or a replica that is behind, needs them."""
    known: set[str] = set()
    if not any(row.is_listing for row in rows):
        ids = [one for row in rows for one in row.candidate_ids]
        known = {one.track_id async for one in client.versions(track_ids=ids)}
    others = (row for row in rows if known.isdisjoint(row.candidate_ids))
    tracks = await client.get_tracks({one for row in others for one in row.candidate_ids})
    edits = []
    for row in rows:
        found = [one for one in row.candidate_ids if one in tracks or one in known]
        if not found:
            report.failure(unknown_track(row.candidate_ids[0]), track_id=row.candidate_ids[0])
        elif row.is_listing:
            edits.append(_changes_only(row, tracks[found[0]]))
        else:
            edits.append(replace(row.edit, track_id=found[0]))
    return edits


async def _store(client: AsyncClient, report: Report, edits: Sequence[Edit]) -> list[str]:
    """Halve a batch that is refused, until the bad edits stand alone."""
    try:
        await client.edit_many(edits)
    except TonearmError as error:
        if error.is_general:
            raise
        if len(edits) == 1:
            report.failure(error, track_id=edits[0].track_id)
            return []
        halves = edits[: len(edits) // 2], edits[len(edits) // 2 :]
        return [one for half in halves for one in await _store(client, report, half)]
    return [edit.track_id for edit in edits]


def _changes_only(row: EditRow, track: Track) -> Edit:
    edit = row.edit
    same: dict[str, Any] = {
        name: None for name in FIELDS if getattr(edit, name) == (getattr(track, name) or "").strip()
    }
    labels = {key: value for key, value in edit.labels.items() if track.labels.get(key) != value}
    if row.lists_all_labels:
        kept = set(map(folded, edit.labels))
        labels |= {key: None for key in track.labels if folded(key) not in kept}
    return replace(edit, track_id=track.track_id, **same, labels=labels)


def _joined(first: Edit, second: Edit) -> Edit | None:
    """None if they disagree."""
    fields = [
        {name: text for name in FIELDS if (text := getattr(edit, name)) is not None}
        for edit in (first, second)
    ]
    labels = [dict(first.labels), dict(second.labels)]
    if any(one | other != other | one for one, other in (fields, labels)):
        return None
    return replace(first, **fields[1], labels=labels[0] | labels[1])
