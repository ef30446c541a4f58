"""Following a file or a live stream as one timeline, however often the connection is lost."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from typing import IO, cast

from tonearm.results import Moment, read_moment
from tonearm.retries import Caller
from tonearm.sources import Audio, open_source, reading
from tonearm.tape import Live, Tape
from tonearm.transport import Rpc
from tonearm.v1 import classify_pb2
from tonearm.v1.classify_pb2 import ListenOptions, ListenRequest

_RPC = Rpc("Classify", "Listen", classify_pb2.Moment)


@dataclass(frozen=True)
class Pcm:
    """Raw, interleaved, little-endian samples: signed 16-bit, or 32-bit floats."""

    sample_rate: int
    channel_count: int = 1
    is_float: bool = False


async def listen(
    caller: Caller, audio: Audio | Live, model: str, pcm: Pcm | None
) -> AsyncGenerator[Moment, None]:
    options = ListenOptions(model=model, pcm=classify_pb2.Pcm(**vars(pcm)) if pcm else None)
    with ExitStack() as stack:
        if isinstance(audio, str | os.PathLike) and not os.path.isfile(audio):  # a named pipe
            with reading():
                audio = stack.enter_context(open(audio, "rb", buffering=0))  # noqa: ASYNC230
        is_file = isinstance(audio, str | os.PathLike | bytes | bytearray | memoryview) or (
            hasattr(audio, "seekable") and cast(IO[bytes], audio).seekable()
        )
        if is_file:
            moments = _of_file(caller, cast(Audio, audio), options)
        else:
            moments = _of_live(
                caller, Tape(cast(Live, audio), caller.transport.concurrency), options
            )
        async with aclosing(moments):
            async for moment in moments:
                yield read_moment(moment)


async def _of_file(
    caller: Caller, audio: Audio, options: ListenOptions
) -> AsyncGenerator[classify_pb2.Moment, None]:
    """A file is sent again from its start, and the answers that were given are passed over."""
    options.is_file = True
    heard_seconds = 0.0
    async with open_source(audio, caller.transport.concurrency) as source:

        def requests() -> Iterator[ListenRequest]:
            return (ListenRequest(options=options, data=data) for data, _ in source.chunks())

        async with aclosing(caller.converse(_RPC, requests)) as moments:
            async for moment in moments:
                if moment.end_seconds > heard_seconds:
                    heard_seconds = moment.end_seconds
                    yield moment


async def _of_live(
    caller: Caller, tape: Tape, options: ListenOptions
) -> AsyncGenerator[classify_pb2.Moment, None]:
    async def requests(chunks: AsyncIterator[bytes]) -> AsyncIterator[ListenRequest]:
        yield ListenRequest(options=options)
        async for data in chunks:
            yield ListenRequest(data=data)

    async with aclosing(caller.converse(_RPC, lambda: requests(tape.play()))) as moments:
        async for moment in moments:
            tape.release(moment.header_bytes, moment.resume_offset)
            options.start_seconds = moment.end_seconds
            yield moment
