"""The peer's side of `process.py`. It needs only the standard library."""

import json
import os
import sys
import time


def answer(measure):
    """Reply to each line of JSON arguments with the figure that `measure` gives for them."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints
    for line in sys.stdin:
        print(json.dumps(measure(**json.loads(line))), file=replies, flush=True)


def answer_with_seconds(work):
    """The clock runs in here, so a peer is not charged for being in another process."""

    def measure(**arguments):
        started = time.perf_counter()
        work(**arguments)
        return time.perf_counter() - started

    answer(measure)
