"""What the processes that decode have in common: their start, their limits and their replies."""

import base64
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from tonearm_server.faults import Fault, Reason, SetupError, fault_from
from tonearm_server.models.analyser import Analyser
from tonearm_server.runtime.allocator import keep_freed_memory

Reply = dict[str, Any]


def result_reply(message: Message) -> Reply:
    return {"result": base64.b64encode(message.SerializeToString()).decode()}


def error_reply(error: Exception) -> Reply:
    if isinstance(error, MemoryError):
        error = Fault(Reason.TOO_LARGE, "Decoding this needs too much memory. Convert the file.")
    fault = fault_from(error)
    trace = "" if fault is error else "".join(traceback.format_exception(error))
    return {"reason": fault.reason, "message": fault.message, "trace": trace}


def limit_memory(size_bytes: int) -> None:
    if sys.platform == "linux":  # elsewhere the limit is missing, or is not enforced
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY or ceiling > size_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (size_bytes, ceiling))


def run_child(work: Callable[[Analyser, Callable[[Reply], None]], None]) -> None:
    """Load the models, and call `work` with a way to reply. Its first reply says "ready"."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a drain needs the children until its end
    keep_freed_memory()
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def reply(fields: Reply) -> None:
        try:
            print(json.dumps(fields), file=replies, flush=True)
        except BrokenPipeError:
            os._exit(0)  # the parent is gone; a normal exit would try the pipe again

    try:
        analyser = Analyser(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
    except SetupError as error:
        reply({"message": str(error)})
    else:
        work(analyser, reply)
