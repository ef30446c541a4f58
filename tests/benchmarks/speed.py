"""`make bench`: every speed target, beside the peers. docs/performance.md has the method."""

import argparse
import os
import tempfile
from pathlib import Path

from tests.benchmarks import cluster, libraries, one_file, starting, under_load
from tests.benchmarks.peers.environments import ROOT
from tests.benchmarks.servers import on_cores

_ON_KAFKA = (libraries.add_on_kafka, cluster.kafka)
_PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (
        *(one_file.decode, one_file.musicnn, one_file.librosa, one_file.pymusly),
        *(under_load.mlserver, libraries.add, libraries.cores, one_file.handover),
        *(starting.cold, under_load.overload, under_load.backlog, starting.memory),
        *_ON_KAFKA,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    names = parser.parse_args().only
    print("Each figure is a median. Its spread is the 10th to 90th percentile, or of under ten")
    print("rounds their range. Ours comes first in each pair.")
    # The system's temporary folder may be in memory, where a flush costs nothing.
    (build := ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as folder, on_cores(2):
        for name in names:
            if _PARTS[name] in _ON_KAFKA and "KAFKA_HOME" not in os.environ:
                print(f"\nSet KAFKA_HOME to run {name}.")
            else:
                _PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
