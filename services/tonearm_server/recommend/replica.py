"""Keeps a catalogue in step with the analyses log, and the log free of superseded facts."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from google.protobuf.message import DecodeError

from tonearm.v1.relay_pb2 import Fact
from tonearm_server.faults import Fault, Reason
from tonearm_server.recommend.catalogue import Catalogue
from tonearm_server.relay.interface import Entry, Record, Relay
from tonearm_server.relay.mirror import Mirror
from tonearm_server.relay.patience import patiently
from tonearm_server.runtime import metrics

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_UPKEEP_SECONDS = 2.0
_WAIT_SECONDS = 10.0
_TOMBSTONE_BATCH = 1000


class Replica:
    def __init__(self, relay: Relay, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.relay_identity = relay.identity
        self._log = relay.analyses
        self._mirror = Mirror(relay.analyses, relay.identity, catalogue.database, self._apply)

    @property
    def position(self) -> int:
        return self._mirror.position

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_up())
            tasks.create_task(self._keep_shortlist())
            await self._mirror.run()

    async def until_ready(self) -> None:
        await self._mirror.until_caught_up()
        await patiently(partial(self._run, lambda: None))

    async def read(
        self, min_position: int, work: Callable[[], Result], *, by_genre: bool = False
    ) -> Result:
        """Before it lets `work` say that there is no such track, it catches up."""

        def attempt() -> list[Result]:
            return [] if by_genre and self.catalogue.refile_some() else [work()]

        async def result() -> Result:
            while not (results := await self._run(attempt)):
                pass  # other calls get their turns while a relabelling is filed
            return results[0]

        await self._mirror.reach_claimed(min_position)
        try:
            return await result()
        except Fault as fault:
            if fault.reason is not Reason.UNKNOWN_TRACK:
                raise
        await self.catch_up()
        return await result()

    async def catch_up(self) -> None:
        await self._mirror.catch_up()

    async def until_past(self, position: int) -> None:
        """Give up in time for the caller's deadline, and for a server that is stopping."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                await self._mirror.until(position + 1)

    async def _run(self, work: Callable[[], Result]) -> Result:
        def checked() -> Result:
            self.catalogue.check()
            return work()

        return await self.catalogue.database.run(checked)

    def _apply(self, records: Sequence[Record]) -> None:
        with metrics.STAGE_SECONDS.labels("index").time():
            self.catalogue.check()
            self.catalogue.apply(_facts(records))

    async def _keep_up(self) -> None:
        facts = self.catalogue.facts
        while True:
            metrics.TRACKS.set(await patiently(partial(self._run, self.catalogue.index.__len__)))
            while keys := await patiently(
                partial(self._run, partial(facts.superseded_keys, _TOMBSTONE_BATCH))
            ):
                await patiently(partial(self._log.append, [Entry(None, key) for key in keys]))
                await patiently(partial(self._run, partial(facts.forget_keys, keys)))
            while await patiently(partial(self._run, self.catalogue.refile_some)):
                pass
            await asyncio.sleep(_UPKEEP_SECONDS)

    async def _keep_shortlist(self) -> None:
        finder = self.catalogue.finder
        while True:
            if build := await patiently(partial(self._run, finder.rebuilding)):
                shortlist = await asyncio.to_thread(build)
                await patiently(partial(self._run, partial(finder.adopt, shortlist)))
            await asyncio.sleep(_UPKEEP_SECONDS)


def _facts(records: Sequence[Record]) -> Iterator[tuple[int, Fact]]:
    for record in records:
        try:
            fact = Fact.FromString(record.value)
        except DecodeError:
            fact = Fact()
        if fact.job_id:
            yield record.position, fact
        else:
            logger.warning(
                "Passing over record %d of the analyses: it is not ours", record.position
            )
