"""A child process that decodes, as its parent sees it. `child.py` is the other side."""

import asyncio
import base64
import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tonearm_server.faults import Fault, Reason, SetupError

logger = logging.getLogger(__name__)

Reply = dict[str, Any]

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_START_SECONDS = 120.0


class ChildProcess:
    def __init__(self, module: str, models: Sequence[Path]) -> None:
        """`models` is the folder of models, and then any of the user's own."""
        self._command = (sys.executable, "-P", "-m", f"{__package__}.{module}", *map(str, models))
        self._process: asyncio.subprocess.Process | None = None
        self._greeting: Reply | None = None
        self._owed_count = 0  # replies to callers who left
        self._starting = asyncio.Lock()

    async def start(self) -> Reply:
        """Start it unless it runs, and return what it said when it was ready."""
        async with self._starting:
            if self._process and self._process.returncode is not None:
                await self.stop()
            if not self._process:
                self._process = await asyncio.create_subprocess_exec(
                    *self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | ONE_THREAD,
                    limit=1 << 20,
                    # Ctrl-C at a terminal is for the parent to act on.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            if self._greeting is None:
                try:
                    async with asyncio.timeout(_START_SECONDS):
                        greeting = await read_reply(self._process.stdout)
                except (EOFError, TimeoutError):
                    greeting = {"message": "A decoding process failed to start. Check the memory."}
                if "message" in greeting:
                    await self.stop()
                    raise SetupError(greeting["message"])
                self._greeting = greeting
            return self._greeting

    async def start_for_caller(self) -> Reply:
        try:
            return await self.start()
        except (SetupError, OSError) as error:  # our fault, and never the file's
            raise Fault(Reason.UNAVAILABLE, f"Analysis is not possible now: {error}") from error

    async def ask(self, request: dict[str, object]) -> Reply:
        process = self._process
        assert process
        assert process.stdin
        process.stdin.write(json.dumps(request).encode() + b"\n")
        self._owed_count += 1
        while True:
            reply = await read_reply(process.stdout)
            self._owed_count -= 1
            if not self._owed_count:
                return reply

    async def stop(self) -> None:
        process, self._process, self._greeting, self._owed_count = self._process, None, None, 0
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def read_reply(reader: asyncio.StreamReader | None) -> Reply:
    assert reader
    line = await reader.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    reply: Reply = json.loads(line)
    return reply


def result_of(reply: Reply) -> bytes:
    """Return the serialised message in a reply, or raise the fault in it."""
    if "result" in reply:
        return base64.b64decode(reply["result"])
    if reply["trace"]:
        logger.error("The analysis failed\n%s", reply["trace"])
    raise Fault(Reason(reply["reason"]), reply["message"])
