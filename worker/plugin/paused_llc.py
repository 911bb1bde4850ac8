"""An llc that the plug-in has paused before its scheduler. A fork of it answers each request."""

import os
import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Final

from worker.errors import LlvmError
from worker.process.child_process import ChildProcess, Finished, children_cpu_seconds
from worker.process.unnamed_file import content_of, message_file, unnamed_file

_REPLY: Final = struct.Struct("qq")  # a wait status, and microseconds of CPU time


class PausedLlc:
    """An llc that waits before its scheduler.

    `resources` ends it. A fork's output is all that a compile from the start would give.
    """

    def __init__(
        self, invocation: Callable[[str], tuple[list[str], bytes]], resources: ExitStack
    ) -> None:
        """`invocation` gives the command with one more flag, and its stdin."""
        self.is_lost = False  # a fork has overrun, and llc was ended with it
        stdout = resources.enter_context(unnamed_file())
        stderr = resources.enter_context(message_file())
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        resources.enter_context(self._socket)
        with theirs:
            command, given = invocation(f"-gcnsched-forks={theirs.fileno()}")
            stdin = resources.enter_context(unnamed_file(given))
            self._child = ChildProcess(
                command, stderr, stdin=stdin, stdout=stdout, pass_fds=[theirs.fileno()]
            )
        resources.callback(self._child.stop)
        self._last = self._wait()
        self.seconds_before_fork = self._last[1] if self._child.process.returncode is None else 0.0
        self._printed = [(output, output.tell()) for output in (stdout, stderr)]

    def finish(
        self, options: Mapping[str, str], seconds: float | None = None
    ) -> tuple[Finished, float]:
        """Lets a fork finish. Also returns the CPU time since llc started. Raises LlvmError.

        An llc that has ended without scheduling anything gives the same for every request.
        """
        if self._child.process.returncode is None:
            for output, size in self._printed:
                output.seek(output.truncate(size))  # the forks share this position
            self._socket.settimeout(seconds)
            with suppress(ConnectionError):
                self._socket.send("\n".join(map("=".join, options.items())).encode())
            try:
                self._last = self._wait()
            except TimeoutError:
                self._child.stop()
                self.is_lost = True
                raise LlvmError(f"llc is over the time limit of {seconds:g} s", "timeout") from None
        status, cpu_seconds = self._last
        return Finished.of(status, *(content_of(each) for each, _ in self._printed)), cpu_seconds

    def _wait(self) -> tuple[int, float]:
        with suppress(ConnectionError):
            if reply := self._socket.recv(_REPLY.size):
                status, microseconds = _REPLY.unpack(reply)
                return os.waitstatus_to_exitcode(status), microseconds / 1e6
        before = children_cpu_seconds()
        return self._child.process.wait(), children_cpu_seconds() - before
