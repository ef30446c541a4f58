"""What Kafka costs and what replicas gain, each beside its yardstick in the same run."""

import os
import tempfile
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from kafka import KafkaProducer

import tonearm
from tests.benchmarks.material import CHECK_FORMS, SHORT_SECONDS
from tests.benchmarks.servers import suspended
from tests.benchmarks.timing import (
    Target,
    heading,
    interleaved,
    milliseconds,
    rate_of,
    seconds_for,
    show_figures,
)
from tests.cluster.deployment import Deployment
from tests.cluster.inspection import shares
from tests.cluster.kafka_cluster import KafkaCluster
from tests.server_process import eventually
from tonearm_server.relay.kafka.topics import CHUNK_BYTES

_SONG_BYTES = 8_000_000
_ROUND_BYTES = 96_000_000
_BACKLOG_COUNT = 100


def kafka(folder):
    heading("Three brokers on loopback, and a 30 s MP3 at 128 kbps")
    clip = CHECK_FORMS[0].file(folder, SHORT_SECONDS).read_bytes()
    with tempfile.TemporaryDirectory(dir=folder) as own, KafkaCluster(f"{own}/kafka") as brokers:
        # Throughput goes first, as it also warms up the brokers' compilers.
        for measure in (_throughput, _latency, _replicas):
            measure(brokers, Path(own), clip)


def _upload(client, audio, copy_count):
    """Return the uploads a second."""
    return rate_of(lambda number: client.add(audio, track_id=str(number)), range(copy_count))


def _throughput(brokers, folder, clip):
    """MB/s of a bare producer as safe as ours, and of Ingest with songs and with clips."""
    settings = {"kafka_prefix": "throughput", "backlog_mib": 1 << 20}
    with Deployment(folder / "throughput", brokers.bootstrap, **settings) as services:
        ingest = services.add("ingest").wait_until_ready()
        producer = KafkaProducer(
            bootstrap_servers=brokers.bootstrap.split(","), acks="all", enable_idempotence=True
        )
        with closing(producer), tonearm.Client(ingest.address) as client:
            partitions = sorted(producer.partitions_for("throughput.audio"))

            def produce(record, record_count):
                sent = [
                    producer.send(
                        "throughput.audio", record, partition=partitions[n % len(partitions)]
                    )
                    for n in range(record_count)
                ]
                for outcome in sent:
                    outcome.get()

            def rate(send, data):
                copy_count = _ROUND_BYTES // len(data)
                return copy_count * len(data) / 1e6 / seconds_for(send, data, copy_count)

            bare, songs, clips = interleaved(
                partial(rate, produce, os.urandom(CHUNK_BYTES)),
                partial(rate, partial(_upload, client), os.urandom(_SONG_BYTES)),
                partial(rate, partial(_upload, client), clip),
            )
    for size, rates, target in (
        (_SONG_BYTES, songs, Target(at_least=0.5)),
        (len(clip), clips, None),
    ):
        figures = f"{np.median(rates):.0f} against {np.median(bare):.0f} MB/s"
        name = f"Ingest of {size / 1e6:.1f} MB files over a bare producer: {figures}"
        show_figures(name, rates / bare, target=target)


def _latency(brokers, folder, clip):
    with Deployment(folder / "latency", brokers.bootstrap, kafka_prefix="latency") as services:
        addresses = {
            name: services.add(name).address for name in ("ingest", "classify", "recommend")
        }
        services.wait_until_ready()
        with tonearm.Client(**addresses) as client:
            track_ids = map(str, count())

            def add_and_find():
                client.add(clip, track_id=(track_id := next(track_ids))).wait()
                client.track(track_id)

            measures = (
                partial(seconds_for, add_and_find),
                partial(seconds_for, client.classify, clip),
            )
            interleaved(*measures, seconds=5)  # to warm up
            relayed, direct = interleaved(*measures, seconds=5)
    name = (
        f"Until found, over a direct call: {milliseconds(relayed)} against {milliseconds(direct)}"
    )
    show_figures(name, (relayed - direct) * 1000, "ms", Target(at_most=50))


def _replicas(brokers, folder, clip):
    one, two = (_drain_rates(brokers, folder, clip, replica_count) for replica_count in (1, 2))
    name = f"Two replicas on a backlog over one: {np.median(two):.1f} against {np.median(one):.1f}"
    show_figures(name, two / np.median(one), target=Target(at_least=1.6))


def _drain_rates(brokers, folder, clip, replica_count):
    prefix = f"drain-{replica_count}"
    with Deployment(folder / prefix, brokers.bootstrap, kafka_prefix=prefix) as services:
        ingest = services.add("ingest")
        replicas = [services.add("classify", analysis_seconds=600) for _ in range(replica_count)]
        services.wait_until_ready()
        with brokers.admin() as admin:
            eventually(lambda: len(shares(admin, f"{prefix}.classify")) == replica_count)
        workers = [worker for replica in replicas for worker in replica.workers()]

        with tonearm.Client(ingest.address) as client:

            def drain():
                while newest := next(client.jobs(states=["queued"]), None):
                    client.wait(newest.job_id)

            def tracks_a_second():
                with suspended(workers):
                    _upload(client, clip, _BACKLOG_COUNT)
                return _BACKLOG_COUNT / seconds_for(drain)

            (rates,) = interleaved(tracks_a_second)
            assert not list(client.jobs(states=["failed"]))
    return rates
