"""Builds any of the three services, and runs them on one port.

Each is imported only when it is built: `tonearm classify` should not wait for the others' imports.
"""

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tonearm.connection import Endpoint
from tonearm_server.faults import SetupError
from tonearm_server.models.manifest import SHIPPED, head_folders, read_manifest
from tonearm_server.recommend.classify_client import Analyse, ClassifyClient
from tonearm_server.relay.interface import Relay
from tonearm_server.runtime.allocator import keep_freed_memory
from tonearm_server.runtime.serving import ApiServer
from tonearm_server.runtime.settings import SERVICES, Settings
from tonearm_server.runtime.spool import Spool


@dataclass
class Application:
    settings: Settings
    services: Sequence[str]
    on_ready: Callable[[str], None]  # gets the address
    locate_classify: Callable[[], Endpoint | None] = lambda: None
    uses_relay: bool = True  # False for a Classify that only answers direct calls
    starts_workers: Literal["all", "one", "none"] = "all"  # the others start when first needed

    _work: list[Callable[[], Coroutine[None, None, None]]] = field(default_factory=list)
    _readiness: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    _analyse_here: Analyse | None = None  # a Classify in this process needs no network

    async def run(self) -> None:
        """Serve until cancelled, then drain."""
        try:
            await self._run()
        except* SetupError as errors:
            first: BaseException = errors
            while isinstance(first, BaseExceptionGroup):
                first = first.exceptions[0]
            raise first from None

    async def _run(self) -> None:
        keep_freed_memory()
        server = ApiServer(self.settings)
        async with server.observed(), AsyncExitStack() as stack:
            relay = await self._open_relay(stack) if self.uses_relay else None
            if "classify" in self.services:
                self._build_classify(server, relay, stack)
            if relay and "ingest" in self.services:
                self._build_ingest(server, relay, stack)
            if relay and "recommend" in self.services:
                self._build_recommend(server, relay, stack)
            address = await server.start([f"tonearm.v1.{name.title()}" for name in self.services])
            async with asyncio.TaskGroup() as tasks:
                try:
                    for work in self._work:
                        tasks.create_task(work())
                    for until_ready in self._readiness:
                        await until_ready()
                    await server.open()
                    self.on_ready(address)
                    await asyncio.Future()
                finally:
                    await server.drain()  # calls under way still need the work above

    async def _open_relay(self, stack: AsyncExitStack) -> Relay:
        if self.settings.kafka:
            from tonearm_server.relay.kafka.opening import open_kafka_relay

            return await stack.enter_async_context(open_kafka_relay(self.settings))
        from tonearm_server.relay.embedded import open_embedded_relay

        is_shared = set(self.services) != set(SERVICES)  # or this process holds every lock
        return await stack.enter_async_context(
            open_embedded_relay(self.settings.data, is_shared=is_shared)
        )

    def _build_classify(
        self, server: ApiServer, relay: Relay | None, stack: AsyncExitStack
    ) -> None:
        from loky import cpu_count  # unlike `os.cpu_count`, it heeds a container's CPU limit

        from tonearm.v1.classify_pb2_grpc import add_ClassifyServicer_to_server
        from tonearm_server.classify.backlog import BacklogConsumer
        from tonearm_server.classify.listeners import Listeners
        from tonearm_server.classify.service import ClassifyService
        from tonearm_server.classify.workers import Workers

        settings = self.settings
        manifests = {
            name: read_manifest(path)
            for name, path in head_folders(self._models, settings.model).items()
        }
        workers = Workers(
            self._models, settings.workers or cpu_count(), settings.analysis_seconds, settings.model
        )
        stack.push_async_callback(workers.close)
        listeners = Listeners(self._models, workers.count, settings.model)
        stack.push_async_callback(listeners.close)
        if self.starts_workers == "all":
            self._readiness += [workers.start_all, listeners.start_first]
        elif self.starts_workers == "one":
            self._readiness.append(workers.start_first)
        if relay:
            self._work.append(BacklogConsumer(relay, workers, self._scratch("reassembly")).run)
        service = ClassifyService(
            manifests, workers, listeners, Spool(self._scratch("classify"), settings)
        )
        add_ClassifyServicer_to_server(service, server.grpc_server)
        self._analyse_here = service.analyse

    def _build_ingest(self, server: ApiServer, relay: Relay, stack: AsyncExitStack) -> None:
        from tonearm.v1.ingest_pb2_grpc import add_IngestServicer_to_server
        from tonearm_server.ingest.job_table import JobTable
        from tonearm_server.ingest.jobs import Jobs
        from tonearm_server.ingest.service import IngestService

        table = JobTable(self.settings.data, relay.audio.retention_seconds)
        stack.enter_context(closing(table.database))
        jobs = Jobs(relay, table, self.settings)
        self._work.append(jobs.run)
        self._readiness.append(jobs.until_ready)
        service = IngestService(jobs, Spool(self._scratch("ingest"), self.settings), self._models)
        add_IngestServicer_to_server(service, server.grpc_server)

    def _build_recommend(self, server: ApiServer, relay: Relay, stack: AsyncExitStack) -> None:
        from threadpoolctl import threadpool_limits

        from tonearm.v1.recommend_pb2_grpc import add_RecommendServicer_to_server
        from tonearm_server.recommend.catalogue import Catalogue
        from tonearm_server.recommend.ranking import Ranker
        from tonearm_server.recommend.replica import Replica
        from tonearm_server.recommend.service import RecommendService

        threadpool_limits(1)  # BLAS would start a spinning thread for each of the node's cores
        catalogue = Catalogue(self.settings.data, Ranker(self._models), self._models)
        stack.enter_context(closing(catalogue))
        replica = Replica(relay, catalogue)
        self._work.append(replica.run)
        self._readiness.append(replica.until_ready)
        classify = ClassifyClient(self.locate_classify)
        stack.push_async_callback(classify.close)
        service = RecommendService(replica, self._analyse_here or classify.analyse)
        add_RecommendServicer_to_server(service, server.grpc_server)

    @property
    def _models(self) -> Path:
        return self.settings.models or SHIPPED

    def _scratch(self, name: str) -> Path:
        """An empty folder, without whatever a killed process left in it."""
        folder = self.settings.data / "scratch" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder
