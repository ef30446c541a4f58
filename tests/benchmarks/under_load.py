"""A server with many callers: its throughput, its refusals, and its latency beside a backlog."""

import asyncio
import time
from functools import partial

import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import tonearm
from tests.benchmarks.material import CHECK_FORMS, FORMS, LONG_SECONDS, MP3, SHORT_SECONDS
from tests.benchmarks.peers.process import peer
from tests.benchmarks.servers import all_in_one, suspended
from tests.benchmarks.timing import (
    CLIENT_COUNT,
    Target,
    heading,
    interleaved,
    rate_of,
    seconds_for,
    show_figures,
)
from tonearm.connection import Endpoint
from tonearm.transport import AsyncTransport, Rpc
from tonearm.v1.classify_pb2 import ClassifyRequest
from tonearm.v1.track_pb2 import Classification
from tonearm_server.classify.process import ONE_THREAD

_OVERLOAD_SECONDS = 5.0
_FILL_SECONDS = 1.5  # until the queue is full, an overload is only a burst
_BACKLOG_COUNT = 120


def mlserver(folder):
    heading(
        f"Times MLServer's tracks a second at {CLIENT_COUNT} clients. It hosts librosa and our "
        "network in eager torch, and hears whole tracks"
    )
    cases = [(form.name, [form]) for form in FORMS] + [("MP3s, the second set", CHECK_FORMS)]
    with (
        all_in_one(folder) as (_, client),
        peer("mlserver_clients", "mlserver", **ONE_THREAD) as theirs,
    ):
        for name, forms in cases:
            theirs(paths=[forms[0].file(folder, SHORT_SECONDS)] * CLIENT_COUNT)  # to warm up
            for seconds, count, least in ((SHORT_SECONDS, 96, 2), (LONG_SECONDS, 12, 7)):
                paths = [form.file(folder, seconds) for form in forms] * (count // len(forms))
                label = f"{'30 s' if seconds == SHORT_SECONDS else '4 min'} {name}"
                # The same number of our short calls would be mostly their start and their end.
                ours = partial(rate_of, client.classify, paths * (96 // count))
                measures = [partial(theirs, paths=paths), ours]
                if seconds == LONG_SECONDS and forms == [MP3]:
                    whole = partial(client.classify, whole_track=True)
                    measures.append(partial(rate_of, whole, paths))
                other, *rates = interleaved(*measures)
                targets = (Target(at_least=least) if "MP3" in name else None, None)
                for rate, kind, target in zip(rates, ("", ", whole"), targets, strict=False):
                    figures = f"{np.median(rate):.1f} against {np.median(other):.1f}"
                    show_figures(f"{label}{kind}: {figures}", rate / other, target=target)


def overload(folder):
    heading("30 s MP3s arriving at twice the peak rate, with no retries")
    path = MP3.file(folder, SHORT_SECONDS)
    with all_in_one(folder) as (server, client):
        rate_of(client.classify, [path] * CLIENT_COUNT)  # to warm up
        refusals, checks = [], []

        def peak_and_flooded():
            peak = rate_of(client.classify, [path] * 120)
            flood = _flood(server.address, path.read_bytes(), 2 * peak, refusals, checks)
            return peak, asyncio.run(flood)

        peaks, flooded = interleaved(peak_and_flooded)[:, 0]
    name = f"Throughput over the peak's: {np.median(flooded):.1f} against {np.median(peaks):.1f}"
    show_figures(name, flooded / peaks, target=Target(at_least=0.9))
    for name, seconds in (("refusals", refusals), ("health checks, all serving", checks)):
        name = f"{len(seconds)} {name}, the slowest in {max(seconds) * 1000:.0f} ms"
        show_figures(name, np.array(seconds) * 1000, "ms")


async def _flood(address, audio, calls_a_second, refusals, checks):
    """Return the answers a second, and add the seconds of each refusal and health check."""
    transport = AsyncTransport(Endpoint(address))
    answered_at = []

    async def requests():
        yield ClassifyRequest(data=audio)

    async def call(delay):
        await asyncio.sleep(delay)
        called = time.perf_counter()
        try:
            await transport.call(Rpc("Classify", "Classify", Classification), requests(), 60)
        except tonearm.UnavailableError as error:
            if error.reason != "BUSY":
                raise
            refusals.append(time.perf_counter() - called)
        else:
            answered_at.append(time.perf_counter() - started)

    async def check(health, delay):
        await asyncio.sleep(delay)
        called = time.perf_counter()
        reply = await health.Check(HealthCheckRequest(), timeout=1)
        assert reply.status == HealthCheckResponse.SERVING
        checks.append(time.perf_counter() - called)

    async with grpc.aio.insecure_channel(address) as channel:
        started = time.perf_counter()
        await asyncio.gather(
            *map(call, np.arange(0, _OVERLOAD_SECONDS, 1 / calls_a_second)),
            *map(partial(check, HealthStub(channel)), np.arange(0, _OVERLOAD_SECONDS, 0.25)),
        )
    await transport.close()
    count = sum(_FILL_SECONDS <= seconds < _OVERLOAD_SECONDS for seconds in answered_at)
    return count / (_OVERLOAD_SECONDS - _FILL_SECONDS)


def backlog(folder):
    heading("A direct classification of a 30 s MP3 while four-minute MP3s drain")
    short, long = (MP3.file(folder, seconds) for seconds in (SHORT_SECONDS, LONG_SECONDS))
    with all_in_one(folder) as (server, client):
        rate_of(client.classify, [short] * CLIENT_COUNT)  # to warm up
        direct = partial(seconds_for, client.classify, short)
        idle = np.median(interleaved(direct, seconds=1))
        with suspended(server.workers()):
            rate_of(lambda number: client.add(long, track_id=str(number)), range(_BACKLOG_COUNT))
        busy = []
        while len(list(client.jobs(states=["queued"]))) > _BACKLOG_COUNT / 5:
            busy += [direct() for _ in range(3)]
    name = f"Over its idle latency: {np.median(busy) * 1000:.1f} ms against {idle * 1000:.1f} ms"
    show_figures(name, np.array(busy) / idle, target=Target(at_most=3))
