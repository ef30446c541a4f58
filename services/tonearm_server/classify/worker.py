"""An analysis process: one JSON line in for each file, one out. It ends with its parent's pipe."""

import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path

from tonearm_server.classify.child import Reply, error_reply, limit_memory, result_reply, run_child
from tonearm_server.models.analyser import Analyser

MAX_MEMORY_BYTES = 1 << 30


def _work(analyser: Analyser, reply: Callable[[Reply], None]) -> None:
    limit_memory(MAX_MEMORY_BYTES)
    gc.freeze()  # collections need not look through the libraries for each file
    reply({})
    for line in sys.stdin:
        request = json.loads(line)
        try:
            analysis = analyser.analyse(Path(request.pop("path")), **request)
        except Exception as error:
            reply(error_reply(error))
        else:
            reply({**result_reply(analysis), "stage_seconds": analyser.stage_seconds})


if __name__ == "__main__":
    run_child(_work)
