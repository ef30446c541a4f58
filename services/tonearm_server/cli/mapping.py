"""`tonearm map`."""

from collections.abc import AsyncIterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from tonearm import AsyncClient
from tonearm.concurrency import EventLoop
from tonearm.v1.track_pb2 import PortableTrack
from tonearm_server.cli.output_files import write_output
from tonearm_server.cli.report import Report
from tonearm_server.cli.wording import counted
from tonearm_server.gaussian.gaussians import TIMBRE_SIZE
from tonearm_server.gaussian.stored import packed
from tonearm_server.models.manifest import SHIPPED
from tonearm_server.pictures.catalogue_map import MapTrack, map_page
from tonearm_server.recommend.ranking import Ranker

_BATCH_SIZE = 500
_PACKED_SIZE = TIMBRE_SIZE * (TIMBRE_SIZE + 3) // 2
_SLOW_TRACK_COUNT = 2000


async def map_catalogue(
    client: AsyncClient, report: Report, out: Path, models: Path | None
) -> None:
    ranker = Ranker(models or SHIPPED)
    # An export has the sound. Only a listing has the genre after `relabel`, and what is stale.
    listed = {track.track_id: MapTrack.of(track) async for track in client.tracks()}
    tracks: list[MapTrack] = []
    rows = np.empty((len(listed), ranker.width), np.float32)
    timbres = np.empty((len(listed), _PACKED_SIZE), np.float32)
    foreign_count = 0
    with report.progress("Reading", len(listed)) as advance:
        async for batch in _batches(client, listed):
            own = slice(len(tracks), len(tracks) + len(batch))
            rows[own] = await EventLoop().offload(
                partial(ranker.rows, [one.analysis for one in batch])
            )
            timbres[own] = [packed(one.analysis.timbre) for one in batch]
            for one in batch:
                tracks.append(track := listed[one.track_id])
                is_foreign = one.analysis.encoder_id != ranker.encoder_version
                foreign_count += is_foreign and not track.is_stale
                advance()

    count, stale_count = len(tracks), sum(track.is_stale for track in tracks)
    if count > _SLOW_TRACK_COUNT:
        report.note(f"Placing {count:,} tracks.")
    page = await EventLoop().offload(
        partial(map_page, tracks, ranker, rows[:count], timbres[:count])
    )
    write_output(out, page)
    report.row({"path": str(out), "track_count": count, "stale_count": stale_count}, {})
    if not count:
        report.note("The catalogue is empty. Fill it with `tonearm add FOLDER`.")
    if stale_count:
        report.note(
            "From an earlier encoder, and placed by timbre alone until `tonearm add` is run: "
            f"{counted(stale_count, 'track')}."
        )
    if foreign_count:
        report.note(
            "The server has another encoder than this Tonearm, so tracks are placed by timbre "
            "alone. Upgrade the older, or give the server's --models."
        )
    report.note(f"The map is in {out}. Open it in a browser.")


async def _batches(
    client: AsyncClient, listed: Mapping[str, MapTrack]
) -> AsyncIterator[list[PortableTrack]]:
    """Tracks that were added since the listing are left for the next map."""
    batch = []
    async for track in client.export_tracks():
        if track.track_id in listed:
            batch.append(track)
        if len(batch) == _BATCH_SIZE:
            yield batch
            batch = []
    if batch:
        yield batch
