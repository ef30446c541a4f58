"""Adding many tracks, doing for each the least that brings the catalogue up to date."""

import os
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from tonearm.concurrency import Concurrency, as_async
from tonearm.errors import InvalidRequestError, NotFoundError, TonearmError
from tonearm.locations import LocalFile, RemoteFile, folder_left_behind, is_url
from tonearm.results import Job, Track
from tonearm.sources import Audio
from tonearm.v1.recommend_pb2 import TrackVersion
from tonearm.v1.track_pb2 import Metadata

if TYPE_CHECKING:
    from tonearm.async_client import AsyncClient

Status = Literal["added", "unchanged", "updated", "moved", "failed"]

_LOOKUP_COUNT = 500


@dataclass(frozen=True)
class NewTrack:
    """A track for `add_many`. Fields that are left out default as in `add`."""

    location: str | os.PathLike[str]  # a path, or a URL that fsspec can read
    track_id: str | None = None
    version: str | None = None  # if given and unchanged, the file is not even looked at
    artist: str | None = None
    title: str | None = None
    album: str | None = None

    def __post_init__(self) -> None:
        for name in ("track_id", "version"):  # databases often hold these as numbers
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))


@dataclass(frozen=True)
class Addition:
    """What became of one track. "updated" and "moved" needed no analysis."""

    source: NewTrack
    track_id: str
    status: Status
    track: Track | None = None  # unless unchanged or failed
    error: TonearmError | None = None


@dataclass
class _Item:
    source: NewTrack
    file: LocalFile | RemoteFile
    track_id: str
    stored: TrackVersion | None = None


class BulkAdder:
    def __init__(self, client: "AsyncClient", concurrency: Concurrency) -> None:
        self._client = client
        self._concurrency = concurrency
        self._queued: dict[str, Job] = {}
        self._claims: dict[str, object] = {}
        self._all_sizes: set[int] | None = None  # known only if the catalogue began empty

    async def add_all(
        self,
        tracks: Iterable[NewTrack | str | os.PathLike[str]] | AsyncIterable[NewTrack],
        parallel: int,
    ) -> AsyncGenerator[Addition, None]:
        # Jobs are read before tracks, so that one that ends in between is seen in either.
        async for job in self._client.jobs(states=["queued"]):
            self._queued.setdefault(job.track_id, job)
        any_track = await anext(self._client.versions(page_size=1), None)
        if any_track is None and not self._queued:
            self._all_sizes = set()
        results = self._concurrency.each_in_order(self._looked_up(tracks), self._add, parallel)
        async with aclosing(results):
            async for item, result in results:
                if isinstance(result, TonearmError):
                    yield Addition(item.source, item.track_id, "failed", error=result)
                else:
                    yield Addition(item.source, item.track_id, *result)

    async def _looked_up(
        self, tracks: Iterable[NewTrack | str | os.PathLike[str]] | AsyncIterable[NewTrack]
    ) -> AsyncIterator[_Item]:
        batch: list[_Item] = []
        async for given in as_async(tracks):
            source = given if isinstance(given, NewTrack) else NewTrack(given)
            location = os.fspath(source.location)
            file = RemoteFile(location) if is_url(location) else LocalFile(location)
            batch.append(
                _Item(
                    source, file, file.default_id() if source.track_id is None else source.track_id
                )
            )
            if len(batch) == _LOOKUP_COUNT:
                for item in await self._with_stored(batch):
                    yield item
                batch = []
        for item in await self._with_stored(batch):
            yield item

    async def _with_stored(self, batch: list[_Item]) -> list[_Item]:
        if batch:
            versions = self._client.versions(track_ids=[item.track_id for item in batch])
            stored = {track.track_id: track async for track in versions if not track.stale}
            for item in batch:
                item.stored = stored.get(item.track_id)
        return batch

    async def _add(self, item: _Item) -> tuple[Status, Track | None]:
        source, file, client = item.source, item.file, self._client
        if source.track_id is None and isinstance(file, RemoteFile) and file.has_query:
            raise InvalidRequestError(
                "INVALID_REQUEST", "A URL with a query cannot serve as an id. Give the track one."
            )
        version = source.version
        if version is None:
            is_local = isinstance(file, LocalFile)
            version = file.version() if is_local else await self._concurrency.offload(file.version)
        metadata = Metadata(artist=source.artist, title=source.title, album=source.album)

        status: Status | None
        if job := self._queued.get(item.track_id):  # an earlier run's, which would overwrite ours
            item.stored = None
            if version and job.version == version:
                await client.wait(job.job_id)
                await self._with_stored([item])
            status = await self._reuse_own(item, version, metadata) and "added"
        else:
            status = await self._reuse_own(item, version, metadata)
            if not status and isinstance(file, LocalFile):
                status = await self._reuse_by_content(item, file, version, metadata)
        if not status:
            await self._upload(item, version)
        elif status == "unchanged":
            return status, None
        return status or "added", await client.track(item.track_id)

    async def _reuse_own(self, item: _Item, version: str, metadata: Metadata) -> Status | None:
        if not (item.stored and version and item.stored.version == version):
            return None
        if all(field in item.stored.metadata.ListFields() for field in metadata.ListFields()):
            return "unchanged"
        await self._copy(item.track_id, item, version, metadata)
        return "updated"

    async def _reuse_by_content(
        self, item: _Item, file: LocalFile, version: str, metadata: Metadata
    ) -> Status | None:
        """A file that was touched, renamed or moved has been analysed already."""
        if not await self._is_stored_size(file.size_bytes()):
            return None
        sha256 = await self._concurrency.offload(file.sha256)
        if item.stored and item.stored.sha256 == sha256:
            await self._copy(item.track_id, item, version, metadata)
            return "updated" if metadata.ListFields() else "unchanged"
        if item.source.track_id is not None:
            return None
        absent_id = None
        async for twin in self._client.versions(sha256=sha256):
            if not twin.stale and (left_behind := folder_left_behind(twin.track_id)):
                if file.came_from(twin.track_id, left_behind) and self._claim(twin.track_id):
                    await self._copy(twin.track_id, item, version, metadata, removes=True)
                    return "moved"
                absent_id = twin.track_id
        if absent_id:
            with suppress(NotFoundError):  # another copy has taken it over
                await self._copy(absent_id, item, version, metadata)
                return "added"
        return None

    async def _is_stored_size(self, size_bytes: int) -> bool:
        if self._all_sizes is not None and size_bytes not in self._all_sizes:
            self._all_sizes.add(size_bytes)
            return False
        alike = self._client.versions(size_bytes=size_bytes, page_size=1)
        return bool(size_bytes and await anext(alike, None))

    def _claim(self, track_id: str) -> bool:
        """Of several copies of a file that has moved, only one takes over its track."""
        claim = object()
        return self._claims.setdefault(track_id, claim) is claim

    async def _copy(
        self, from_id: str, item: _Item, version: str, metadata: Metadata, *, removes: bool = False
    ) -> None:
        track = await self._client.export_track(from_id)
        track.track_id, track.analysis.version = item.track_id, version
        track.metadata.MergeFrom(metadata)
        await self._client.import_tracks([track], remove_ids=[from_id] if removes else [])

    async def _upload(self, item: _Item, version: str) -> None:
        source, file = item.source, item.file
        with ExitStack() as stack:
            audio: Audio
            if isinstance(file, LocalFile):
                audio = file.path
            else:
                audio = stack.enter_context(await self._concurrency.offload(file.download))
            job = await self._client.add(
                audio,
                track_id=item.track_id,
                version=version,
                artist=source.artist,
                title=source.title,
                album=source.album,
            )
        await job.wait()
