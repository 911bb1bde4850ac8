"""Both ends of a conversation with a long-lived Python child: msgpack frames over pipes.

`multiprocessing.connection` cannot give up inside a frame, so a frozen child would hang its parent.
"""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any, Final

import msgspec

_LENGTH: Final = struct.Struct("<Q")


def write_frame(pipe: int, message: object) -> None:
    body = msgspec.msgpack.encode(message)
    for part in (_LENGTH.pack(len(body)), body):
        rest = memoryview(part)
        while rest:
            rest = rest[os.write(pipe, rest) :]


def read_frame(pipe: int, wait: Callable[[], None] = lambda: None) -> bytearray:
    """Reads one message.

    Raises EOFError if the other end is gone. `wait` returns when the pipe can be read.
    """
    (length,) = _LENGTH.unpack(_read_exactly(pipe, _LENGTH.size, wait))
    return _read_exactly(pipe, length, wait)


def _read_exactly(pipe: int, length: int, wait: Callable[[], None]) -> bytearray:
    data = bytearray(length)
    rest = memoryview(data)
    while rest:
        wait()
        count = os.readv(pipe, [rest])
        if count == 0:
            raise EOFError
        rest = rest[count:]
    return data


class Parent:
    """The child's end. It takes over stdout, so that no stray print can corrupt a frame."""

    def __init__(self) -> None:
        self._replies = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self.send("ready")

    def requests(self, request_type: Any) -> Iterator[Any]:
        decoder = msgspec.msgpack.Decoder(request_type)
        while True:
            try:
                yield decoder.decode(read_frame(sys.stdin.fileno()))
            except EOFError:
                return

    def send(self, message: object) -> None:
        write_frame(self._replies, message)
