"""Classify's RPCs."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from tonearm.v1 import classify_pb2_grpc
from tonearm.v1.classify_pb2 import (
    ClassifyRequest,
    ListenRequest,
    ListModelsRequest,
    ListModelsResponse,
    Model,
    Moment,
)
from tonearm.v1.track_pb2 import Analysis, Classification
from tonearm_server.classify.listeners import Listeners
from tonearm_server.classify.workers import Workers
from tonearm_server.faults import Fault, Reason
from tonearm_server.models.manifest import DEFAULT_MODEL, Manifest
from tonearm_server.runtime.interception import Context
from tonearm_server.runtime.spool import Spool, first_message, stream_data


class ClassifyService(classify_pb2_grpc.ClassifyServicer):
    def __init__(
        self, manifests: dict[str, Manifest], workers: Workers, listeners: Listeners, spool: Spool
    ) -> None:
        self._manifests = manifests
        self._workers = workers
        self._listeners = listeners
        self._spool = spool

    async def Classify(
        self, request_iterator: AsyncIterator[ClassifyRequest], context: Context
    ) -> Classification:
        return (await self.analyse(request_iterator, hashed=False)).classification

    async def Analyse(
        self, request_iterator: AsyncIterator[ClassifyRequest], context: Context
    ) -> Analysis:
        return await self.analyse(request_iterator)

    async def Listen(
        self, request_iterator: AsyncIterator[ListenRequest], context: Context
    ) -> AsyncIterator[Moment]:
        first = await first_message(request_iterator)
        options = first.options
        options.model = self._known(options.model)
        async with AsyncExitStack() as stack:
            chunks = stream_data(first, request_iterator)
            audio: AsyncIterator[bytes] | Path = chunks
            if options.is_file:
                audio = (await stack.enter_async_context(self._spool.receive(chunks))).path
            async with aclosing(self._listeners.follow(options, audio)) as moments:
                async for moment in moments:
                    yield moment

    async def ListModels(self, request: ListModelsRequest, context: Context) -> ListModelsResponse:
        return ListModelsResponse(
            models=[
                Model(
                    name=name,
                    version=manifest.version,
                    genres=manifest.labels,
                    trained_on=manifest.trained_on,
                    is_default=name == DEFAULT_MODEL,
                )
                for name, manifest in self._manifests.items()
            ]
        )

    async def analyse(
        self, requests: AsyncIterator[ClassifyRequest], *, hashed: bool = True
    ) -> Analysis:
        self._workers.check_room()  # before the audio costs anything
        first = await first_message(requests)
        model = self._known(first.model)
        async with self._spool.receive(stream_data(first, requests), hashed=hashed) as file:
            analysis = await self._workers.analyse(
                file.path, model, whole_track=first.whole_track, reduce_noise=first.reduce_noise
            )
        analysis.sha256, analysis.size_bytes = file.sha256, file.size_bytes
        return analysis

    def _known(self, name: str) -> str:
        model = name or DEFAULT_MODEL
        if model not in self._manifests:
            raise Fault(
                Reason.UNKNOWN_MODEL,
                f"There is no model {model[:100]!r}. Choose from {', '.join(self._manifests)}.",
            )
        return model
