"""The asyncio client: uploads, and all of `operations/`. `Client` runs the same code."""

import hashlib
import os
import uuid
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Iterable,
    Iterator,
)

from tonearm.bulk import Addition, BulkAdder, NewTrack
from tonearm.operations.calls import UPLOAD_SECONDS
from tonearm.operations.changing import Changing
from tonearm.operations.jobs import AsyncSubmittedJob
from tonearm.sources import Audio, Source, open_source
from tonearm.transport import Rpc
from tonearm.v1 import ingest_pb2, track_pb2


class AsyncClient(Changing):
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
            job = await self._call(rpc, lambda: _upload(header, source), timeout, UPLOAD_SECONDS)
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


def _upload(header: ingest_pb2.AddHeader, source: Source) -> Iterator[ingest_pb2.AddRequest]:
    digest = hashlib.sha256()
    for index, (data, is_last) in enumerate(source.chunks()):
        digest.update(data)
        yield ingest_pb2.AddRequest(
            header=None if index else header,
            data=data,
            sha256=digest.hexdigest() if is_last else "",
        )
