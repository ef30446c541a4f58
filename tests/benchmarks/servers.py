"""Servers for the benchmarks, and what their processes use."""

import os
import tempfile
from contextlib import contextmanager

import psutil

import tonearm
from tests.server_process import ServerProcess


@contextmanager
def all_in_one(folder, workers=2):
    """Yield a server on an empty data folder, and a client of it."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as own,
        ServerProcess(f"{own}/data", workers=workers) as server,
        tonearm.Client(server.address) as client,
    ):
        yield server, client


@contextmanager
def suspended(workers):
    """Hold workers, so that what is added meanwhile becomes a backlog."""
    try:
        for worker in workers:
            worker.suspend()
        yield
    finally:
        for worker in workers:
            worker.resume()


@contextmanager
def on_cores(count):
    """Keep this thread, and the threads and processes that it starts, to some of the cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def processes(server):
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children()]


def resident_bytes(server):
    return sum(process.memory_info().rss for process in processes(server))


def cpu_seconds(some_processes):
    return sum(sum(process.cpu_times()[:2]) for process in some_processes)
