"""Repairs to kafka-python 3.0, and the only place that touches its private parts."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaConnectionError, KafkaError, UnknownProducerIdError
from kafka.net.compat import KafkaNetClient

_CONNECTING_PAUSE_MS = 20
_RECEIVE_BYTES = 1 << 20


def construct(kind: Callable[..., Any], **options: Any) -> Any:
    """Make a client. Left to itself, one that cannot bootstrap leaks a thread and its sockets."""
    networks: list[Any] = []

    def make_network(**settings: Any) -> Any:
        network = _ProducerNetwork if kind is KafkaProducer else KafkaNetClient
        networks.append(network(**settings))
        _replace_receiving(networks[-1]._manager)
        return networks[-1]

    try:
        client = kind(kafka_client=make_network, **options)
    except BaseException:
        for network in networks:
            network.close()
        raise
    if kind is KafkaProducer:
        _renumber_when_forgotten(client)
    return client


def close_at_once(producer: Any) -> None:
    """`close` first flushes, and if that times out it raises and leaves the producer sending."""
    producer._sender.force_close()
    with suppress(KafkaError):
        producer.close(timeout=1)


def finish_rejoin(consumer: Any) -> None:
    """If a poll times out in a rejoin that new metadata caused, the client never finishes it."""
    consumer._coordinator.request_rejoin()


def committed_offsets(admin: Any, group: str) -> dict[Any, int]:
    """The admin client remembers a group's coordinator for ever, even when it has moved."""
    try:
        found = admin.list_group_offsets(group)[group]
    except KafkaError:
        admin._manager.cluster._coordinators.clear()
        raise
    return {partition: committed.offset for partition, committed in found.items()}


class _ProducerNetwork(KafkaNetClient):  # type: ignore[misc]
    def connection_delay(self, node_id: int) -> float:
        """The sender sleeps this many milliseconds. It gets seconds, or 0, and so it spins."""
        return float(max(1000 * super().connection_delay(node_id), _CONNECTING_PAUSE_MS))


def _replace_receiving(manager: Any) -> None:
    build = manager._build_transport

    async def build_transport(*arguments: Any, **options: Any) -> Any:
        transport = await build(*arguments, **options)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport

    manager._build_transport = build_transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """Return all that has arrived, or else why nothing more will.

    The client's method reads 4 KiB at a time, and drops a reply that arrives with the hang-up, as
    that to a wrong password does.
    """
    parts = []
    error: Exception | None = KafkaConnectionError("socket disconnected")
    try:
        while data := connection.recv(_RECEIVE_BYTES):
            parts.append(data)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        error = None
    except OSError as cause:
        error = KafkaConnectionError(cause)
    return b"".join(parts), None if parts else error  # the next read meets the hang-up again


def _renumber_when_forgotten(producer: Any) -> None:
    """A broker before 2.5 forgets a producer whose records are all deleted, as our audio is.

    The client then starts its sequence again, but resends the refused batch under its old number
    until it expires. Only one batch of a partition is ever in flight, so a new number is safe.
    """
    sender, batches = producer._sender, producer._accumulator
    dispatch = sender._dispatch_error

    def renumber(batch: Any, error: Exception, partition_response: Any) -> None:
        if not isinstance(error, UnknownProducerIdError) or batch.final_state is not None:
            dispatch(batch, error, partition_response)
            return
        batches.split_and_reenqueue(batch)  # new batches, which get numbers as they leave
        producer._transaction_manager.reset_sequence_for_partition(batch.topic_partition)
        sender._maybe_remove_from_inflight_batches(batch)
        batches.deallocate(batch)
        batches.muted.discard(batch.topic_partition)

    sender._dispatch_error = renumber
