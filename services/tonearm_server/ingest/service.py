"""Ingest's RPCs."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from tonearm.v1 import ingest_pb2_grpc
from tonearm.v1.ingest_pb2 import (
    AddHeader,
    AddRequest,
    EditTracksRequest,
    GetJobRequest,
    ImportTracksRequest,
    Job,
    ListJobsRequest,
    ListJobsResponse,
    RelabelRequest,
    RemoveRequest,
)
from tonearm.v1.relay_pb2 import Fact, JobEvent, Upload
from tonearm_server.faults import Fault, Reason
from tonearm_server.ingest import validation
from tonearm_server.ingest.jobs import Jobs, reused
from tonearm_server.models.manifest import SHIPPED
from tonearm_server.relay.records import given_facts, track_facts
from tonearm_server.runtime.interception import Context
from tonearm_server.runtime.spool import Spool, SpooledFile, first_message, next_message

logger = logging.getLogger(__name__)

_MAX_TOKEN_DIGITS = 18
_MAX_REMOVALS = 1000


class IngestService(ingest_pb2_grpc.IngestServicer):
    def __init__(self, jobs: Jobs, spool: Spool, models: Path = SHIPPED) -> None:
        self._models = models
        self._jobs = jobs
        self._spool = spool

    async def Add(self, request_iterator: AsyncIterator[AddRequest], context: Context) -> Job:
        self._jobs.check_room()  # before a message takes up memory
        arriving = _Arriving(await first_message(request_iterator), request_iterator)
        header = arriving.header
        validation.check_request_id(header.request_id)
        validation.check_track_id(header.track_id)
        validation.check_text("version", header.version)
        validation.check_metadata(header.metadata)
        self._spool.admit(header.size_bytes)
        await self._jobs.check_backlog()

        requested = JobEvent.Requested(
            kind=Job.KIND_ADD, track_id=header.track_id, version=header.version
        )
        async with (
            self._jobs.begin(header.request_id, requested) as job,
            self._spool.receive(arriving.chunks, hashed=True) as file,
        ):
            _verify(file, arriving.sha256.lower())
            if job.sha256 not in ("", file.sha256):
                raise reused()
            if job.sha256 and job.state != Job.STATE_RECEIVING:
                return job  # a retry of a call that had gone through
            upload = Upload(header=header, revision=job.revision, sha256=file.sha256)
            job = await self._jobs.queue(upload, file)
            logger.info("Queued %r, %d bytes", header.track_id, file.size_bytes)
            return job

    async def Remove(self, request: RemoveRequest, context: Context) -> Job:
        validation.check_request_id(request.request_id)
        validation.check_track_id(request.track_id)
        requested = JobEvent.Requested(kind=Job.KIND_REMOVE, track_id=request.track_id)
        async with self._jobs.begin(request.request_id, requested) as job:
            logger.info("Removing %r", request.track_id)
            return await self._jobs.complete(job, [Fact(track_id=request.track_id, removal=True)])

    async def ImportTracks(self, request: ImportTracksRequest, context: Context) -> Job:
        def checked_facts() -> list[Fact]:
            facts = []
            for track in request.tracks:
                validation.check_portable(track)
                facts += track_facts(track.track_id, track.metadata, track.analysis)
                if request.replace:  # it voids only earlier revisions, so the track never vanishes
                    facts.append(Fact(track_id=track.track_id, removal=True))
            for track_id in request.remove_ids:
                validation.check_track_id(track_id)
            if {track.track_id for track in request.tracks} & set(request.remove_ids):
                raise Fault(Reason.INVALID_REQUEST, "A track is both stored and removed. Choose.")
            return facts + [Fact(track_id=one, removal=True) for one in request.remove_ids]

        if len(request.remove_ids) > _MAX_REMOVALS:
            raise Fault(Reason.INVALID_REQUEST, f"Remove at most {_MAX_REMOVALS:,} tracks a call.")
        if not (facts := await asyncio.to_thread(checked_facts)):
            raise Fault(Reason.INVALID_REQUEST, "There are no tracks to import. Send at least one.")
        return await self._store(Job.KIND_IMPORT, request, facts)

    async def EditTracks(self, request: EditTracksRequest, context: Context) -> Job:
        def checked_facts() -> list[Fact]:
            validation.check_edits(request.edits)
            facts = []
            for edit in request.edits:
                facts += given_facts(edit.track_id, edit.metadata)
                facts += [Fact(track_id=edit.track_id, cleared=name) for name in set(edit.clear)]
            return facts

        if not (facts := await asyncio.to_thread(checked_facts)):
            raise Fault(Reason.INVALID_REQUEST, "The edit changes nothing. Give a field or label.")
        return await self._store(Job.KIND_EDIT, request, facts)

    async def Relabel(self, request: RelabelRequest, context: Context) -> Job:
        await asyncio.to_thread(validation.check_model, request.model, self._models)
        return await self._store(Job.KIND_RELABEL, request, [Fact(model=request.model)])

    async def GetJob(self, request: GetJobRequest, context: Context) -> Job:
        return await self._jobs.get(request.job_id)

    async def WaitJob(self, request: GetJobRequest, context: Context) -> Job:
        return await self._jobs.wait(request.job_id)

    async def ListJobs(self, request: ListJobsRequest, context: Context) -> ListJobsResponse:
        token = request.page_token
        if token and not (token.isdecimal() and len(token) <= _MAX_TOKEN_DIGITS):
            raise Fault(Reason.INVALID_REQUEST, "The page token is not ours. Pass it on unchanged.")
        states = [state for state in Job.State.values() if state in request.states]
        jobs, more = await self._jobs.page(states, request.page_size, int(token) if token else None)
        return ListJobsResponse(jobs=jobs, next_page_token=str(jobs[-1].revision) if more else "")

    async def _store(
        self,
        kind: Job.Kind.ValueType,
        request: ImportTracksRequest | EditTracksRequest | RelabelRequest,
        facts: list[Fact],
    ) -> Job:
        validation.check_request_id(request.request_id)
        # There is no track id by which to tell a retry from a reuse of its request id.
        digest = hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()
        requested = JobEvent.Requested(kind=kind, version=digest)
        async with self._jobs.begin(request.request_id, requested) as job:
            logger.info("Storing %d facts", len(facts))
            return await self._jobs.complete(job, facts)


class _Arriving:
    """An upload's messages, taken apart so that none stays in memory with its audio."""

    def __init__(self, first: AddRequest, rest: AsyncIterator[AddRequest]) -> None:
        self.header = AddHeader()
        self.header.CopyFrom(first.header)  # a view would keep its whole message
        self.sha256 = ""  # as the latest message gives it
        self.chunks = self._chunks(first, rest)

    async def _chunks(
        self, message: AddRequest | None, rest: AsyncIterator[AddRequest]
    ) -> AsyncIterator[bytes]:
        while message is not None:
            self.sha256 = message.sha256
            yield message.data
            message = await next_message(rest)


def _verify(file: SpooledFile, claimed: str) -> None:
    if not claimed:  # which is also how a caller that hung up looks
        raise Fault(
            Reason.UPLOAD_ABANDONED,
            "The upload ended without its SHA-256. Send it in the last message.",
        )
    if claimed != file.sha256:
        raise Fault(
            Reason.CHECKSUM_MISMATCH, "The upload does not match its SHA-256. Send it again."
        )
