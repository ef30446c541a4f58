"""Recommend's RPCs."""

from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import TypeVar

from tonearm.v1 import recommend_pb2_grpc
from tonearm.v1.classify_pb2 import ClassifyRequest
from tonearm.v1.recommend_pb2 import (
    BatchGetTracksRequest,
    BatchGetTracksResponse,
    Change,
    ExportTracksResponse,
    GetCatalogueModelRequest,
    GetTrackRequest,
    ListChangesRequest,
    ListChangesResponse,
    ListCopiesRequest,
    ListCopiesResponse,
    ListTracksRequest,
    ListTracksResponse,
    ListVersionsRequest,
    ListVersionsResponse,
    Match,
    PlaylistRequest,
    Search,
    Seed,
    SimilarRequest,
    SimilarResponse,
    SimilarToAudioRequest,
    TrackVersion,
)
from tonearm.v1.track_pb2 import CatalogueModel, PortableTrack, Track
from tonearm_server.faults import Fault, Reason
from tonearm_server.recommend import validation
from tonearm_server.recommend.classify_client import Analyse
from tonearm_server.recommend.copies import pairs_of_copies
from tonearm_server.recommend.feed import Cursor
from tonearm_server.recommend.recommender import Recommender, unknown_track
from tonearm_server.recommend.replica import Replica
from tonearm_server.runtime.interception import Context
from tonearm_server.runtime.paging import take_page
from tonearm_server.runtime.spool import first_message, stream_data

Listed = TypeVar("Listed", Track, TrackVersion, PortableTrack)

_COPIES_PAGE_SIZE = 500


