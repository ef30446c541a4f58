"""Runs one of this folder's scripts, which stays loaded and measures on request."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from tests.benchmarks.peers.environments import ROOT, python_of

# Our processes keep freed memory for the next file, so the peers keep all of theirs.
_KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(4 << 30)}


@contextmanager
def peer(script, environment=None, **variables):
    """Yield a function from a script's arguments to its figure. By default it runs in `.venv`."""
    python = python_of(environment) if environment else sys.executable
    sources = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "services")])}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [python, "-m", f"{__package__}.{script}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | sources | _KEPT_MEMORY | variables,
        ) as process,
    ):

        def measure(**arguments):
            print(json.dumps(arguments, default=str), file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"{script} failed:\n{log.read()[-4000:]}")
            return json.loads(reply)

        yield measure
