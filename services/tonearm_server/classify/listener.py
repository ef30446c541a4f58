"""A process that follows streams. Its parent opens a loopback connection for each.

FFmpeg pulls its input, so each stream has a thread that blocks on its own socket. The parent sends
one JSON line and then the audio; replies are JSON lines, and an empty one marks a proper end.
"""

import hmac
import io
import json
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from google.protobuf.json_format import ParseDict

from tonearm.v1.classify_pb2 import ListenOptions
from tonearm_server.audio.containers import links
from tonearm_server.audio.streams import open_live, open_pcm, stretches
from tonearm_server.classify.child import Reply, error_reply, limit_memory, result_reply, run_child
from tonearm_server.models.analyser import Analyser
from tonearm_server.models.timeline import timeline

MAX_MEMORY_BYTES = 4 << 30

_STACK_BYTES = 2 << 20
_RETRY_SECONDS = 0.1


class _Arrivals:
    """Reads return what has come, without waiting for more, and a lost connection is an end."""

    def __init__(self, reader: io.BufferedReader) -> None:
        self._reader = reader

    def read(self, size: int) -> bytes:
        try:
            return self._reader.read1(size)
        except OSError:
            return b""


def _replies(request: dict[str, Any], source: Any, analyser: Analyser) -> Iterator[Reply]:
    options = ParseDict(request["options"], ListenOptions())
    pcm = options.pcm
    try:
        with ExitStack() as stack:
            if request["path"]:
                source = stack.enter_context(open(request["path"], "rb"))
            if options.HasField("pcm"):
                containers = iter(
                    [open_pcm(source, pcm.sample_rate, pcm.channel_count, is_float=pcm.is_float)]
                )
            else:
                containers = links(source) if request["path"] else iter([open_live(source)])
            moments = timeline(
                stretches(containers), analyser, options.model, options.start_seconds
            )
            yield from map(result_reply, moments)
        yield {}
    except Exception as error:
        yield error_reply(error)


def _follow(connection: socket.socket, secret: str, analyser: Analyser) -> None:
    with suppress(OSError), connection, connection.makefile("rb") as reader:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(10)
        if not hmac.compare_digest(reader.read(len(secret)), secret.encode()):
            return
        connection.settimeout(None)
        for reply in _replies(json.loads(reader.readline()), _Arrivals(reader), analyser):
            connection.sendall(json.dumps(reply).encode() + b"\n")
        while reader.read1():  # closing with input unread would reset, and lose the last reply
            pass


def _work(analyser: Analyser, reply: Callable[[Reply], None]) -> None:
    limit_memory(MAX_MEMORY_BYTES)
    threading.stack_size(_STACK_BYTES)
    secret = secrets.token_hex()
    server = socket.create_server(("127.0.0.1", 0), backlog=512)

    def accept() -> None:
        while True:
            try:
                threading.Thread(
                    target=_follow, args=(server.accept()[0], secret, analyser), daemon=True
                ).start()
            except (OSError, RuntimeError):  # no file or thread to spare, until a stream ends
                time.sleep(_RETRY_SECONDS)

    threading.Thread(target=accept, daemon=True).start()
    reply({"port": server.getsockname()[1], "secret": secret})
    sys.stdin.read()  # until the parent is gone
    os._exit(0)  # a normal exit would unload libraries under the threads


if __name__ == "__main__":
    run_child(_work)
