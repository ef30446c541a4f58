"""The pool of analysis processes. A crash or a hang in one costs one file, and nothing else."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from tonearm.v1.track_pb2 import Analysis
from tonearm_server.classify.process import ChildProcess, Reply, result_of
from tonearm_server.faults import Fault, Reason
from tonearm_server.runtime import metrics

logger = logging.getLogger(__name__)

TRY_COUNT = 3
MAX_FILES_A_WORKER = 20  # about a second of work


class Workers:
    """Processes start when first needed, so a command that analyses nothing pays for none."""

    def __init__(
        self, models: Path, count: int, analysis_seconds: float, own_models: Sequence[Path] = ()
    ) -> None:
        self.count = count
        self._analysis_seconds = analysis_seconds
        self._all = [ChildProcess("worker", [models, *own_models]) for _ in range(count)]
        self._idle = list(self._all)  # a stack: light use keeps to one warm process
        self._turns = asyncio.Semaphore(count)
        self._file_count = 0  # being analysed, or waiting for it

    async def start_all(self) -> None:
        """Find a bad model at start-up, and not at the first file."""
        await asyncio.gather(*(worker.start() for worker in self._all))

    async def start_first(self) -> None:
        """As `start_all`, at the cost of only the process that the first file will go to."""
        await self._idle[-1].start()

    async def close(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self._all))

    def check_room(self) -> None:
        """A longer queue would add no throughput, and make every caller late in place of some."""
        if self._file_count >= MAX_FILES_A_WORKER * self.count:
            raise Fault(Reason.BUSY, "The server has all the files it can take. Try again soon.")

    async def analyse(self, path: Path, model: str, **options: bool) -> Analysis:
        async with self._idle_worker() as worker:
            options["spare_core"] = 2 * self._file_count <= self.count
            request: dict[str, object] = {"path": str(path), "model": model, **options}
            reply = await self._ask_with_tries(worker, request)
        analysis = Analysis.FromString(result_of(reply))
        for stage, seconds in reply["stage_seconds"].items():
            metrics.STAGE_SECONDS.labels(stage).observe(seconds)
        return analysis

    @asynccontextmanager
    async def _idle_worker(self) -> AsyncIterator[ChildProcess]:
        self._file_count += 1
        try:
            async with self._turns:
                worker = self._idle.pop()
                try:
                    yield worker
                finally:
                    self._idle.append(worker)
        finally:
            self._file_count -= 1

    async def _ask_with_tries(self, worker: ChildProcess, request: dict[str, object]) -> Reply:
        for _ in range(TRY_COUNT):
            await worker.start_for_caller()
            try:
                async with asyncio.timeout(self._analysis_seconds):
                    return await worker.ask(request)
            except (EOFError, TimeoutError) as error:
                what = "crashed" if isinstance(error, EOFError) else "hung"
                logger.warning("An analysis process %s", what)
                metrics.WORKER_FAILURES.inc()
                await worker.stop()
        raise Fault(
            Reason.DECODER_FAILED,
            f"The decoder {what} on this file {TRY_COUNT} times. Convert it to another format.",
        )
