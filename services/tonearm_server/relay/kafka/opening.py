"""Connects to a cluster, waits until its topics can be used, and closes all again."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial

from tonearm_server.relay.interface import Relay
from tonearm_server.relay.kafka.audio_queue import KafkaAudioQueue
from tonearm_server.relay.kafka.cluster import Cluster
from tonearm_server.relay.kafka.log import KafkaLog
from tonearm_server.relay.kafka.topics import Topics, prepare_topics
from tonearm_server.relay.patience import patiently
from tonearm_server.runtime.settings import Settings


@asynccontextmanager
async def open_kafka_relay(settings: Settings) -> AsyncIterator[Relay]:
    cluster, topics = Cluster(settings), Topics.of(settings)
    with ExitStack() as stack:
        stack.callback(cluster.close)
        await patiently(cluster.connect)
        prepare = partial(prepare_topics, topics=topics, replication=settings.kafka_replication)
        cluster_id = await patiently(partial(cluster.call, prepare))
        jobs = KafkaLog(cluster, topics.jobs.name)
        analyses = KafkaLog(cluster, topics.analyses.name)
        audio = KafkaAudioQueue(cluster, topics.audio, jobs, settings)
        for producer in (jobs.producer, analyses.producer, audio.producer):
            stack.callback(producer.close)
            await patiently(producer.connect)
        yield Relay(f"{cluster_id}/{settings.kafka_prefix}", jobs, analyses, audio)
