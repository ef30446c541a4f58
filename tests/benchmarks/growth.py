"""Part of `make bench-scale`: every command and call, on synthetic catalogues of two sizes."""

import argparse
import shutil
import tempfile
from collections import deque
from pathlib import Path

import tonearm
from tests.benchmarks.material import show, stereo_file
from tests.benchmarks.timing import heading, seconds_for
from tests.recommend.material import mixed_analyses
from tests.server_process import ServerProcess, run_command
from tonearm.v1.track_pb2 import PortableTrack


def drain(items):
    deque(items, 0)


def calls(client, ids, song):
    """Those marked `*` have work that does not grow with the catalogue, other than a scan."""
    tracks = [
        PortableTrack(track_id=one, analysis=analysis)
        for one, analysis in zip(ids, mixed_analyses(len(ids), 0), strict=True)
    ]
    batches = [tracks[start : start + 500] for start in range(0, len(ids), 500)]
    edits = [tonearm.Edit(one, artist=one[:-1], labels={"n": one[-1]}) for one in ids]
    return {
        "import_tracks": lambda: (drain(map(client.import_tracks, batches)), client.track(ids[-1])),
        "edit_many": lambda: (client.edit_many(edits), client.track(ids[-1])),
        "get_tracks": lambda: client.get_tracks(ids),
        "tracks, filtered": lambda: drain(client.tracks(labels={"n": "0"})),
        "versions": lambda: drain(client.versions()),
        "changes": lambda: drain(client.changes()),
        "jobs": lambda: drain(client.jobs()),
        "* track": lambda: client.track(ids[0]),
        "* similar": lambda: client.similar(ids[0]),
        "* playlist": lambda: client.playlist(ids[0], ids[1]),
        "* add": lambda: client.add(song, track_id="song").wait(),
        "* edit": lambda: client.edit("song", genre="ska"),
        "* remove": lambda: client.remove("song"),
        "* models": client.models,
    }


def measure(track_count, folder, song):
    ids = [f"/music/{number:07}" for number in range(track_count)]
    data, seconds = folder / "data", {}
    with ServerProcess(data) as server, tonearm.Client(server.address) as client:
        seconds |= {name: seconds_for(call) for name, call in calls(client, ids, song).items()}
    (folder / "edits.csv").write_text("id,mood\n" + "".join(f"{one},dark\n" for one in ids))

    def run(commands):
        for command in commands.split("; "):
            result = run_command(*command.split(), cwd=folder, TONEARM_DATA=str(data))
            assert result.returncode == 0, result.stderr

    # A change is done once it is durable. The `jobs` after it waits until Recommend has applied it.
    for command in (
        f"* similar {ids[0]}",
        "tracks",
        "tracks --csv",
        "duplicates",
        "edit --from edits.csv; jobs",
        "export all.gz",
        "import all.gz --data other; jobs --data other",
        "* relabel --model knn",
        "tracks --genre jazz",
        "move /music /moved; jobs",
    ):
        name = command.replace(ids[0], "ID").replace(" --data other", "")
        seconds[f"tonearm {name}"] = seconds_for(run, command.removeprefix("* "))
    shutil.rmtree(data)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=10_000, help="in the smaller catalogue")
    count = parser.parse_args().tracks
    with tempfile.TemporaryDirectory() as name:
        song = stereo_file(Path(name, "song.mp3"), 30)
        small, large = (measure(size, Path(name, str(size)), song) for size in (count, 10 * count))
    heading(f"Seconds with {count:,} and {10 * count:,} tracks; * should not grow")
    for name, seconds in small.items():
        show(f"  {name}", f"{seconds:.3f}, {large[name]:.3f}: {large[name] / seconds:4.1f} times")


if __name__ == "__main__":
    main()
