"""What every relay promises. A subclass gives `open_relay`, which opens the same one each time."""

import asyncio
import random
import time
from contextlib import aclosing

from tests.relay.scenarios import consuming, in_event_loop, put, read_to_end, until, upload_of
from tonearm_server.relay.interface import Entry


def entries(*values):
    return [Entry(value, key=value) for value in values]


class RelayContract:
    @in_event_loop
    async def test_a_log_keeps_its_records_their_order_and_its_identity(self, open_relay):
        values = [str(number).encode() for number in range(1200)]
        async with open_relay() as relay:
            identity = relay.identity
            assert await read_to_end(relay.jobs) == []
            last = await relay.jobs.append(entries(*values))
        async with open_relay() as relay:
            records = await read_to_end(relay.jobs)
            assert relay.identity == identity
            assert await relay.jobs.end() == last + 1
            assert await read_to_end(relay.analyses) == []
            assert await read_to_end(relay.jobs, records[700].position) == records[700:]
        assert [record.value for record in records] == values
        assert records[-1].position == last
        assert abs(records[-1].time - time.time()) < 600

    @in_event_loop
    async def test_writers_and_readers_agree_on_every_position(self, open_relay):
        async with open_relay() as one, open_relay() as other:
            values = [str(number).encode() for number in range(60)]
            positions = await asyncio.gather(
                *((one, other)[int(value) % 2].jobs.append(entries(value)) for value in values)
            )
            for reader in (one, other):
                seen = [
                    (record.position, record.value) for record in await read_to_end(reader.jobs)
                ]
                assert seen == sorted(zip(positions, values, strict=True))

    @in_event_loop
    async def test_a_follower_gets_what_another_process_appends_later(self, open_relay):
        async with open_relay() as writer, open_relay() as reader:
            start = await writer.analyses.append(entries(b"before")) + 1
            async with aclosing(reader.analyses.follow(start)) as batches:
                following = asyncio.ensure_future(anext(batches))
                position = await writer.analyses.append(entries(b"after"))
                batch = await following
        assert [record.value for record in batch.records] == [b"after"]
        assert batch.next_position == position + 1

    @in_event_loop
    async def test_forgetting_a_key_shows_no_record_and_spares_other_keys(self, open_relay):
        async with open_relay() as relay:
            await relay.analyses.append([Entry(b"old", b"a"), Entry(b"gone", b"b")])
            await relay.analyses.append([Entry(b"new", b"a"), Entry(None, b"b")])
            values = [record.value for record in await read_to_end(relay.analyses)]
        # When the forgotten ones go is the relay's choice.
        assert [value for value in values if value not in (b"old", b"gone")] == [b"new"]

    @in_event_loop
    async def test_files_of_any_size_arrive_whole_and_once(self, open_relay, tmp_path):
        sizes = (0, 1, (512 << 10) - 1, 512 << 10, (512 << 10) + 1, 3_000_000, 9 << 20)
        files = {f"file-{size}": random.Random(size).randbytes(size) for size in sizes}
        async with open_relay() as relay:
            await asyncio.gather(*(put(relay, tmp_path, *file) for file in files.items()))
            async with consuming(relay, tmp_path) as taker:
                await until(lambda: len(taker.names) >= len(files))
                await until(lambda: not any(one.path.exists() for one in taker.deliveries.values()))
        assert sorted(taker.names) == sorted(files)
        for name, data in files.items():
            assert taker.files[name] == data
            assert taker.deliveries[name].upload == upload_of(name, data)
            assert taker.deliveries[name].fault is None

    @in_event_loop
    async def test_the_event_of_a_file_is_in_the_jobs_log(self, open_relay, tmp_path):
        async with open_relay() as relay:
            position = await put(relay, tmp_path, "queued", b"audio")
            records = await read_to_end(relay.jobs)
        assert [(record.position, record.value) for record in records] == [(position, b"queued")]

    @in_event_loop
    async def test_a_file_comes_again_until_a_handler_returns(self, open_relay, tmp_path):
        async with open_relay() as relay, consuming(relay, tmp_path, held=["held"]) as first:
            await put(relay, tmp_path, "handled", b"1")
            await until(lambda: first.names and not first.deliveries["handled"].path.exists())
            for name in ("held", "later-1", "later-2", "later-3"):
                await put(relay, tmp_path, name, name.encode() * 200_000)
            await until(lambda: len(first.names) == 5)
        async with open_relay() as relay, consuming(relay, tmp_path) as second:
            await until(lambda: "held" in second.names)
        assert second.files["held"] == b"held" * 200_000
        assert "handled" not in second.names

    @in_event_loop
    async def test_a_consumer_with_no_free_slot_leaves_the_rest_in_the_relay(
        self, open_relay, tmp_path
    ):
        names = [str(number) for number in range(30)]
        async with open_relay() as relay:
            for name in names:
                await put(relay, tmp_path, name, b"audio")
            async with consuming(relay, tmp_path, held=names, slot_count=2) as taker:
                await until(lambda: len(taker.names) >= 2)
                await asyncio.sleep(1.2)  # a chance to take too many
        assert len(taker.names) <= 6
