"""`make bench-search`: a catalogue of synthetic tracks, mixed from the data folder's real clips."""

import argparse
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import tonearm
from tests.benchmarks.material import DATA, show
from tests.benchmarks.peers.process import peer
from tests.recommend.material import (
    RANKER,
    analyses_of,
    apply,
    mixed_analyses,
    names,
    nearest,
    opened,
)
from tests.server_process import ServerProcess, eventually
from tonearm.searches import filter_message
from tonearm.v1.recommend_pb2 import Seed
from tonearm.v1.relay_pb2 import Fact
from tonearm.v1.track_pb2 import PortableTrack
from tonearm_server.gaussian.gaussians import EMBEDDING_SIZE
from tonearm_server.models.analyser import Analyser
from tonearm_server.recommend.catalogue import FORMAT_VERSION
from tonearm_server.recommend.shortlist import Shortlist

BATCH_COUNT = 1000
MUSLY_COUNT = 100_000
CLIPS = sorted([*DATA.glob("gtzan/*/*.mp3"), *DATA.glob("more-music/*/*.opus")])


@cache
def real_songs(folder):
    if not (file := folder / "songs.npy").exists():
        analyses = map(Analyser().analyse, CLIPS)
        packed = [one.embedding + one.timbre.mean + one.timbre.covariance for one in analyses]
        np.save(file, [np.frombuffer(one, "<f4") for one in packed])
    return np.hsplit(np.load(file), [EMBEDDING_SIZE])


def track_id(number):
    return f"/music/artist {number // 10}/album/track {number}.mp3"


def facts(start, songs):
    """Ten tracks an artist. One label keeps 1% of them, and another 5%."""
    for number, analysis in enumerate(mixed_analyses(BATCH_COUNT, start, songs), start):
        analysis.file_tags.artist, analysis.file_tags.title = f"artist {number // 10}", f"{number}"
        fact = partial(Fact, track_id=track_id(number), revision=0, job_id="synthetic")
        if number % 20 == 0:
            yield fact(label=Fact.Label(key="twentieth", value="yes"))
        if number % 100 == 0:
            yield fact(label=Fact.Label(key="hundredth", value="yes"))
        yield fact(analysis=analysis)


def build(work, track_count):
    """Straight into Recommend's files, which are kept for the next run."""
    folder = work / f"{track_count} {FORMAT_VERSION} {RANKER.version}"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with opened(folder=folder) as catalogue:
            for start in range(0, track_count, BATCH_COUNT):
                apply(catalogue, facts(start, real_songs(work)))
            if building := catalogue.finder.rebuilding():
                building()
        (folder / "complete").touch()
    return folder


def cases(track_count):
    """Each has a name, a target, and searches as the SDK's keywords."""
    random = np.random.default_rng(1)

    def draw():
        return track_id(int(random.integers(track_count)))

    for name, target, count, options in (
        ("no filter", "0.98", 300, dict),
        ("a label on 1%", "0.98", 100, lambda: {"labels": {"hundredth": "yes"}}),
        ("a label on 5%", "", 100, lambda: {"labels": {"twentieth": "yes"}}),
        ("jazz, whatever the seed", "", 100, lambda: {"genres": ["jazz"]}),
        ("a track to avoid", "", 50, lambda: {"avoid": draw()}),
        ("three unrelated seeds", "", 50, lambda: {"seeds": [draw(), draw(), draw()]}),
    ):
        yield name, target, [{"seeds": [draw()], **options()} for _ in range(count)]


def exact_answer(catalogue, seeds, avoid=None, **filters):
    avoided = [Seed(track_id=avoid)] if avoid else []
    return names(nearest(catalogue, *seeds, avoid=avoided, filter=filter_message(filters)))


def timed(call, *arguments, **options):
    started = time.perf_counter()
    result = call(*arguments, **options)
    return result, (time.perf_counter() - started) * 1000


def spread(times):
    return f"{np.median(times):.1f} ms, {np.percentile(times, 99):.1f} ms"


@contextmanager
def serving(folder, name):
    started = time.perf_counter()
    with ServerProcess(folder) as server, tonearm.Client(server.address) as client:
        client.similar(track_id(0))
        show(f"Start to first answer, {name}", f"{time.perf_counter() - started:.1f} s", "10 s")
        yield server, client


