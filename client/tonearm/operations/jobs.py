"""Operations that follow jobs."""

import time
from collections.abc import (
    AsyncIterator,
    Iterable,
)
from dataclasses import dataclass, field

from tonearm import results
from tonearm.errors import DeadlineError, error_for
from tonearm.operations.calls import CALL_SECONDS
from tonearm.operations.searching import Searching
from tonearm.results import (
    Job,
    JobState,
)
from tonearm.transport import Rpc
from tonearm.v1 import ingest_pb2


@dataclass(frozen=True)
class AsyncSubmittedJob(Job):
    """A change that the server has taken, and can no longer lose."""

    _client: "Jobs" = field(repr=False, compare=False)

    async def wait(self, *, timeout: float | None = None) -> Job:
        """See `AsyncClient.wait`."""
        return await self._client.wait(self.job_id, timeout=timeout)


class Jobs(Searching):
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
                seconds = min(CALL_SECONDS, deadline - time.monotonic())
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

    def _noted(self, job: ingest_pb2.Job) -> Job:
        with self._position_lock:
            self._position = max(self._position, job.position)
        return results.read_job(job)

    def _submitted(self, job: ingest_pb2.Job) -> AsyncSubmittedJob:
        return AsyncSubmittedJob(**vars(self._noted(job)), _client=self)
