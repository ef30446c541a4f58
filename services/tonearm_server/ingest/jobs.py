"""Jobs from beginning to end: ordering them, admitting them, and waiting for them."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from weakref import WeakValueDictionary

from tonearm.v1.ingest_pb2 import Job
from tonearm.v1.relay_pb2 import Fact, JobEvent, Upload
from tonearm_server.faults import Fault, Reason, fault_from
from tonearm_server.ingest.job_table import ABANDONED, JobTable
from tonearm_server.relay.interface import Record, Relay
from tonearm_server.relay.mirror import Mirror
from tonearm_server.relay.patience import patiently
from tonearm_server.relay.records import append_event, complete_job, failure_for, queue_upload
from tonearm_server.runtime import metrics
from tonearm_server.runtime.logs import about_job
from tonearm_server.runtime.paging import take_page
from tonearm_server.runtime.settings import MEBIBYTE, Settings
from tonearm_server.runtime.spool import SpooledFile

MAX_BACKLOG_JOBS = 20_000

_MAX_UNRECORDED_ABORTS = 10_000
_WAIT_SECONDS = 10.0
_UPKEEP_SECONDS = 2.0
_ENDED = (Job.STATE_DONE, Job.STATE_FAILED)


class Jobs:
    def __init__(self, relay: Relay, table: JobTable, settings: Settings) -> None:
        self._relay = relay
        self._table = table
        self._run = table.database.run
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._mirror = Mirror(relay.jobs, relay.identity, table.database, self._apply)
        self._watchers: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._aborts: asyncio.Queue[JobEvent] = asyncio.Queue(_MAX_UNRECORDED_ABORTS)
        self._open_count = 0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_up())
            tasks.create_task(self._record_aborts())
            await self._mirror.run()

    async def until_ready(self) -> None:
        await self._mirror.until_caught_up()
        if not self._settings.kafka:  # the only Ingest there is, so nobody is receiving these
            receiving = self._table.newest_first([Job.STATE_RECEIVING])
            for job in await self._run(lambda: list(receiving)):
                await self.record(JobEvent(job_id=job.job_id, aborted=failure_for(ABANDONED)))

    def check_room(self) -> None:
        if self._open_count >= self._settings.max_uploads:
            raise Fault(Reason.BUSY, "The server has all the changes it can take. Try again soon.")

    async def check_backlog(self) -> None:
        """Push back before the backlog can fill a disk or outlast the relay's retention."""
        backlog = await self._run(self._table.backlog)
        retention_seconds = self._relay.audio.retention_seconds
        if (
            backlog.job_count >= MAX_BACKLOG_JOBS
            or backlog.size_bytes >= self._settings.backlog_mib * MEBIBYTE
            or (retention_seconds and backlog.age_seconds > retention_seconds / 3)
        ):
            raise Fault(
                Reason.BUSY,
                f"{backlog.job_count:,} uploads wait for analysis. Try again soon, or run more "
                "Classify workers.",
            )

    @asynccontextmanager
    async def begin(self, job_id: str, requested: JobEvent.Requested) -> AsyncIterator[Job]:
        """Give a change its place in the order. If the body raises, the job is marked aborted."""
        self.check_room()
        self._open_count += 1
        try:
            with about_job(job_id):
                if job := await self.find(job_id):
                    _check_same(job, requested)
                # From here: a write that fails or is cancelled may still have begun the job.
                with self._aborting(job_id):
                    if not job or job.state == Job.STATE_FAILED:
                        job = await self.record(JobEvent(job_id=job_id, requested=requested))
                        _check_same(job, requested)
                    yield job
        finally:
            self._open_count -= 1

    async def record(self, event: JobEvent) -> Job:
        await self._mirror.reach(await append_event(self._relay, event))
        return await self.get(event.job_id)

    async def queue(self, upload: Upload, file: SpooledFile) -> Job:
        with metrics.STAGE_SECONDS.labels("relay").time():
            position = await queue_upload(self._relay, upload, file.path, file.size_bytes)
        await self._mirror.reach(position)
        return await self.get(upload.header.request_id)

    async def complete(self, job: Job, facts: Sequence[Fact]) -> Job:
        if job.state != Job.STATE_DONE:
            await self._mirror.reach(
                await complete_job(self._relay, job.job_id, job.revision, facts)
            )
        return await self.get(job.job_id)

    async def find(self, job_id: str) -> Job | None:
        return await self._run(lambda: self._table.get(job_id))

    async def get(self, job_id: str) -> Job:
        job = await self.find(job_id)
        # Another replica may have acknowledged what this one has yet to read.
        if job is None or job.state == Job.STATE_FAILED:
            await self._mirror.catch_up()
            job = await self.find(job_id)
        if job is None:
            raise Fault(Reason.UNKNOWN_JOB, "There is no such job. Jobs are kept for 7 days.")
        return job

    async def wait(self, job_id: str) -> Job:
        changed = self._watchers.setdefault(job_id, asyncio.Event())
        deadline = self._loop.time() + _WAIT_SECONDS
        while (job := await self.get(job_id)).state not in _ENDED:
            try:
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
            except TimeoutError:
                break
            changed = self._watchers.setdefault(job_id, asyncio.Event())
        return job

    async def page(
        self, states: Sequence[int], page_size: int, before_revision: int | None
    ) -> tuple[list[Job], bool]:
        await self._mirror.catch_up()
        return await self._run(
            lambda: take_page(self._table.newest_first(states, before_revision), page_size)
        )

    @contextmanager
    def _aborting(self, job_id: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            fault = ABANDONED if isinstance(error, asyncio.CancelledError) else fault_from(error)
            if fault.reason is not Reason.REQUEST_ID_REUSED:  # then the job is another call's
                with suppress(asyncio.QueueFull):  # then it expires in time
                    self._aborts.put_nowait(JobEvent(job_id=job_id, aborted=failure_for(fault)))
            raise

    def _apply(self, records: Sequence[Record]) -> None:
        self._loop.call_soon_threadsafe(self._wake, self._table.apply(records))

    def _wake(self, job_ids: set[str]) -> None:
        for job_id in job_ids:
            if changed := self._watchers.pop(job_id, None):
                changed.set()

    async def _keep_up(self) -> None:
        while True:
            with suppress(Fault):
                await self._mirror.catch_up()  # a job is not overdue if we are only behind
                self._wake(await patiently(partial(self._run, self._table.expire)))
            backlog = await self._run(self._table.backlog)
            metrics.BACKLOG_JOBS.set(backlog.job_count)
            metrics.BACKLOG_BYTES.set(backlog.size_bytes)
            metrics.BACKLOG_AGE.set(backlog.age_seconds)
            await asyncio.sleep(_UPKEEP_SECONDS)

    async def _record_aborts(self) -> None:
        while True:
            event = await self._aborts.get()
            await patiently(partial(append_event, self._relay, event))


def reused() -> Fault:
    return Fault(
        Reason.REQUEST_ID_REUSED, "That request id was used for another change. Give a new one."
    )


def _check_same(job: Job, requested: JobEvent.Requested) -> None:
    if (job.kind, job.track_id) != (requested.kind, requested.track_id):
        raise reused()
    if not job.track_id and job.version != requested.version:
        raise reused()
