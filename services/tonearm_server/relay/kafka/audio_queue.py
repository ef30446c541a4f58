"""Whole files over the audio topic: cut into chunks going in, put together coming out."""

import asyncio
import itertools
import logging
import random
import time
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from kafka import TopicPartition

from tonearm.v1.relay_pb2 import AudioChunk, Upload
from tonearm_server.faults import Fault, Reason
from tonearm_server.relay.interface import EXPIRED, Delivery, Entry, Log
from tonearm_server.relay.kafka import repairs
from tonearm_server.relay.kafka.cluster import Cluster, Threads
from tonearm_server.relay.kafka.group_member import GroupMember
from tonearm_server.relay.kafka.producer import (
    ROOM_SECONDS,
    Outcome,
    Producer,
    delivered,
    not_keeping_up,
)
from tonearm_server.relay.kafka.reassembly import Assembly
from tonearm_server.relay.kafka.topics import CHUNK_BYTES, Topic
from tonearm_server.relay.patience import patiently
from tonearm_server.runtime.settings import Settings

logger = logging.getLogger(__name__)

_UPLOADS_IN_FLIGHT = 16
_CHUNKS_IN_FLIGHT = 4
_COMMIT_SECONDS = 1.0
_PAUSED_POLL_SECONDS = 1.0
_TIDY_SECONDS = 3.0
_LONGEST_TIDY_SECONDS = 20.0


class KafkaAudioQueue:
    def __init__(self, cluster: Cluster, topic: Topic, jobs: Log, settings: Settings) -> None:
        self.retention_seconds = topic.retention_seconds
        self.producer = Producer(cluster.options, topic.name)
        self._cluster = cluster
        self._topic = topic.name
        self._jobs = jobs
        self._group = f"{settings.kafka_prefix}.classify"
        self._abandon_seconds = settings.kafka_abandon_seconds
        self._turns = itertools.count(random.randrange(1 << 16))
        self._senders = asyncio.Semaphore(_UPLOADS_IN_FLIGHT)

    async def put(self, upload: Upload, path: Path, event: Entry) -> int:
        # The others wait on disk. If all went at once, a slow cluster would let none finish.
        try:
            async with asyncio.timeout(ROOM_SECONDS):
                await self._senders.acquire()
        except TimeoutError:
            raise not_keeping_up() from None
        try:
            await self._send(upload, path)
        finally:
            self._senders.release()
        return await self._jobs.append([event])

    async def _send(self, upload: Upload, path: Path) -> None:
        partitions = await self.producer.partitions()
        partition = partitions[next(self._turns) % len(partitions)]
        outcomes: deque[Outcome] = deque()
        receipts = []
        for chunk in _chunks(upload, path):
            outcomes.append(await self.producer.send(partition, Entry(chunk.SerializeToString())))
            while len(outcomes) > (0 if chunk.last else _CHUNKS_IN_FLIGHT):
                receipts.append(await delivered(outcomes.popleft()))
        # Never acknowledge what a consumer will have given up on.
        for earlier, later in itertools.pairwise(receipts):
            pause_seconds = (later.timestamp - earlier.timestamp) / 1000
            if pause_seconds > self._abandon_seconds / 2 or later.offset < earlier.offset:
                raise Fault(Reason.UNAVAILABLE, "Kafka stalled during the upload. Send it again.")

    async def consume(
        self, handle: Callable[[Delivery], Awaitable[None]], *, slot_count: int, scratch: Path
    ) -> None:
        member = GroupMember(
            self._cluster.options, self._topic, self._group, scratch, self._abandon_seconds
        )
        threads = Threads("kafka-audio")
        busy: set[asyncio.Task[None]] = set()

        async def deliver(assembly: Assembly) -> None:
            await handle(Delivery(assembly.upload, assembly.path, self._fault_of(assembly)))
            assembly.finish()

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._abandon_stalled(member, threads))
                tasks.create_task(self._delete_analysed())
                commit_at = 0.0
                while True:
                    busy = {task for task in busy if not task.done()}
                    # With every slot taken, poll only as often as staying in the group needs.
                    if len(busy) >= slot_count and await _any_ends(busy, _PAUSED_POLL_SECONDS):
                        continue
                    poll = partial(member.poll, wanted=len(busy) < slot_count)
                    for assembly in await patiently(partial(threads.run, poll)):
                        busy.add(tasks.create_task(deliver(assembly)))
                    if time.monotonic() >= commit_at:
                        await threads.run(member.commit)
                        commit_at = time.monotonic() + _COMMIT_SECONDS
        finally:
            threads.finish(member.leave)

    def _fault_of(self, assembly: Assembly) -> Fault | None:
        if self.retention_seconds and time.time() - assembly.last_time > self.retention_seconds:
            return EXPIRED
        if not assembly.is_intact:
            return Fault(
                Reason.CHECKSUM_MISMATCH, "The audio was damaged in the relay. Add the file again."
            )
        return None

    async def _abandon_stalled(self, member: GroupMember, threads: Threads) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            with suppress(Fault):
                now = time.monotonic()
                if stalled := await threads.run(partial(member.stalled_partitions, now)):
                    ends = await self._cluster.ends(stalled)
                    await threads.run(partial(member.abandon_stalled, ends, now))

    async def _delete_analysed(self) -> None:
        """Go by the group's offsets, so as to cover what a killed replica had committed."""
        deleted: dict[TopicPartition, int] = {}

        def delete(admin: Any) -> None:
            offsets = {
                partition: offset
                for partition, offset in repairs.committed_offsets(admin, self._group).items()
                if partition.topic == self._topic and offset > deleted.get(partition, 0)
            }
            if offsets:
                admin.delete_records(offsets, timeout_ms=5000)
                deleted.update(offsets)

        pause = _TIDY_SECONDS
        while True:
            await asyncio.sleep(pause)
            try:
                await self._cluster.call(delete)
                pause = _TIDY_SECONDS
            except Fault as fault:
                logger.warning("Analysed audio stays in Kafka for now: %s", fault.message)
                pause = min(2 * pause, _LONGEST_TIDY_SECONDS)


async def _any_ends(tasks: set[asyncio.Task[None]], seconds: float) -> bool:
    ended, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    return bool(ended)


def _chunks(upload: Upload, path: Path) -> Iterator[AudioChunk]:
    attempt_id = uuid.uuid4().hex
    count = max(1, -(-path.stat().st_size // CHUNK_BYTES))
    with path.open("rb") as file:
        for index in range(count):
            yield AudioChunk(
                attempt_id=attempt_id,
                index=index,
                last=index == count - 1,
                upload=None if index else upload,
                data=file.read(CHUNK_BYTES),
            )
