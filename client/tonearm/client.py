"""The blocking client: `AsyncClient`'s operations, run over a transport that never suspends."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from tonearm.async_client import AsyncClient
from tonearm.concurrency import iterate_blocking, run_blocking
from tonearm.operations.jobs import AsyncSubmittedJob
from tonearm.results import Job
from tonearm.transport import BlockingTransport

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class SubmittedJob(Job):
    """A change that the server has taken, and can no longer lose."""

    _client: AsyncClient = field(repr=False, compare=False)

    def wait(self, *, timeout: float | None = None) -> Job:
        """See `Client.wait`."""
        return run_blocking(self._client.wait(self.job_id, timeout=timeout))


class _BlockingOperations(AsyncClient):
    _transport_class = BlockingTransport


def _constructor(
    operations: Callable[Arguments, AsyncClient],
) -> Callable[Concatenate["Client", Arguments], None]:
    @functools.wraps(AsyncClient.__init__)
    def initialise(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        self._operations = operations(*args, **kwargs)

    return initialise


def _blocking(
    operation: Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return run_blocking(operation(self._operations, *args, **kwargs))

    return method


def _submitting(
    operation: Callable[
        Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, AsyncSubmittedJob]
    ],
) -> Callable[Concatenate["Client", Arguments], SubmittedJob]:
    @functools.wraps(operation)
    def method(
        self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> SubmittedJob:
        return SubmittedJob(**vars(run_blocking(operation(self._operations, *args, **kwargs))))

    return method


def _iterating(
    operation: Callable[Concatenate[AsyncClient, Arguments], AsyncIterator[Result]],
) -> Callable[Concatenate["Client", Arguments], Iterator[Result]]:
    @functools.wraps(operation)
    def method(
        self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Iterator[Result]:
        return iterate_blocking(operation(self._operations, *args, **kwargs))

    return method


class Client:
    """Calls a Tonearm server, from any number of threads. Its arguments are `AsyncClient`'s."""

    _operations: AsyncClient

    __init__ = _constructor(_BlockingOperations)
    close = _blocking(AsyncClient.close)
    classify = _blocking(AsyncClient.classify)
    analyse = _blocking(AsyncClient.analyse)
    listen = _iterating(AsyncClient.listen)
    models = _blocking(AsyncClient.models)
    add = _submitting(AsyncClient.add)
    add_many = _iterating(AsyncClient.add_many)
    move = _iterating(AsyncClient.move)
    remove = _submitting(AsyncClient.remove)
    edit = _blocking(AsyncClient.edit)
    edit_many = _blocking(AsyncClient.edit_many)
    relabel = _blocking(AsyncClient.relabel)
    catalogue_model = _blocking(AsyncClient.catalogue_model)
    job = _blocking(AsyncClient.job)
    wait = _blocking(AsyncClient.wait)
    jobs = _iterating(AsyncClient.jobs)
    similar = _blocking(AsyncClient.similar)
    playlist = _blocking(AsyncClient.playlist)
    duplicates = _blocking(AsyncClient.duplicates)
    track = _blocking(AsyncClient.track)
    get_tracks = _blocking(AsyncClient.get_tracks)
    changes = _iterating(AsyncClient.changes)
    tracks = _iterating(AsyncClient.tracks)
    versions = _iterating(AsyncClient.versions)
    export_track = _blocking(AsyncClient.export_track)
    export_tracks = _iterating(AsyncClient.export_tracks)
    import_tracks = _blocking(AsyncClient.import_tracks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
