"""The asyncio client. Every operation is written here, once; `Client` runs the same code."""

import hashlib
import os
import threading
import time
import uuid
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from tonearm import results
from tonearm.bulk import Addition, BulkAdder, NewTrack
from tonearm.connection import DEFAULT_ADDRESS, Endpoint
from tonearm.edits import Edit, EditFields, edit_batches
from tonearm.errors import DeadlineError, InvalidRequestError, error_for, unknown_track
from tonearm.listening import Pcm, listen
from tonearm.results import (
    Change,
    Classification,
    Job,
    JobState,
    Match,
    Model,
    Moment,
    Track,
)
from tonearm.retries import Caller
from tonearm.searches import (
    Filters,
    SearchOptions,
    Seed,
    filter_message,
    joined,
    one_or_many,
    search_message,
)
from tonearm.sources import Audio, Source, open_source
from tonearm.tape import Live
from tonearm.transport import AsyncTransport, Reply, Requests, Rpc, Transport
from tonearm.v1 import classify_pb2, ingest_pb2, recommend_pb2, track_pb2

_CALL_SECONDS = 120.0
_UPLOAD_SECONDS = 3600.0
_PAGE_SIZE = 1000
_LOOKUP_SIZE = 500
_MOVE_PAGE_SIZE = 200


@dataclass(frozen=True)
class AsyncSubmittedJob(Job):
    """A change that the server has taken, and can no longer lose."""

    _client: "AsyncClient" = field(repr=False, compare=False)

    async def wait(self, *, timeout: float | None = None) -> Job:
        """See `AsyncClient.wait`."""
        return await self._client.wait(self.job_id, timeout=timeout)


