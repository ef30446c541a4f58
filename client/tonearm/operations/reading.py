"""Operations that read the catalogue."""

from collections.abc import AsyncIterator, Iterable, Sequence
from copy import copy
from functools import partial
from typing import Unpack

from tonearm import results
from tonearm.errors import unknown_track
from tonearm.operations.analysing import Analysing
from tonearm.operations.calls import CALL_SECONDS, PAGE_SIZE
from tonearm.results import Change, Track
from tonearm.searches import Filters, filter_message, one_or_many
from tonearm.transport import Rpc
from tonearm.v1 import recommend_pb2, track_pb2

_LOOKUP_SIZE = 500


class Reading(Analysing):
    async def track(self, track_id: str, *, timeout: float | None = None) -> Track:
        """Return one track, or raise `NotFoundError`."""
        request = recommend_pb2.GetTrackRequest(track_id=track_id, min_position=self._position)
        rpc = Rpc("Recommend", "GetTrack", track_pb2.Track)
        return results.read_track(await self._call(rpc, lambda: request, timeout))

    async def get_tracks(
        self, track_ids: Iterable[str], *, timeout: float | None = None
    ) -> dict[str, Track]:
        """Return any number of tracks by id, in the order given. Unknown ids are left out."""
        rpc = Rpc("Recommend", "BatchGetTracks", recommend_pb2.BatchGetTracksResponse)
        tracks: dict[str, Track] = {}
        wanted, done_count = one_or_many(track_ids), 0
        while batch := wanted[done_count : done_count + _LOOKUP_SIZE]:
            request = recommend_pb2.BatchGetTracksRequest(
                track_ids=batch, min_position=self._position
            )
            reply = await self._call(rpc, partial(copy, request), timeout)
            tracks |= {track.track_id: results.read_track(track) for track in reply.tracks}
            done_count += len(batch) - reply.remaining_count
        return tracks

    async def tracks(
        self, *, id_prefix: str = "", **filters: Unpack[Filters]
    ) -> AsyncIterator[Track]:
        """Yield the tracks that pass the filters, in the order of their ids."""
        request = self._listing(id_prefix)
        request.filter.CopyFrom(filter_message(filters))
        rpc = Rpc("Recommend", "ListTracks", recommend_pb2.ListTracksResponse)
        async for page in self._pages(rpc, request):
            for track in page.tracks:
                yield results.read_track(track)

    async def changes(self, cursor: str = "", *, follow: bool = False) -> AsyncIterator[Change]:
        """Yield every track that has changed since a cursor, or with none, the whole catalogue.

        Store each change's cursor along with it, and a mirror can resume after any stop. With
        `follow`, it goes on waiting for changes for ever.
        """
        request = recommend_pb2.ListChangesRequest(cursor=cursor, page_size=PAGE_SIZE, wait=follow)
        rpc = Rpc("Recommend", "ListChanges", recommend_pb2.ListChangesResponse)
        while True:
            request.min_position = self._position
            page = await self._call(rpc, lambda: request, CALL_SECONDS if follow else None)
            for change in page.changes:
                request.cursor = change.cursor
                yield results.read_change(change)
            if not (page.changes or follow):
                return

    async def versions(
        self,
        *,
        id_prefix: str = "",
        track_ids: Sequence[str] = (),
        size_bytes: int = 0,
        sha256: str = "",
        page_size: int = PAGE_SIZE,
    ) -> AsyncIterator[recommend_pb2.TrackVersion]:
        """Yield which file each track was made from: far quicker than `tracks`."""
        request = recommend_pb2.ListVersionsRequest(
            id_prefix=id_prefix,
            track_ids=track_ids,
            size_bytes=size_bytes,
            sha256=sha256,
            min_position=self._position,
        )
        rpc = Rpc("Recommend", "ListVersions", recommend_pb2.ListVersionsResponse)
        async for page in self._pages(rpc, request, page_size):
            for track in page.tracks:
                yield track

    async def export_track(self, track_id: str) -> track_pb2.PortableTrack:
        """Return one track in full, or raise `NotFoundError`."""
        request = self._listing(track_id)
        request.page_size = 1
        rpc = Rpc("Recommend", "ExportTracks", recommend_pb2.ExportTracksResponse)
        for track in (await self._call(rpc, lambda: request)).tracks:
            if track.track_id == track_id:
                return track
        raise unknown_track(track_id)

    async def export_tracks(self) -> AsyncIterator[track_pb2.PortableTrack]:
        """Yield every track in full, as the messages that `import_tracks` takes."""
        rpc = Rpc("Recommend", "ExportTracks", recommend_pb2.ExportTracksResponse)
        async for page in self._pages(rpc, self._listing("")):
            for track in page.tracks:
                yield track

    async def catalogue_model(self) -> track_pb2.CatalogueModel:
        """Return what `relabel` was last given. Its name is empty if it has not been called."""
        request = recommend_pb2.GetCatalogueModelRequest(min_position=self._position)
        rpc = Rpc("Recommend", "GetCatalogueModel", track_pb2.CatalogueModel)
        return await self._call(rpc, lambda: request)

    def _listing(self, id_prefix: str) -> recommend_pb2.ListTracksRequest:
        return recommend_pb2.ListTracksRequest(id_prefix=id_prefix, min_position=self._position)
