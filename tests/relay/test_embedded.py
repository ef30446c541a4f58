import asyncio
import time
from functools import partial

import pytest

from tests.relay.contract import RelayContract
from tests.relay.scenarios import consuming, in_event_loop, put, read_to_end, until
from tonearm_server.relay.embedded import open_embedded_relay
from tonearm_server.relay.interface import JOB_RETENTION_SECONDS, Entry


@pytest.fixture
def open_relay(tmp_path):
    return partial(open_embedded_relay, tmp_path / "data")


class TestEmbeddedRelay(RelayContract):
    pass


@in_event_loop
async def test_job_events_go_after_their_retention_and_facts_stay(open_relay, monkeypatch):
    async with open_relay() as relay:
        logs = (relay.jobs, relay.analyses)
        for log in logs:
            await log.append([Entry(b"old", b"a")])
        later = time.time() + JOB_RETENTION_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        for log in logs:
            await log.append([Entry(b"new", b"b")])
        kept = [[record.value for record in await read_to_end(log)] for log in logs]
    assert kept == [[b"new"], [b"old", b"new"]]


@in_event_loop
async def test_audio_that_a_kill_left_unqueued_is_deleted(open_relay, tmp_path):
    async with open_relay() as relay:
        await put(relay, tmp_path, "queued", b"1")
    stray = tmp_path / "data" / "audio" / "stray"
    stray.write_bytes(b"2")
    async with open_relay() as relay:
        await put(relay, tmp_path, "next", b"3")
        async with consuming(relay, tmp_path) as taker:
            await until(lambda: len(taker.names) == 2)
    assert not stray.exists()
    assert taker.files == {"queued": b"1", "next": b"3"}


@in_event_loop
async def test_a_cancelled_upload_is_queued_with_its_event_or_not_at_all(open_relay, tmp_path):
    async with open_relay(is_shared=False) as relay, consuming(relay, tmp_path) as taker:
        for number in range(100):
            putting = asyncio.create_task(put(relay, tmp_path, str(number), b"audio"))
            for _ in range(3 * number):
                await asyncio.sleep(0)
            putting.cancel()
        await put(relay, tmp_path, "last", b"audio")
        await until(lambda: "last" in taker.names)
        assert [record.value.decode() for record in await read_to_end(relay.jobs)] == taker.names
