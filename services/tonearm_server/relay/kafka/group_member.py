"""One Classify replica's share of the audio topic. Its methods block, and need one thread."""

import logging
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError

from tonearm.v1.relay_pb2 import AudioChunk
from tonearm_server.relay.kafka import repairs
from tonearm_server.relay.kafka.reassembly import Assembly, Reassembler
from tonearm_server.relay.kafka.topics import CHUNK_BYTES

logger = logging.getLogger(__name__)

_POLL_MS = 500
_REJOIN_POLL_MS = 3000
_COMMIT_MS = 3000
_CHUNK_OVERHEAD_BYTES = 1024


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, options: dict[str, Any], topic: str, group: str, folder: Path, abandon_seconds: float
    ) -> None:
        self._options = options
        self._topic = topic
        self._group = group
        self._consumer: Any = None
        self._partitions: dict[TopicPartition, Reassembler] = defaultdict(
            partial(Reassembler, folder, abandon_seconds)
        )
        self._committed: dict[TopicPartition, int] = {}
        self._is_joining = True

    def poll(self, *, wanted: bool) -> list[Assembly]:
        """Return the uploads that became whole. Unless `wanted`, only stay in the group."""
        whole = []
        try:
            consumer = self._consumer or self._connect()
            (consumer.resume if wanted else consumer.pause)(*consumer.assignment())
            timeout_ms = _REJOIN_POLL_MS if self._is_joining else _POLL_MS if wanted else 10
            for partition, records in consumer.poll(timeout_ms).items():
                for record in records:
                    chunk = _parse(record.value)
                    time = record.timestamp / 1000
                    if assembly := self._partitions[partition].feed(record.offset, time, chunk):
                        whole.append(assembly)
        except BaseException:
            # Records may have been fetched and not fed. A new consumer starts at the last commit.
            for assembly in whole:
                assembly.finish()
            self.close()
            raise
        return whole

    def commit(self) -> None:
        offsets = {
            partition: offset
            for partition, reassembler in self._partitions.items()
            if (offset := reassembler.committable_offset()) != self._committed.get(partition)
        }
        if not offsets or self._is_joining:
            return
        try:
            self._consumer.commit(
                {
                    partition: OffsetAndMetadata(offset, "", -1)
                    for partition, offset in offsets.items()
                },
                _COMMIT_MS,
            )
        except KafkaError as error:  # a later commit covers these, or a successor repeats them
            logger.info("Could not commit: %s", type(error).__name__)
        else:
            self._committed |= offsets

    def stalled_partitions(self, now: float) -> list[TopicPartition]:
        return [key for key, partition in self._partitions.items() if partition.is_stalled(now)]

    def abandon_stalled(self, ends: dict[TopicPartition, int], now: float) -> None:
        for partition in ends.keys() & self._partitions.keys():
            self._partitions[partition].abandon_stalled(ends[partition], now)

    def leave(self) -> None:
        self.commit()
        self.close()

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        self.on_partitions_lost(())
        if consumer:
            consumer.close(autocommit=False, timeout_ms=_COMMIT_MS)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._is_joining = True
        if self._consumer:
            repairs.finish_rejoin(self._consumer)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """The client keeps its position in a partition that comes back, so we keep our part too."""
        logger.info("Reading %d partitions of %s", len(assigned), self._topic)
        self._keep_only(assigned)
        self._is_joining = False

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._keep_only(())
        self._is_joining = True

    def _keep_only(self, kept: Collection[TopicPartition]) -> None:
        for partition in self._partitions.keys() - set(kept):
            self._partitions.pop(partition).discard()
        self._committed.clear()

    def _connect(self) -> Any:
        self._consumer = repairs.construct(
            KafkaConsumer,
            **self._options,
            group_id=self._group,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=60_000,
            max_poll_records=4,
            # One fetch at a time goes to a broker, so a quiet partition holds up a busy one.
            fetch_max_wait_ms=100,
            fetch_max_bytes=8 << 20,
            # A record that the limit cuts is sent in part, and then again.
            max_partition_fetch_bytes=4 * (CHUNK_BYTES + _CHUNK_OVERHEAD_BYTES),
            metrics_enabled=False,
        )
        self._consumer.subscribe([self._topic], listener=self)
        return self._consumer


def _parse(value: bytes | None) -> AudioChunk:
    try:
        return AudioChunk.FromString(value or b"")
    except DecodeError:
        logger.warning("Passing over a record in the audio topic that is not ours")
        return AudioChunk()
