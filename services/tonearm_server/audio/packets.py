"""Reads a container's audio packets, going on past spots that cannot be read."""

from collections.abc import Iterator
from typing import TypeAlias

import av
from av.container import InputContainer

from tonearm_server.audio.containers import audio_stream

Packet: TypeAlias = "av.Packet[av.AudioStream]"

_MAX_READ_ERRORS = 100


class PacketReader:
    def __init__(self, container: InputContainer) -> None:
        self.container = container
        self.stream = audio_stream(container)
        self.tick_seconds = float(self.stream.time_base or 0)
        self.error_count = 0
        self._peeked: list[Packet] = []

    def __iter__(self) -> Iterator[Packet]:
        while self._peeked:
            yield self._peeked.pop()
        errors_in_a_row = 0
        while errors_in_a_row < _MAX_READ_ERRORS:
            try:
                for packet in self.container.demux(self.stream):
                    if packet.size:
                        errors_in_a_row = 0
                        yield packet
                return
            except av.FFmpegError:
                self.error_count += 1
                errors_in_a_row += 1

    def peek(self) -> "Packet | None":
        if packet := next(iter(self), None):
            self._peeked.append(packet)
        return packet

    def seek(self, target: int, *, in_bytes: bool = False) -> None:
        self._peeked.clear()
        try:
            self.container.seek(target, stream=self.stream, unsupported_byte_offset=in_bytes)
        except av.FFmpegError:
            self.error_count += 1
