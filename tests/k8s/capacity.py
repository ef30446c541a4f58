"""Measures what docs/capacity.md rests on: `python -m tests.k8s.capacity SONG [TRACK_COUNT]`.

It runs the complete deployment as `make test-k8s` does, and needs ffmpeg too. It reports CPU time,
memory and disk, which other work on the machine disturbs far less than it does wall time.
"""

import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

import tonearm
from tests.k8s.cluster import Cluster
from tests.k8s.manifests import K8S
from tonearm.v1.track_pb2 import PortableTrack
from tonearm_server.gaussian.stored import from_message
from tonearm_server.runtime.settings import SERVICES

UPLOAD_COUNT = 32  # all that the manifests let one pod take
QUERY_COUNT = 200
BATCH_SIZE = 200


def processes(pod):
    return [pod.main_process(), *pod.main_process().children()]


def cpu_seconds(cluster):
    totals = Counter()
    for pod in cluster.pods:
        totals[pod.kind] += sum(sum(one.cpu_times()[:2]) for one in processes(pod))
    return totals


def show(title, values, unit):
    cells = (f"{name} {value:,.1f}" for name, value in values.items())
    print(f"{title} ({unit}): {', '.join(cells)}", flush=True)


@contextmanager
def cpu_for(cluster, title, count):
    before = cpu_seconds(cluster)
    yield
    spent = cpu_seconds(cluster) - before
    show(title, {kind: 1000 * spent[kind] / count for kind in before}, "CPU ms, all pods")


def show_memory(cluster, title):
    peaks = Counter()
    for pod in cluster.pods:
        texts = [Path(f"/proc/{one.pid}/status").read_text() for one in processes(pod)]
        kib = sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts)
        peaks[pod.kind] = max(peaks[pod.kind], kib / 1024)
    show(title, peaks, "peak MiB, largest pod")


def show_disk(cluster, count, patterns):
    for file in cluster.folder.glob("**/*.sqlite"):
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA wal_checkpoint")
    sizes = {
        name: sum(file.stat().st_size for file in cluster.folder.glob(pattern)) / count
        for name, pattern in patterns.items()
    }
    show("Disk for each track", sizes, "bytes, one copy")


def varied(track, number, random):
    """A copy that lies elsewhere, as a search among equal tracks is not a typical one."""
    copy = PortableTrack(track_id=f"/music/artist/album/{number}.mp3", analysis=track.analysis)
    timbre = from_message(copy.analysis.timbre)
    mean = random.normal(timbre.mean, np.sqrt(np.diagonal(timbre.covariance)))
    copy.analysis.timbre.mean = mean.astype("<f4").tobytes()
    return copy


def measure_uploads(cluster, client, song):
    def add(number):
        client.add(song, track_id=f"/music/upload/{number}.mp3").wait()

    with ThreadPoolExecutor(UPLOAD_COUNT) as pool:
        list(pool.map(add, range(UPLOAD_COUNT)))
        list(pool.map(client.classify, [song] * UPLOAD_COUNT))
    show_memory(cluster, f"With {UPLOAD_COUNT} uploads at once")
    # Few at a time, or a slow machine's timeouts and retries would be counted too.
    title = f"Adding a track of {song.stat().st_size:,} bytes"
    with cpu_for(cluster, title, UPLOAD_COUNT), ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(UPLOAD_COUNT, 2 * UPLOAD_COUNT)))
    jobs = {
        "jobs topic": "data-kafka-0/kafka/tonearm.jobs-0/*.log",
        "jobs table": "ingest-0@*/data/jobs.sqlite",
    }
    show_disk(cluster, 2 * UPLOAD_COUNT, jobs)


def measure_catalogue(cluster, client, track_count):
    track, random = next(client.export_tracks()), np.random.default_rng(0)
    with cpu_for(cluster, "Importing a track", track_count):
        for start in range(0, track_count, BATCH_SIZE):
            batch = [varied(track, start + offset, random) for offset in range(BATCH_SIZE)]
            client.import_tracks(batch)
            client.track(batch[-1].track_id)  # waits for Recommend
    with cpu_for(cluster, f"A query among {track_count:,} tracks", QUERY_COUNT):
        for one in batch[:QUERY_COUNT]:
            client.similar(one.track_id)
    show_memory(cluster, f"With {track_count:,} tracks")
    stores = {
        "analyses topic": "data-kafka-0/kafka/tonearm.analyses-0/*.log",
        "catalogue": "data-recommend-0/catalogue.sqlite",
        "index": "data-recommend-0/index.f32",
    }
    show_disk(cluster, track_count + 2 * UPLOAD_COUNT, stores)


def main(source, track_count="20000"):
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster(K8S, Path(name), java_options="") as cluster,
    ):
        song = cluster.folder / "song.mp3"
        shape = ["-vn", "-t", "240", "-ar", "44100", "-ac", "2", "-b:a", "256k"]
        subprocess.check_call(
            ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", source, *shape, song]
        )
        show_memory(cluster, "After the start")
        addresses = {kind: f"{cluster.pods_of(kind)[0].address}:50051" for kind in SERVICES}
        files = {
            "ca_file": cluster.secrets / "ca.crt",
            "token_file": cluster.secrets / "write.token",
        }
        with tonearm.Client(**addresses, **files) as client:
            measure_uploads(cluster, client, song)
            measure_catalogue(cluster, client, int(track_count))
        with cpu_for(cluster, "An idle second", 10):
            time.sleep(10)


if __name__ == "__main__":
    main(*sys.argv[1:])
