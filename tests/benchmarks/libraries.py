"""`tonearm add` of four-minute MP3s, timed from the command's start to its exit."""

import os
import tempfile
from functools import partial

import numpy as np
import psutil

from tests.benchmarks.material import SONGS, library
from tests.benchmarks.servers import cpu_seconds, on_cores, processes
from tests.benchmarks.timing import Target, heading, interleaved, seconds_for, show_figures
from tests.cluster.deployment import Deployment
from tests.cluster.kafka_cluster import KafkaCluster
from tests.server_process import run_command

_COUNT = 1000


def add(folder):
    heading(f"`tonearm add` of {_COUNT:,} four-minute MP3s, embedded")
    music = library(folder, _COUNT)
    before = _ended_children_cpu_seconds()
    rate = _embedded_rate(folder, music)
    show_figures("Tracks a second", rate, target=Target(at_least=25))
    cpu = _ended_children_cpu_seconds() - before
    show_figures("CPU for each track, in all processes", cpu / _COUNT * 1000, "ms")


def cores(folder):
    heading(f"`tonearm add` of one song's {_COUNT // len(SONGS)} files, on two cores against one")
    music = min(library(folder, _COUNT).iterdir())

    def rate_on(count):
        with on_cores(count):
            return _embedded_rate(folder, music)

    one, two = interleaved(partial(rate_on, 1), partial(rate_on, 2))
    name = f"{np.median(two):.1f} against {np.median(one):.1f} tracks a second"
    show_figures(name, two / one, target=Target(at_least=1.7))


def add_on_kafka(folder):
    heading(
        f"`tonearm add` of {_COUNT:,} four-minute MP3s, through three brokers on the same cores"
    )
    music = library(folder, _COUNT)
    with (
        tempfile.TemporaryDirectory(dir=folder) as own,
        KafkaCluster(f"{own}/kafka") as kafka,
        Deployment(f"{own}/services", kafka.bootstrap, workers=2) as deployment,
    ):
        services = {name: deployment.add(name) for name in ("ingest", "classify", "recommend")}
        deployment.wait_until_ready()
        classify, *workers = processes(services["classify"])
        parts = {
            "Ingest": processes(services["ingest"]),
            "the brokers and ZooKeeper": [
                psutil.Process(node.process.pid) for node in (*kafka.brokers, kafka.zookeeper)
            ],
            "Classify, consuming": [classify],
            "Classify, analysing": workers,
            "Recommend": processes(services["recommend"]),
        }

        def spent():
            served = {name: cpu_seconds(part) for name, part in parts.items()}
            return {"the command": _ended_children_cpu_seconds(), **served}

        before = spent()
        options = [f"--{name}-server={service.address}" for name, service in services.items()]
        show_figures("Tracks a second", _rate(music, *options))
        for name, seconds in spent().items():
            each = (seconds - before[name]) / _COUNT * 1000
            show_figures(f"CPU for each track, in {name}", each, "ms")


def _embedded_rate(folder, music):
    with tempfile.TemporaryDirectory(dir=folder) as data:
        return _rate(music, "--data", data)


def _rate(music, *options):
    count = len(list(music.rglob("*.mp3")))

    def add_all():
        notes = run_command("add", music, *options).stderr
        assert f"{count:,} added, 0 unchanged, 0 skipped, 0 failed" in notes, notes

    return count / seconds_for(add_all)


def _ended_children_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system
