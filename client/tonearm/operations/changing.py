"""Operations that change the catalogue without audio."""

import os
import uuid
from collections.abc import AsyncIterator, Iterable, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Unpack

from tonearm.edits import Edit, EditFields, edit_batches
from tonearm.errors import InvalidRequestError
from tonearm.operations.jobs import AsyncSubmittedJob, Jobs
from tonearm.results import Job, Track
from tonearm.transport import Rpc
from tonearm.v1 import ingest_pb2, recommend_pb2, track_pb2

_MOVE_PAGE_SIZE = 200


class Changing(Jobs):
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

    async def move(self, old: str, new: str) -> AsyncIterator[tuple[str, str]]:
        """Rename the track `old`, and all under the folder `old`, and yield each pair of ids.

        No audio is needed. If another recording has one of the new ids, nothing is moved.
        """
        old, new = old.rstrip("/\\"), new.rstrip("/\\")
        if not old or any(_is_within(one, other) for one, other in ((old, new), (new, old))):
            raise InvalidRequestError(
                "INVALID_REQUEST", "One name lies within the other. Move by way of a third name."
            )
        await self._check_free(old, new)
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

    async def import_tracks(
        self,
        tracks: Sequence[track_pb2.PortableTrack],
        *,
        remove_ids: Sequence[str] = (),
        replace: bool = False,
        timeout: float | None = None,
    ) -> Job:
        """Store a batch of exported tracks (200 is a good size), replacing any of the same ids.

        Metadata and labels that an id had stay, unless the track gives others or `replace` is set.
        The tracks named in `remove_ids` are removed afterwards, in the same job.
        """
        request = ingest_pb2.ImportTracksRequest(
            request_id=uuid.uuid4().hex, tracks=tracks, remove_ids=remove_ids, replace=replace
        )
        rpc = Rpc("Ingest", "ImportTracks", ingest_pb2.Job)
        return self._noted(await self._call(rpc, lambda: request, timeout))

    async def _check_free(self, old: str, new: str) -> None:
        taken = {one.track_id: one.sha256 async for one in self.versions(id_prefix=new)}
        if not taken:
            return
        async for one in self.versions(id_prefix=old):
            new_id = new + one.track_id.removeprefix(old)
            if _is_within(one.track_id, old) and taken.get(new_id, one.sha256) != one.sha256:
                raise InvalidRequestError(
                    "INVALID_REQUEST", f"Another track has the id {new_id!r}. Remove it first."
                )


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