class RecommendService(recommend_pb2_grpc.RecommendServicer):
    def __init__(self, replica: Replica, analyse: Analyse) -> None:
        self._replica = replica
        self._catalogue = replica.catalogue
        self._recommender = Recommender(replica.catalogue)
        self._analyse = analyse

    async def Similar(self, request: SimilarRequest, context: Context) -> SimilarResponse:
        search = request.search
        if request.track_id:
            search.seeds.insert(0, Seed(track_id=request.track_id))
        if not search.seeds:
            raise Fault(Reason.INVALID_REQUEST, "There is no seed. Give a track id.")
        validation.checked_search(search, search.seeds)
        return await self._answer(search, lambda: self._recommender.similar(search))

    async def SimilarToAudio(
        self, request_iterator: AsyncIterator[SimilarToAudioRequest], context: Context
    ) -> SimilarResponse:
        first = await first_message(request_iterator)
        search = validation.checked_search(first.search, first.search.seeds)
        chunks = stream_data(first, request_iterator)
        analysis = await self._analyse(ClassifyRequest(data=data) async for data in chunks)
        search.seeds.insert(0, Seed(analysis=analysis))
        return await self._answer(search, lambda: self._recommender.similar(search))

    async def Playlist(self, request: PlaylistRequest, context: Context) -> SimilarResponse:
        search = validation.checked_playlist(request)
        return await self._answer(
            search, lambda: self._recommender.playlist(request.start, request.end, search)
        )

    async def ListCopies(self, request: ListCopiesRequest, context: Context) -> ListCopiesResponse:
        def pairs_by_track() -> Iterator[ListCopiesResponse]:
            catalogue = self._catalogue
            following = catalogue.slots.in_order("", request.page_token, catalogue.index.is_used)
            tracks = dict(islice(following, _COPIES_PAGE_SIZE))
            found = {one: ListCopiesResponse(next_page_token=one) for one in tracks.values()}
            for track_id, copy_id in pairs_of_copies(catalogue, list(tracks)) if tracks else ():
                found[track_id].pairs.add(track_id=track_id, copy_id=copy_id)
            return iter(found.values())

        reply = ListCopiesResponse()
        found = await self._replica.read(request.min_position, pairs_by_track)
        for part in take_page(found, _COPIES_PAGE_SIZE)[0]:
            reply.MergeFrom(part)
        return reply

    async def GetTrack(self, request: GetTrackRequest, context: Context) -> Track:
        def find() -> Track:
            if not (track := self._catalogue.track(request.track_id)):
                raise unknown_track(request.track_id)
            return track

        return await self._replica.read(request.min_position, find)

    async def BatchGetTracks(
        self, request: BatchGetTracksRequest, context: Context
    ) -> BatchGetTracksResponse:
        def find() -> list[Track]:
            tracks = (self._catalogue.track(one) or Track() for one in request.track_ids)
            return take_page(tracks, validation.MAX_COUNT)[0]

        validation.check_length("ids", request.track_ids)
        position = self._replica.position
        tracks = await self._replica.read(request.min_position, find)
        if not all(track.track_id for track in tracks):
            await self._replica.catch_up()
            if self._replica.position > position:
                tracks = await self._replica.read(0, find)
        return BatchGetTracksResponse(
            tracks=[track for track in tracks if track.track_id],
            remaining_count=len(request.track_ids) - len(tracks),
        )

    async def ListChanges(
        self, request: ListChangesRequest, context: Context
    ) -> ListChangesResponse:
        identity = self._replica.relay_identity
        cursor = Cursor.parse(request.cursor, identity)

        def find() -> list[Change]:
            changes = (
                Change(
                    track_id=one.track_id,
                    track=self._catalogue.track(one.track_id),
                    cursor=one.text(identity),
                )
                for one in self._catalogue.feed.after(cursor)
            )
            return take_page(changes, request.page_size)[0]

        position = self._replica.position
        changes = await self._replica.read(max(request.min_position, cursor.position + 1), find)
        if not changes:
            await (self._replica.until_past(position) if request.wait else self._replica.catch_up())
            changes = await self._replica.read(0, find)
        return ListChangesResponse(changes=changes)

    async def ListTracks(self, request: ListTracksRequest, context: Context) -> ListTracksResponse:
        catalogue = self._catalogue
        tracks, token = await self._page(
            request, lambda: filter(None, map(catalogue.track, catalogue.listing(request)))
        )
        return ListTracksResponse(tracks=tracks, next_page_token=token)

    async def ListVersions(
        self, request: ListVersionsRequest, context: Context
    ) -> ListVersionsResponse:
        validation.check_length("ids", request.track_ids)
        tracks, token = await self._page(request, lambda: self._catalogue.versions(request))
        return ListVersionsResponse(tracks=tracks, next_page_token=token)

    async def GetCatalogueModel(
        self, request: GetCatalogueModelRequest, context: Context
    ) -> CatalogueModel:
        return await self._replica.read(request.min_position, self._catalogue.facts.model)

    async def ExportTracks(
        self, request: ListTracksRequest, context: Context
    ) -> ExportTracksResponse:
        catalogue = self._catalogue
        tracks, token = await self._page(
            request, lambda: filter(None, map(catalogue.facts.track, catalogue.listing(request)))
        )
        return ExportTracksResponse(tracks=tracks, next_page_token=token)

    async def _answer(self, search: Search, find: Callable[[], list[Match]]) -> SimilarResponse:
        by_genre = bool(search.filter.genres)
        matches = await self._replica.read(search.min_position, find, by_genre=by_genre)
        return SimilarResponse(matches=take_page(matches, validation.MAX_COUNT)[0])

    async def _page(
        self,
        request: ListTracksRequest | ListVersionsRequest,
        listing: Callable[[], Iterator[Listed]],
    ) -> tuple[list[Listed], str]:
        by_genre = False
        if isinstance(request, ListTracksRequest):
            validation.check_filter(request.filter)
            by_genre = bool(request.filter.genres)
        tracks, more = await self._replica.read(
            request.min_position, lambda: take_page(listing(), request.page_size), by_genre=by_genre
        )
        return tracks, tracks[-1].track_id if more else ""
