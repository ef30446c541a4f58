"""The call that a worker of an idle server makes, with no gRPC and no other process in its way."""

import gc
from pathlib import Path

from tests.benchmarks.peers.answering import answer_with_seconds
from tonearm_server.models.analyser import Analyser

if __name__ == "__main__":
    analyser = Analyser()
    gc.freeze()  # as a worker does
    answer_with_seconds(lambda path: analyser.analyse(Path(path), spare_core=True))
