"""Making one gRPC call, blocking or with asyncio."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
)
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message

from tonearm.concurrency import Concurrency, EventLoop, Threads, as_async, iterate_blocking
from tonearm.connection import Endpoint
from tonearm.errors import error_from_call

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")
Stream = Iterable[Message] | AsyncIterable[Message]
Requests = Message | Stream

_LARGE_BLOCK_BYTES = 8 << 20


@dataclass(frozen=True)
class Rpc(Generic[Reply]):
    service: str
    method: str
    reply: type[Reply]


class Transport(ABC):
    """Calls to one endpoint. Failures are raised as `TonearmError`, and nothing is retried."""

    concurrency: Concurrency
    _grpc: Any

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._channels: dict[bytes | None, Any] = {}
        self._lock = threading.Lock()
        # glibc gives freed memory back to the system, and each message's copies fault it in again,
        # until it has seen a larger block freed (mallopt(3)). This one's pages are never touched.
        bytes(_LARGE_BLOCK_BYTES)

    async def call(self, rpc: Rpc[Reply], requests: Requests, timeout: float) -> Reply:
        if isinstance(requests, Iterable):
            pending = iter(requests)
            head = await self._read(partial(_next_two, pending))
            # On the wire a stream of one message is a unary call, which gRPC makes with less work.
            requests = head[0] if len(head) == 1 else chain(head, pending)
        with self._failures() as failures:
            if isinstance(requests, Message):
                started = self._start("unary_unary", rpc, requests, timeout)
            else:
                started = self._start("stream_unary", rpc, self._feed(requests, failures), timeout)
            reply: Reply = await self._finish(started)
        return reply

    async def converse(self, rpc: Rpc[Reply], requests: Stream) -> AsyncGenerator[Reply, None]:
        """A call that streams both ways, for as long as it takes."""
        with self._failures() as failures:
            started = self._start("stream_stream", rpc, self._feed(requests, failures), None)
            try:
                async for reply in as_async(started):
                    yield reply
            finally:
                started.cancel()

    async def close(self) -> None:
        channels, self._channels = self._channels, {}
        for channel in channels.values():
            await self._finish(channel.close())

    def _start(self, kind: str, rpc: Rpc[Any], requests: object, timeout: float | None) -> Any:
        path = f"/tonearm.v1.{rpc.service}/{rpc.method}"
        method = getattr(self._channel(), kind)(
            path, lambda message: message.SerializeToString(), rpc.reply.FromString
        )
        return method(requests, timeout=timeout, metadata=self.endpoint.metadata())

    @contextmanager
    def _failures(self) -> Iterator[list[Exception]]:
        """gRPC reports an exception in a request stream as a bare cancellation, so note it here."""
        failures: list[Exception] = []
        try:
            yield failures
        except (grpc.RpcError, asyncio.CancelledError) as error:
            if failures:
                raise failures[0] from None
            if isinstance(error, grpc.RpcError):
                raise error_from_call(error, self.endpoint.address) from None
            raise

    def _channel(self) -> Any:
        """One channel for each set of authorities seen, so that a new set needs no restart."""
        endpoint = self.endpoint
        authorities = endpoint.authorities()
        with self._lock:
            if authorities not in self._channels:
                credentials = endpoint.credentials(authorities)
                self._channels[authorities] = (
                    self._grpc.secure_channel(endpoint.address, credentials, endpoint.options)
                    if credentials
                    else self._grpc.insecure_channel(endpoint.address, endpoint.options)
                )
            return self._channels[authorities]

    @abstractmethod
    async def _finish(self, started: Any) -> Any: ...

    @abstractmethod
    async def _read(self, read: Callable[[], Result]) -> Result:
        """Run something that reads a file, and so may block."""

    @abstractmethod
    def _feed(self, requests: Stream, failures: list[Exception]) -> object: ...


def _next_two(pending: Iterator[Message]) -> list[Message]:
    return list(islice(pending, 2))


class AsyncTransport(Transport):
    concurrency = EventLoop()
    _grpc = grpc.aio

    async def _finish(self, started: Any) -> Any:
        return await started

    async def _read(self, read: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(read)

    async def _feed(self, requests: Stream, failures: list[Exception]) -> AsyncIterator[Message]:
        try:
            if isinstance(requests, AsyncIterable):
                async for request in requests:
                    yield request
            else:
                pending = iter(requests)
                while messages := await self._read(partial(_next_two, pending)):
                    for request in messages:
                        yield request
        except Exception as error:
            failures.append(error)
            raise


class BlockingTransport(Transport):
    concurrency = Threads()
    _grpc = grpc

    async def _finish(self, started: Any) -> Any:
        return started

    async def _read(self, read: Callable[[], Result]) -> Result:
        return read()

    def _feed(self, requests: Stream, failures: list[Exception]) -> Iterator[Message]:
        try:
            yield from iterate_blocking(as_async(requests))
        except Exception as error:
            failures.append(error)
            raise
