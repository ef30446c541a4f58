"""Keeps a local database in step with a log, and lets callers wait until it has got far enough."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from tonearm_server.faults import Fault, Reason, SetupError
from tonearm_server.relay.interface import Batch, Log, Record
from tonearm_server.relay.patience import patiently
from tonearm_server.runtime import metrics
from tonearm_server.runtime.database import Database

SCHEMA = "CREATE TABLE progress (relay TEXT PRIMARY KEY, position INTEGER NOT NULL)"

_PART_SIZE = 40
_WAIT_SECONDS = 15.0
_TRUST_SECONDS = 0.1
_WATCH_SECONDS = 10.0


class Mirror:
    """`apply` runs on the database's thread. If it commits, it may see records again."""

    def __init__(
        self,
        log: Log,
        relay_identity: str,
        database: Database,
        apply: Callable[[Sequence[Record]], None],
    ) -> None:
        self._log = log
        self._database = database
        self._apply = apply
        self._advanced = asyncio.Condition()
        with database.connection as connection:
            row = connection.execute("SELECT relay, position FROM progress").fetchone()
            if row is None:
                connection.execute("INSERT INTO progress VALUES (?, 0)", (relay_identity,))
        self.position: int = row[1] if row else 0
        if row and row[0] != relay_identity:
            raise SetupError(
                "This data folder belongs to another relay (a different --kafka, or a relay.sqlite "
                "that is gone). Give another --data, or see `tonearm export --help`."
            )

    async def run(self) -> None:
        if self.position > await patiently(self._log.end):
            raise SetupError(
                f"The {self._log.name} log is shorter than this data folder remembers: it was "
                "deleted or restored. Give an empty --data to start from the log as it is."
            )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            async for batch in self._log.follow(self.position):
                for part in _parts(batch):
                    await patiently(partial(self._database.run, partial(self._store, part)))
                    async with self._advanced:
                        self.position = part.next_position
                        self._advanced.notify_all()

    async def until_caught_up(self) -> None:
        """For start-up: wait without limit for all that the log holds now."""
        await self.until(await patiently(self._log.end))

    async def catch_up(self) -> None:
        await self.reach(await self._log.end())

    async def reach(self, position: int) -> None:
        """Wait until every record before `position` has been applied."""
        if position <= self.position:
            return
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                await self.until(position)
        except TimeoutError:
            raise Fault(
                Reason.UNAVAILABLE, "This replica is behind the relay. Try again shortly."
            ) from None

    async def reach_claimed(self, position: int) -> None:
        """As `reach`, for a position from a caller, who may have it from a relay of the past."""
        if position > self.position:
            with suppress(TimeoutError):  # it is nearly always on its way, so ask the relay later
                async with asyncio.timeout(_TRUST_SECONDS):
                    await self.until(position)
        if position > self.position:
            await self.reach(min(position, await self._log.end()))

    async def until(self, position: int) -> None:
        async with self._advanced:
            await self._advanced.wait_for(lambda: self.position >= position)

    def _store(self, batch: Batch) -> None:
        self._apply(batch.records)
        self._database.connection.execute(
            "UPDATE progress SET position = ?", (batch.next_position,)
        )

    async def _watch(self) -> None:
        while True:
            try:
                lag = await self._log.end() - self.position
            except Fault:
                metrics.RELAY_UP.labels(self._log.name).set(0)
            else:
                metrics.RELAY_UP.labels(self._log.name).set(1)
                metrics.LOG_LAG.labels(self._log.name).set(max(0, lag))
            await asyncio.sleep(_WATCH_SECONDS)


def _parts(batch: Batch) -> Iterator[Batch]:
    """Readers share the database's thread, and get a turn between parts."""
    records = batch.records
    while len(records) > _PART_SIZE:
        yield Batch(records[:_PART_SIZE], records[_PART_SIZE].position)
        records = records[_PART_SIZE:]
    yield Batch(records, batch.next_position)
