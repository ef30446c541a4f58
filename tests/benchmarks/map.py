"""`tonearm map` on synthetic tracks in 40 genres, mixed from the data folder's clips."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import tonearm
from tests.benchmarks.material import DATA, show
from tests.pictures.browser import Visit, chromium
from tests.pictures.synthetic_tracks import mixtures
from tests.server_process import COMMAND, ServerProcess, environment
from tonearm.v1.track_pb2 import Metadata, PortableTrack

ALBUM_SIZE = 10
# Times the script's own work, and then until the browser has shown the result.
TIMER = """async (action) => {
    const chart = await started, { tracks, genres } = chart.catalogue;
    const track = tracks[Math.floor(Math.random() * tracks.length)];
    const type = (text) => { byId("search").value = text; search(chart); };
    const [x, y] = chart.pixelOf(track), box = chart.element.getBoundingClientRect();
    const pointer = { clientX: box.left + x, clientY: box.top + y, bubbles: true };
    const actions = {
        "hover": () => chart.element.querySelector(".nsewdrag")
            .dispatchEvent(new MouseEvent("mousemove", pointer)),
        "click": () => select(chart, track),
        "search for one album": () => type(track.album),
        "search that finds every track": () => type("s"),
        "step of a zoom or drag": () => chart.zoom(1.1),
        "filling in after a zoom": () => chart.plot(),
        "show one genre, or all": () =>
            chart.showGenres(new Set(chart.shown.size > 1 ? [track.genre] : genres)),
        "change of layout": () => chart.setLayout("neighbours"),
    };
    const shown = async () => {
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    };
    type("");
    await new Promise((resolve) => setTimeout(resolve, 400));
    await shown();
    const start = performance.now();
    await actions[action]();
    const script = performance.now() - start;
    await shown();
    return [script, performance.now() - start];
}"""
# The median of how many tracks lie nearer to a track than its tenth neighbour by sound does.
CROWDING = """async (layout) => {
    const { tracks, layouts, neighboursOf } = (await started).catalogue, { x, y } = layouts[layout];
    const shares = scattered(tracks).slice(0, 300).map((track) => {
        const gap = ({ number: n }) => Math.hypot(x[n] - x[track.number], y[n] - y[track.number]);
        const reach = gap(neighboursOf(track).at(-1).track);
        return tracks.filter((other) => gap(other) < reach).length / tracks.length;
    });
    return shares.sort((one, other) => one - other)[shares.length >> 1];
}"""
ACTIONS = (
    "hover",
    "click",
    "search for one album",
    "search that finds every track",
    "step of a zoom or drag",
    "filling in after a zoom",
    "change of layout",
    "show one genre, or all",
)


def synthetic_tracks(parents, count):
    for number, (parent, analysis) in enumerate(mixtures(parents, count, album_size=ALBUM_SIZE)):
        album, title = number // ALBUM_SIZE, f"Synthetic song {analysis.sha256[-5:]}"
        analysis.classification.genre = f"style {parent * 40 // len(parents)}"
        names = Metadata(artist=f"Artist {album // 3}", album=f"Album no.{album}.", title=title)
        track_id = f"/music/{names.artist}/{names.album}/{title}.flac"
        yield PortableTrack(track_id=track_id, analysis=analysis, metadata=names)


def fill(data, count):
    with ServerProcess(data) as server, tonearm.Client(server.address) as client:
        parents = [client.analyse(file) for file in sorted(DATA.glob("gtzan/*/*.mp3"))]
        tracks = synthetic_tracks(parents, count)
        while batch := list(islice(tracks, 200)):
            client.import_tracks(batch)
            client.track(batch[-1].track_id)
        server.terminate()


def build(data, page):
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, "map", "--data", data, "--out", page], env=environment())
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = f"{time.perf_counter() - started:.0f} s; {usage.ru_utime + usage.ru_stime:.0f} s"
    show("`tonearm map`: elapsed; CPU", seconds)
    show("...peak memory", f"{usage.ru_maxrss / 2**10:,.0f} MiB")
    show("...size of the page", f"{page.stat().st_size / 1e6:.1f} MB")


def browse(page):
    with chromium() as browser:
        started = time.perf_counter()
        visit = Visit(browser, page).wait_for_map()
        show("Opening the page", f"{time.perf_counter() - started:.1f} s")
        for action in ACTIONS:
            times = zip(*(visit.page.evaluate(TIMER, action) for _ in range(6)), strict=True)
            medians = "; ".join(f"{statistics.median(one):.0f} ms" for one in times)
            show(f"{action.capitalize()}: script; until shown", medians)
        for layout in ("neighbours", "components"):
            share = visit.page.evaluate(CROWDING, layout)
            show(f"Layout by {layout}: tracks nearer than the tenth neighbour", f"{share:.2%}")
        assert not visit.errors, visit.errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder for the catalogue, to use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        if not (data := folder / f"data-{options.count}").exists():
            fill(data, options.count)
        build(data, folder / "map.html")
        browse(folder / "map.html")
