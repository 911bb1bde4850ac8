"""An llc that the plug-in has paused before its scheduler. A fork of it answers each request."""

import os
import socket
import struct
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO, Final

from worker.llvm.compiler import children_cpu_seconds
from worker.process.child_process import ChildProcess, Finished

_REPLY: Final = struct.Struct("qq")  # a wait status, and microseconds of CPU time


class PausedLlc:
    """`resources` ends it. A fork's output is all that a compile from the start would give."""

    def __init__(self, command: Sequence[str], given: bytes, resources: ExitStack) -> None:
        stdin, stdout, stderr = (_new_file(resources) for _ in range(3))
        stdin.write(given)
        stdin.seek(0)
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        resources.enter_context(self._socket)
        with theirs:
            command = [*command, f"-gcnsched-forks={theirs.fileno()}"]
            self._child = ChildProcess(
                command, stderr, stdin=stdin, stdout=stdout, pass_fds=[theirs.fileno()]
            )
        resources.callback(self._child.stop)
        self._last = self._wait()
        self._printed = [(output, output.tell()) for output in (stdout, stderr)]

    def finish(self, options: Mapping[str, str]) -> tuple[Finished, float]:
        """With the CPU time from the start of llc to the end of the fork.

        An llc that has ended without scheduling anything gives the same for every request.
        """
        if self._child.process.returncode is None:
            for output, size in self._printed:
                output.seek(output.truncate(size))  # the forks share this position
            with suppress(ConnectionError):
                self._socket.send("\n".join(map("=".join, options.items())).encode())
            self._last = self._wait()
        status, seconds = self._last
        return Finished(status, *(_text_of(output) for output, _ in self._printed)), seconds

    def _wait(self) -> tuple[int, float]:
        with suppress(ConnectionError):
            if reply := self._socket.recv(_REPLY.size):
                status, microseconds = _REPLY.unpack(reply)
                return os.waitstatus_to_exitcode(status), microseconds / 1e6
        before = children_cpu_seconds()
        return self._child.process.wait(), children_cpu_seconds() - before


def _new_file(resources: ExitStack) -> IO[bytes]:
    return resources.enter_context(TemporaryFile(buffering=0))


def _text_of(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")
