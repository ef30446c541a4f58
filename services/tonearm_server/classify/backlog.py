"""Works through the uploads in the relay."""

import asyncio
import logging
from functools import partial
from pathlib import Path

from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import Analysis
from tonearm_server.classify.workers import TRY_COUNT, Workers
from tonearm_server.faults import Fault, Reason
from tonearm_server.models.manifest import DEFAULT_MODEL
from tonearm_server.relay.interface import Delivery, Relay
from tonearm_server.relay.outbox import BATCH_SIZE, Outbox
from tonearm_server.relay.patience import patiently
from tonearm_server.relay.records import Outcome, track_facts
from tonearm_server.runtime import metrics
from tonearm_server.runtime.logs import about_job

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class BacklogConsumer:
    def __init__(self, relay: Relay, workers: Workers, scratch: Path) -> None:
        self._relay = relay
        self._workers = workers
        self._scratch = scratch
        # The backlog never queues at the pool, so a direct call waits for one analysis at most.
        self._turns = asyncio.Semaphore(workers.count)
        self._unanalysed_count = 0
        # Callers send more once they hear of outcomes, so those go before the workers run dry.
        self._outbox = Outbox(relay, lambda: self._unanalysed_count >= 2 * workers.count)

    async def run(self) -> None:
        # Spare slots keep the workers busy while outcomes gather and are written.
        slot_count = 2 * self._workers.count + 2 + BATCH_SIZE
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._outbox.run())
            await self._relay.audio.consume(
                self._handle, slot_count=slot_count, scratch=self._scratch
            )

    async def _handle(self, delivery: Delivery) -> None:
        header = delivery.upload.header
        with about_job(header.request_id):
            self._unanalysed_count += 1
            result = delivery.fault or await self._facts_of(delivery)
            self._unanalysed_count -= 1
            with metrics.STAGE_SECONDS.labels("publish").time():
                await self._outbox.write(
                    Outcome(header.request_id, delivery.upload.revision, result)
                )
            if isinstance(result, Fault):
                logger.info("Failed %r: %s", header.track_id, result.reason)
                metrics.JOBS.labels(result.reason).inc()
            else:
                logger.info("Analysed %r", header.track_id)
                metrics.JOBS.labels("OK").inc()

    async def _facts_of(self, delivery: Delivery) -> list[Fact] | Fault:
        analysis = await self._analyse(delivery.path)
        if isinstance(analysis, Fault):
            return analysis
        header = delivery.upload.header
        analysis.sha256, analysis.version = delivery.upload.sha256, header.version
        analysis.size_bytes = delivery.path.stat().st_size
        return track_facts(header.track_id, header.metadata, analysis)

    async def _analyse(self, path: Path) -> Analysis | Fault:
        """A fault that can pass is waited out. An unforeseen one gets a few tries."""
        async with self._turns:
            tries_left = TRY_COUNT
            while True:
                tries_left -= 1
                try:
                    return await patiently(partial(self._workers.analyse, path, DEFAULT_MODEL))
                except Fault as fault:
                    if fault.reason is not Reason.INTERNAL or not tries_left:
                        return fault
                await asyncio.sleep(_RETRY_SECONDS)
