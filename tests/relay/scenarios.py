"""Steps for tests that drive a relay directly."""

import asyncio
import functools
import hashlib
import uuid
from contextlib import aclosing, asynccontextmanager, suppress

from tonearm.v1.ingest_pb2 import AddHeader
from tonearm.v1.relay_pb2 import Upload
from tonearm_server.relay.interface import Entry


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 120))

    return run


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def read_to_end(log, start=0):
    end, records = await log.end(), []
    async with aclosing(log.follow(start)) as batches:
        while start < end:
            batch = await anext(batches)
            records += batch.records
            start = batch.next_position
    return records


def upload_of(name, data):
    header = AddHeader(request_id=name, track_id=name)
    return Upload(header=header, revision=len(data), sha256=hashlib.sha256(data).hexdigest())


async def put(relay, folder, name, data):
    path = folder / uuid.uuid4().hex
    path.write_bytes(data)
    return await relay.audio.put(upload_of(name, data), path, Entry(name.encode()))


class Taker:
    """A handler that notes what it is given, and never returns from the uploads named `held`."""

    def __init__(self, held=()):
        self.names = []
        self.files = {}
        self.deliveries = {}
        self._held = held

    async def handle(self, delivery):
        name = delivery.upload.header.request_id
        self.names.append(name)
        self.files[name], self.deliveries[name] = delivery.path.read_bytes(), delivery
        if name in self._held:
            await asyncio.Future()


@asynccontextmanager
async def consuming(relay, folder, *, held=(), slot_count=4):
    taker = Taker(held)
    taker.scratch = folder / uuid.uuid4().hex
    taker.scratch.mkdir()
    async with asyncio.TaskGroup() as tasks:
        consumer = tasks.create_task(
            relay.audio.consume(taker.handle, slot_count=slot_count, scratch=taker.scratch)
        )
        yield taker
        consumer.cancel()
        with suppress(asyncio.CancelledError):
            await consumer
