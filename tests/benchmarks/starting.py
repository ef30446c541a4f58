"""What it costs to start a command, and to keep a server that has nothing to do."""

import subprocess
import sys
import time
from functools import partial

from tests.benchmarks.material import LONG_SECONDS, MP3, SHORT_SECONDS
from tests.benchmarks.servers import all_in_one, resident_bytes
from tests.benchmarks.timing import Target, heading, interleaved, rate_of, seconds_for, show_figures
from tests.server_process import COMMAND, environment
from tonearm_server.runtime.allocator import KEEP_SECONDS


def cold(folder):
    heading("From a cold process, with its files in the page cache")
    long = MP3.file(folder, LONG_SECONDS)
    commands = {
        "`tonearm classify` of a 4 min MP3": ([*COMMAND, "classify", long], 1),
        "`tonearm --help`": ([*COMMAND, "--help"], 0.2),
        "`import tonearm`": ([sys.executable, "-c", "import tonearm"], 0.2),
    }
    for name, (command, most) in commands.items():
        run = partial(subprocess.run, command, env=environment(), capture_output=True, check=True)
        run()
        (seconds,) = interleaved(partial(seconds_for, run), seconds=10 * most)
        show_figures(name, seconds, "s", Target(at_most=most))


def memory(folder):
    heading("Resident memory of an idle all-in-one server with two workers, summed over processes")
    paths = [MP3.file(folder, seconds) for seconds in (SHORT_SECONDS, LONG_SECONDS)] * 25
    with all_in_one(folder) as (server, client):
        show_figures("After its start", resident_bytes(server) / 1e6, "MB", Target(at_most=500))
        rate_of(lambda n: client.add(paths[n], track_id=str(n)).wait(), range(len(paths)))
        rate_of(partial(client.classify, whole_track=True), paths[:8])
        client.similar("0")
        time.sleep(KEEP_SECONDS + 1)
        name = f"{KEEP_SECONDS + 1:g} s after {len(paths)} adds, some whole tracks and a search"
        show_figures(name, resident_bytes(server) / 1e6, "MB", Target(at_most=500))