def evict(folder):
    os.sync()
    for file in folder.glob("*.*"):
        with file.open("rb") as opened_file:
            os.posix_fadvise(opened_file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_through(folder):
    """Into the system's cache, where a server that has been up for a while has its files."""
    for file in folder.glob("*.*"):
        with file.open("rb") as opened_file:
            while opened_file.read(1 << 20):
                pass


def measure_default_queries(server, client, track_count, seed):
    """No answer is cached, but the system may keep only those pages that are in use."""
    numbers = np.random.default_rng(seed).integers(track_count, size=2000).tolist()
    process = psutil.Process(server.process.pid)
    for name in ("Default query", "...the same seeds again"):
        before = process.io_counters().read_bytes
        times = [timed(client.similar, track_id(number))[1] for number in numbers]
        kilobytes = (process.io_counters().read_bytes - before) / len(numbers) / 1000
        show(f"{name}, {kilobytes:.0f} kB from disk: median, 99th", spread(times), "5 ms, 20 ms")
    return np.median(times)


def musly_milliseconds(track_count):
    with peer("musly_search", "pymusly") as search:
        return search(paths=CLIPS[::80], scan_count=MUSLY_COUNT) * 1000 * track_count / MUSLY_COUNT


def measure_queries(client, answered):
    for name, target, searches, answers in answered:
        found, times = zip(*(timed(client.similar, **one) for one in searches), strict=True)
        shares = [
            len({match.track_id for match in matches} & set(answer)) / len(answer)
            for matches, answer in zip(found, answers, strict=True)
        ]
        show(f"Recall@10 with {name} ({spread(times)})", f"{np.mean(shares):.3f}", target)
    for name, call in {
        "A query by timbre": partial(client.similar, track_id(1), ranking="timbre"),
        "A query for 1,000 tracks": partial(client.similar, track_id(1), count=1000),
        "A playlist of 12": partial(client.playlist, track_id(1), track_id(2)),
        "1,000 tracks by id": partial(client.get_tracks, [track_id(n) for n in range(1000)]),
    }.items():
        show(name, f"{np.median([timed(call)[1] for _ in range(3)]):.0f} ms")


def querying_during(server, work):
    """Through a client of their own, as one that has made a change waits to see it."""
    times = []
    with ThreadPoolExecutor(1) as pool, tonearm.Client(server.address) as client:
        working = pool.submit(work)
        while not working.done():
            times.append(timed(client.similar, track_id(len(times) % BATCH_COUNT))[1])
        working.result()
    return f"{spread(times)}, {max(times):.0f} ms"


def measure_changes(server, client, songs):
    analyses = mixed_analyses(3000, 10**9, songs)
    tracks = [PortableTrack(track_id=f"new {n}", analysis=one) for n, one in enumerate(analyses)]

    def add_and_find(track):
        client.import_tracks([track])
        assert client.similar(track.analysis, allow_copies=True)[0].track_id == track.track_id

    def add_and_remove():
        for start in range(0, len(tracks), 200):
            client.import_tracks(tracks[start : start + 200])
        for start in range(1, len(tracks), 1000):
            gone = [track.track_id for track in tracks[start : start + 1000]]
            client.import_tracks(tracks[:1], remove_ids=gone)
        client.remove(tracks[0].track_id)

    times = [timed(add_and_find, track)[1] for track in tracks[:100]]
    show("Store one analysis and find it: median, 99th percentile", spread(times))
    show(
        "Queries beside bulk changes: median, 99th, worst", querying_during(server, add_and_remove)
    )


def unmapped_gigabytes(server):
    memory = psutil.Process(server.process.pid).memory_info()
    return (memory.rss - memory.shared) / 1e9


def measure_rebuild(folder):
    """From a shortlist that was saved when the catalogue was a quarter smaller."""
    with opened(folder=folder) as catalogue:
        index, shortlist = catalogue.index, folder / "shortlist.npz"
        earlier = np.flatnonzero(index.is_used)[: len(index) * 3 // 4]
        Shortlist.build(RANKER, index.rows, earlier, index.checksums).save(shortlist)
    saved = shortlist.stat().st_mtime
    with serving(folder, "with a shortlist that is due") as (server, _):
        sizes = []

        def is_built():
            sizes.append(unmapped_gigabytes(server))
            return shortlist.stat().st_mtime > saved

        waiting = partial(eventually, is_built, 600)
        times, milliseconds = timed(querying_during, server, waiting)
        show(f"Queries in the {milliseconds / 1000:.0f} s of its rebuilding", times)
        show("...peak memory that is not a mapped file", f"{max(sizes):.2f} GB", "1.5 GB")


def measure_real_recall(songs):
    """Too few to need a shortlist, and so a hard case for one."""
    stored = [Fact(track_id=f"{n}", analysis=one) for n, one in enumerate(analyses_of(*songs))]
    with opened(stored, exact_count=1) as catalogue:
        answers = {fact.track_id: names(nearest(catalogue, fact.track_id)) for fact in stored}
        catalogue.finder.adopt(catalogue.finder.rebuilding()())
        kept = [len(set(names(nearest(catalogue, one))) & set(answers[one])) for one in answers]
    show(
        f"Recall@10 of a shortlist forced on {len(stored):,} real clips",
        f"{np.mean(kept) / 10:.3f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, default=Path("build/search"))
    parser.add_argument("--latency-only", action="store_true")
    options = parser.parse_args()
    threadpool_limits(1)
    folder = build(options.work, options.tracks)
    print(f"{options.tracks:,} synthetic tracks; the SDK and the server share one core")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    evict(folder)
    with serving(folder, "files not in memory") as (server, client):
        measure_default_queries(server, client, options.tracks, 1)
    read_through(folder)
    with serving(folder, "after a kill") as (server, client):
        ours = measure_default_queries(server, client, options.tracks, 2)
    musly = musly_milliseconds(options.tracks)
    show(f"Against Musly's scan ({musly:,.0f} ms)", f"{musly / ours:.0f} times", "100")
    if options.latency_only:
        return
    with opened(folder=folder, exact_count=options.tracks) as catalogue:
        answered = [
            (name, target, searches, [exact_answer(catalogue, **one) for one in searches])
            for name, target, searches in cases(options.tracks)
        ]
    with serving(folder, "again") as (server, client):
        measure_queries(client, answered)
        measure_changes(server, client, real_songs(options.work))
        show("Memory that is not a mapped file", f"{unmapped_gigabytes(server):.2f} GB", "1.5 GB")
    if (folder / "shortlist.npz").exists():
        measure_rebuild(folder)
    measure_real_recall(real_songs(options.work))


if __name__ == "__main__":
    main()
