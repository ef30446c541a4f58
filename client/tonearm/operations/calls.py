"""What the operations share: connections, deadlines and pages."""

import os
import threading
from collections.abc import (
    AsyncIterator,
    Callable,
    Iterator,
)
from copy import copy
from typing import Any, Self

from tonearm.connection import DEFAULT_ADDRESS, Endpoint
from tonearm.retries import Caller
from tonearm.sources import Audio, open_source
from tonearm.transport import AsyncTransport, Reply, Requests, Rpc, Transport

CALL_SECONDS = 120.0
UPLOAD_SECONDS = 3600.0
PAGE_SIZE = 1000


class Calls:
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

    async def _call(
        self,
        rpc: Rpc[Reply],
        requests: Callable[[], Requests],
        timeout: float | None = None,
        usual_timeout: float = CALL_SECONDS,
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
            return await self._call(rpc, requests, timeout, UPLOAD_SECONDS)

    async def _pages(
        self, rpc: Rpc[Any], request: Any, page_size: int | None = PAGE_SIZE
    ) -> AsyncIterator[Any]:
        if page_size is not None:
            request.page_size = page_size
        while True:
            page = await self._call(rpc, lambda: request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