class AsyncClient:
    """Calls a Tonearm server. One client serves any number of tasks of one event loop.

    Args:
        address: HOST:PORT of all three services. A name with several addresses is balanced over.
        ingest, classify, recommend: The address of one service, where it differs.
        token, token_file: A bearer token, or a file that holds one and is read at each call.
        ca_file: PEM certificates that vouch for the server, in place of the public authorities.
        tls: By default, on with `ca_file`, and with a token for any host but this machine.
        timeout: Seconds for each call with its retries: by default 120, and 3,600 with audio.
        outage_seconds: How long to keep trying a server that answered before and is now down.
    """

    _transport_class: type[Transport] = AsyncTransport

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        ingest: str | None = None,
        classify: str | None = None,
        recommend: str | None = None,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        tls: bool | None = None,
        timeout: float | None = None,
        outage_seconds: float = 60.0,
    ) -> None:
        addresses = {"Ingest": ingest, "Classify": classify, "Recommend": recommend}
        callers = {
            one: Caller(
                self._transport_class(Endpoint(one, token, token_file, ca_file, tls)),
                outage_seconds,
            )
            for one in {given or address for given in addresses.values()}
        }
        self._callers = {service: callers[given or address] for service, given in addresses.items()}
        self._timeout = timeout
        self._position = 0  # how far Recommend must have read to reflect every job seen here
        self._position_lock = threading.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        for caller in self._callers.values():
            await caller.transport.close()

    async def classify(
        self,
        audio: Audio,
        *,
        model: str | None = None,
        whole_track: bool = False,
        reduce_noise: bool = False,
        timeout: float | None = None,
    ) -> Classification:
        """Tell the genre of a path, bytes or binary file. Nothing is stored.

        A long track is judged from 30 seconds of excerpts, or with `whole_track` from 20 minutes.
        """
        first = classify_pb2.ClassifyRequest(
            model=model or "", whole_track=whole_track, reduce_noise=reduce_noise
        )
        rpc = Rpc("Classify", "Classify", track_pb2.Classification)
        return results.read_classification(await self._call_with_audio(rpc, first, audio, timeout))

    async def analyse(
        self, audio: Audio, *, model: str | None = None, timeout: float | None = None
    ) -> track_pb2.Analysis:
        """Return all that a catalogue would keep, the embedding too. Nothing is stored."""
        first = classify_pb2.ClassifyRequest(model=model or "")
        rpc = Rpc("Classify", "Analyse", track_pb2.Analysis)
        return await self._call_with_audio(rpc, first, audio, timeout)

    def listen(
        self, audio: Audio | Live, *, model: str | None = None, pcm: Pcm | None = None
    ) -> AsyncGenerator[Moment, None]:
        """Yield the genre and tags of every 3 seconds of a file or a live stream.

        A live stream is a pipe, a socket's file, or any iterable of bytes. Give `pcm` for raw
        samples. If the server restarts, the timeline goes on where it was.
        """
        return listen(self._callers["Classify"], audio, model or "", pcm)

    async def models(self, *, timeout: float | None = None) -> list[Model]:
        """List the models that `classify` can name."""
        rpc = Rpc("Classify", "ListModels", classify_pb2.ListModelsResponse)
        reply = await self._call(rpc, classify_pb2.ListModelsRequest, timeout)
        return [results.read_model(model) for model in reply.models]

    async def add(
        self,
        audio: Audio,
        *,
        track_id: str | None = None,
        artist: str | None = None,
        title: str | None = None,
        album: str | None = None,
        version: str | None = None,
        request_id: str | None = None,
        timeout: float | None = None,
    ) -> AsyncSubmittedJob:
        """Upload a track, replacing any of the same id. Returns once it can no longer be lost.

        For a path, `track_id` defaults to the absolute path and `version` to the file's size and
        time. Metadata defaults to the file's tags. Give a `request_id` to make it safe for your
        own program to repeat the call after a restart.
        """
        async with open_source(audio, self._transport_class.concurrency) as source:
            header = ingest_pb2.AddHeader(
                request_id=request_id or uuid.uuid4().hex,
                track_id=source.track_id if track_id is None else track_id,
                metadata=track_pb2.Metadata(artist=artist, title=title, album=album),
                version=source.version if version is None else version,
                size_bytes=source.size_bytes,
            )
            rpc = Rpc("Ingest", "Add", ingest_pb2.Job)
            job = await self._call(rpc, lambda: _upload(header, source), timeout, _UPLOAD_SECONDS)
        return self._submitted(job)

    def add_many(
        self,
        tracks: Iterable[NewTrack | str | os.PathLike[str]] | AsyncIterable[NewTrack],
        *,
        parallel: int = 16,
    ) -> AsyncGenerator[Addition, None]:
        """Add tracks from paths or URLs, and yield what became of each, in order.

        Nothing happens until you iterate. A track whose version has not changed is not read, so
        running the same call again resumes it. A bad file fails alone, in its `Addition.error`.
        """
        return BulkAdder(self, self._transport_class.concurrency).add_all(tracks, parallel)

    async def move(self, old: str, new: str) -> AsyncIterator[tuple[str, str]]:
        """Rename the track `old`, and all under the folder `old`, and yield each pair of ids.

        No audio is needed. If another recording has one of the new ids, nothing is moved.
        """
        old, new = old.rstrip("/\\"), new.rstrip("/\\")
        if not old or any(_is_within(one, other) for one, other in ((old, new), (new, old))):
            raise InvalidRequestError(
                "INVALID_REQUEST", "One name lies within the other. Move by way of a third name."
            )
        taken = {one.track_id: one.sha256 async for one in self.versions(id_prefix=new)}
        async for one in self.versions(id_prefix=old):
            new_id = new + one.track_id.removeprefix(old)
            if _is_within(one.track_id, old) and taken.get(new_id, one.sha256) != one.sha256:
                raise InvalidRequestError(
                    "INVALID_REQUEST", f"Another track has the id {new_id!r}. Remove it first."
                )
        rpc = Rpc("Recommend", "ExportTracks", recommend_pb2.ExportTracksResponse)
        async for page in self._pages(rpc, self._listing(old), _MOVE_PAGE_SIZE):
            tracks = [track for track in page.tracks if _is_within(track.track_id, old)]
            pairs = [(track.track_id, new + track.track_id.removeprefix(old)) for track in tracks]
            for track, (_, new_id) in zip(tracks, pairs, strict=True):
                track.track_id = new_id
            if tracks:
                await self.import_tracks(tracks, remove_ids=[old_id for old_id, _ in pairs])
            for pair in pairs:
                yield pair

    async def remove(
        self, track_id: str, *, request_id: str | None = None, timeout: float | None = None
    ) -> AsyncSubmittedJob:
        """Remove a track, and any upload of it that began earlier. An unknown id is no error."""
        request = ingest_pb2.RemoveRequest(
            request_id=request_id or uuid.uuid4().hex, track_id=track_id
        )
        rpc = Rpc("Ingest", "Remove", ingest_pb2.Job)
        return self._submitted(await self._call(rpc, lambda: request, timeout))

    async def edit(
        self, track_id: str, *, timeout: float | None = None, **fields: Unpack[EditFields]
    ) -> Track:
        """Set a track's metadata, labels or corrected genre, and return it. See `Edit`."""
        await self.edit_many([Edit(track_id, **fields)], timeout=timeout)
        return await self.track(track_id, timeout=timeout)

    async def edit_many(self, edits: Iterable[Edit], *, timeout: float | None = None) -> None:
        """Edit any number of tracks. If one is not in the catalogue, none is changed."""
        batches = list(edit_batches(edits))
        for batch in batches:
            absent = {edit.track_id for edit in batch}
            absent -= {one.track_id async for one in self.versions(track_ids=list(absent))}
            for track_id in sorted(absent):  # this one call makes a replica catch up
                await self.track(track_id, timeout=timeout)
        rpc = Rpc("Ingest", "EditTracks", ingest_pb2.Job)
        for batch in batches:
            request = ingest_pb2.EditTracksRequest(request_id=uuid.uuid4().hex, edits=batch)
            self._noted(await self._call(rpc, partial(copy, request), timeout))

    async def relabel(
        self,
        model: str | os.PathLike[str] | track_pb2.CatalogueModel,
        *,
        timeout: float | None = None,
    ) -> Job:
        """Give every track, and every later one, the genres of another model. No audio is needed.

        A `str` names a shipped model. A `pathlib.Path` is a folder from `tonearm train`.
        """
        if isinstance(model, str):
            model = track_pb2.CatalogueModel(name=model)
        elif isinstance(model, os.PathLike):
            model = _own_model(Path(model).resolve())
        request = ingest_pb2.RelabelRequest(request_id=uuid.uuid4().hex, model=model)
        rpc = Rpc("Ingest", "Relabel", ingest_pb2.Job)
        return self._noted(await self._call(rpc, lambda: request, timeout))

    async def catalogue_model(self) -> track_pb2.CatalogueModel:
        """Return what `relabel` was last given. Its name is empty if it has not been called."""
        request = recommend_pb2.GetCatalogueModelRequest(min_position=self._position)
        rpc = Rpc("Recommend", "GetCatalogueModel", track_pb2.CatalogueModel)
        return await self._call(rpc, lambda: request)

    async def job(self, job_id: str, *, timeout: float | None = None) -> Job:
        """Return a job as it stands."""
        request = ingest_pb2.GetJobRequest(job_id=job_id)
        rpc = Rpc("Ingest", "GetJob", ingest_pb2.Job)
        return self._noted(await self._call(rpc, lambda: request, timeout))

    async def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """Wait until a job is done, by default for as long as it takes, or raise its failure.

        From then on, every answer that this client gets reflects the change.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        request = ingest_pb2.GetJobRequest(job_id=job_id)
        rpc = Rpc("Ingest", "WaitJob", ingest_pb2.Job)
        while True:
            try:
                seconds = min(_CALL_SECONDS, deadline - time.monotonic())
                job = self._noted(await self._call(rpc, lambda: request, seconds))
            except DeadlineError as error:
                message = f"Job {job_id} has not ended yet, and goes on. Wait for it again."
                raise DeadlineError(error.reason, message) from None
            if job.error:
                raise error_for(job.error.reason, job.error.message)
            if job.state == "done":
                return job

    async def jobs(self, *, states: Iterable[JobState] = ()) -> AsyncIterator[Job]:
        """Yield the jobs of the last 7 days, newest first: all, or those in the given states."""
        request = ingest_pb2.ListJobsRequest(
            states=[ingest_pb2.Job.State.Value(f"STATE_{name.upper()}") for name in states]
        )
        rpc = Rpc("Ingest", "ListJobs", ingest_pb2.ListJobsResponse)
        async for page in self._pages(rpc, request):
            for job in page.jobs:
                yield self._noted(job)

    async def similar(
        self,
        seeds: Seed | Sequence[Seed],
        *,
        count: int = 10,
        timeout: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Match]:
        """Return the tracks that sound most like one seed or a list of them, nearest first.

        A `str` is always a track id. A `pathlib.Path`, bytes or a file is audio, and is not stored.
        """
        search = await self._search(count, options, timeout)
        given = one_or_many(seeds)
        if len(given) == 1 and not isinstance(given[0], str | track_pb2.Analysis):
            rpc = Rpc("Recommend", "SimilarToAudio", recommend_pb2.SimilarResponse)
            first = recommend_pb2.SimilarToAudioRequest(search=search)
            reply = await self._call_with_audio(rpc, first, given[0], timeout)
        else:
            search.seeds.extend(await self._seeds(given, timeout))
            rpc = Rpc("Recommend", "Similar", recommend_pb2.SimilarResponse)
            reply = await self._call(
                rpc, lambda: recommend_pb2.SimilarRequest(search=search), timeout
            )
        return [results.read_match(match) for match in reply.matches]

    async def playlist(
        self,
        start: Seed,
        end: Seed,
        *,
        count: int = 12,
        timeout: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Match]:
        """Return tracks that lead from one seed to another in small steps.

        Those of the two that are in the catalogue open and close the list.
        """
        search = await self._search(count, options, timeout)
        first, last = await self._seeds([start, end], timeout)
        request = recommend_pb2.PlaylistRequest(start=first, end=last, search=search)
        rpc = Rpc("Recommend", "Playlist", recommend_pb2.SimilarResponse)
        reply = await self._call(rpc, lambda: request, timeout)
        return [results.read_match(match) for match in reply.matches]

    async def duplicates(self) -> list[list[Track]]:
        """Return the groups of tracks that are one recording, in any format or album."""
        request = recommend_pb2.ListCopiesRequest(min_position=self._position)
        rpc = Rpc("Recommend", "ListCopies", recommend_pb2.ListCopiesResponse)
        pages = self._pages(rpc, request, None)
        groups = joined([(one.track_id, one.copy_id) async for page in pages for one in page.pairs])
        tracks = await self.get_tracks(track_id for group in groups for track_id in group)
        present = ([tracks[one] for one in group if one in tracks] for group in groups)
        return [group for group in present if len(group) > 1]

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

    async def changes(self, cursor: str = "", *, follow: bool = False) -> AsyncIterator[Change]:
        """Yield every track that has changed since a cursor, or with none, the whole catalogue.

        Store each change's cursor along with it, and a mirror can resume after any stop. With
        `follow`, it goes on waiting for changes for ever.
        """
        request = recommend_pb2.ListChangesRequest(cursor=cursor, page_size=_PAGE_SIZE, wait=follow)
        rpc = Rpc("Recommend", "ListChanges", recommend_pb2.ListChangesResponse)
        while True:
            request.min_position = self._position
            page = await self._call(rpc, lambda: request, _CALL_SECONDS if follow else None)
            for change in page.changes:
                request.cursor = change.cursor
                yield results.read_change(change)
            if not (page.changes or follow):
                return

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

    async def versions(
        self,
        *,
        id_prefix: str = "",
        track_ids: Sequence[str] = (),
        size_bytes: int = 0,
        sha256: str = "",
        page_size: int = _PAGE_SIZE,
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

    async def import_tracks(
        self,
        tracks: Sequence[track_pb2.PortableTrack],
        *,
        remove_ids: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Job:
        """Store a batch of exported tracks (200 is a good size), replacing any of the same ids.

        The tracks named in `remove_ids` are removed afterwards, in the same job.
        """
        request = ingest_pb2.ImportTracksRequest(
            request_id=uuid.uuid4().hex, tracks=tracks, remove_ids=remove_ids
        )
        rpc = Rpc("Ingest", "ImportTracks", ingest_pb2.Job)
        return self._noted(await self._call(rpc, lambda: request, timeout))

    async def _call(
        self,
        rpc: Rpc[Reply],
        requests: Callable[[], Requests],
        timeout: float | None = None,
        usual_timeout: float = _CALL_SECONDS,
    ) -> Reply:
        seconds = (self._timeout or usual_timeout) if timeout is None else timeout
        return await self._callers[rpc.service].call(rpc, requests, seconds)

    async def _call_with_audio(
        self, rpc: Rpc[Reply], template: Any, audio: Audio, timeout: float | None
    ) -> Reply:
        def requests() -> Iterator[Any]:
            for data, _ in source.chunks():
                request = copy(template)
                request.data = data
                yield request

        async with open_source(audio, self._transport_class.concurrency) as source:
            return await self._call(rpc, requests, timeout, _UPLOAD_SECONDS)

    async def _search(
        self, count: int, options: SearchOptions, timeout: float | None
    ) -> recommend_pb2.Search:
        others: dict[str, Any] = dict(options)
        avoided = one_or_many(others.pop("avoid", ()))
        search = search_message(count, **others)
        search.avoid.extend(await self._seeds(avoided, timeout))
        search.min_position = self._position
        return search

    async def _seeds(
        self, seeds: Iterable[Seed], timeout: float | None
    ) -> list[recommend_pb2.Seed]:
        messages = []
        for seed in seeds:
            if isinstance(seed, str):
                messages.append(recommend_pb2.Seed(track_id=seed))
            elif isinstance(seed, track_pb2.Analysis):
                messages.append(recommend_pb2.Seed(analysis=seed))
            else:
                messages.append(
                    recommend_pb2.Seed(analysis=await self.analyse(seed, timeout=timeout))
                )
        return messages

    async def _pages(
        self, rpc: Rpc[Any], request: Any, page_size: int | None = _PAGE_SIZE
    ) -> AsyncIterator[Any]:
        if page_size is not None:
            request.page_size = page_size
        while True:
            page = await self._call(rpc, lambda: request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _listing(self, id_prefix: str) -> recommend_pb2.ListTracksRequest:
        return recommend_pb2.ListTracksRequest(id_prefix=id_prefix, min_position=self._position)

    def _noted(self, job: ingest_pb2.Job) -> Job:
        with self._position_lock:
            self._position = max(self._position, job.position)
        return results.read_job(job)

    def _submitted(self, job: ingest_pb2.Job) -> AsyncSubmittedJob:
        return AsyncSubmittedJob(**vars(self._noted(job)), _client=self)


def _own_model(folder: Path) -> track_pb2.CatalogueModel:
    try:
        manifest, arrays = (
            (folder / name).read_bytes() for name in ("manifest.json", "arrays.npz")
        )
    except OSError as error:
        message = f"{folder} is not a model ({error.strerror}). Give a folder from `tonearm train`."
        raise InvalidRequestError("INVALID_REQUEST", message) from error
    return track_pb2.CatalogueModel(name=folder.name, manifest=manifest, arrays=arrays)


def _is_within(name: str, folder: str) -> bool:
    return name == folder or name.startswith((f"{folder}/", f"{folder}\\"))


def _upload(header: ingest_pb2.AddHeader, source: Source) -> Iterator[ingest_pb2.AddRequest]:
    digest = hashlib.sha256()
    for index, (data, is_last) in enumerate(source.chunks()):
        digest.update(data)
        yield ingest_pb2.AddRequest(
            header=None if index else header,
            data=data,
            sha256=digest.hexdigest() if is_last else "",
        )
