"""`make bench-scale`: large libraries and long streams. The libraries are synthetic."""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

import tonearm
from tests.benchmarks.material import library, show, stereo_file
from tests.benchmarks.servers import cpu_seconds, processes, resident_bytes
from tests.server_process import ServerProcess, run_command
from tonearm.sources import version_for
from tonearm_server.audio.synthetic import STYLES, compose, write_wav

BYTES_A_SECOND = 192_000 // 8


def mebibytes(server):
    return resident_bytes(server) / 2**20


def adding(folder):
    tune = compose(STYLES["beat"], seed=1, seconds=5)
    files = [folder / f"{number}.wav" for number in range(10_000)]
    for number, file in enumerate(files):
        write_wav(file, tune[number : 48_000 + 2 * number])
    with (
        ServerProcess(folder / "data", workers=2) as server,
        tonearm.Client(server.address) as client,
    ):
        started = time.perf_counter()
        for count, addition in enumerate(client.add_many(files), 1):
            assert addition.status == "added"
            if count % 2000 == 0:
                each = (time.perf_counter() - started) / 2
                show(
                    f"Adding 3 s files, up to file {count:,}",
                    f"{each:.1f} ms, {mebibytes(server):.0f} MiB",
                    "flat",
                )
                started = time.perf_counter()


def rescanning(folder):
    """The files are empty, and their tracks are imported copies of one analysis."""
    with ServerProcess(folder / "data") as server, tonearm.Client(server.address) as client:
        client.add(stereo_file(folder / "one.mp3", 30), track_id="one").wait()
        model = client.export_track("one")
        for artist in range(500):
            (album := folder / f"music/artist {artist}").mkdir(parents=True)
            batch = []
            for number in range(200):
                (file := album / f"{number}.mp3").touch()
                batch.append(type(model)(track_id=str(file), analysis=model.analysis))
                batch[-1].analysis.version = version_for(os.stat(file))
            client.import_tracks(batch)
            client.track(str(file))
        server.terminate()
    started = time.perf_counter()
    result = run_command("add", folder / "music", "--data", folder / "data")
    assert "0 added, 100,000 unchanged" in result.stderr, result.stderr
    show(
        "`tonearm add` of 100,000 unchanged files",
        f"{time.perf_counter() - started:.1f} s",
        "under 10 s",
    )


def training(folder):
    music = library(folder, 1000)
    started = time.perf_counter()
    assert run_command("train", music, "--out", folder / "model").returncode == 0
    seconds = time.perf_counter() - started
    show("`tonearm train` on 1,000 four-minute MP3s", f"{seconds:.0f} s", "under 120 s")


def first_answer(client, content):
    """The stream is joined mid-frame, and comes at its own pace."""
    started = time.perf_counter()

    def station():
        for tenth in range(100):
            time.sleep(max(0, started + (tenth + 1) / 10 - time.perf_counter()))
            yield content[5000 + tenth * BYTES_A_SECOND // 10 :][: BYTES_A_SECOND // 10]

    with closing(client.listen(station())) as moments:
        next(moments)
        return time.perf_counter() - started - 3


async def hundred_streams(server, content, seconds=30):
    async def follow(client, delay):
        await asyncio.sleep(delay)
        started = time.perf_counter()

        async def station():
            for quarter in range(4 * seconds):
                await asyncio.sleep(started + (quarter + 1) / 4 - time.perf_counter())
                yield content[quarter * BYTES_A_SECOND // 4 :][: BYTES_A_SECOND // 4]

        return [
            time.perf_counter() - started - one.end_seconds
            async for one in client.listen(station())
        ]

    async with tonearm.AsyncClient(server.address) as client:
        before = cpu_seconds(processes(server))
        lags = await asyncio.gather(*(follow(client, number * 0.03) for number in range(100)))
    share = (cpu_seconds(processes(server)) - before) / seconds
    show("100 live MP3 streams: share of one core", f"{share:.0%}", "under 100%")
    show("100 live MP3 streams: the latest answer", f"{np.concatenate(lags).max():.2f} s late")


def listening(folder):
    content = stereo_file(folder / "minute.mp3", 60).read_bytes()
    with (
        ServerProcess(folder / "data", "classify") as server,
        tonearm.Client(server.address) as client,
    ):
        for process in processes(server):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {0})
        delay = np.median([first_answer(client, content) for _ in range(3)])
        show(
            "First answer, after the first 3 s of a stream",
            f"{delay * 1000:+.0f} ms",
            "within 200 ms",
        )
        asyncio.run(hundred_streams(server, content))
        for moment in client.listen(content for _ in range(601)):
            if (hours := moment.end_seconds / 3600) in (1, 5, 10):
                own = psutil.Process().memory_info().rss / 2**20
                show(
                    f"Memory after {hours:.0f} h of one stream: server, client",
                    f"{mebibytes(server):.0f}, {own:.0f} MiB",
                    "flat",
                )


if __name__ == "__main__":
    for benchmark in (adding, rescanning, training, listening):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as name:
                benchmark(Path(name))
