"""The parent's handle on a long-lived Python child, which is replaced whenever it dies."""

import math
import os
import select
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Final

import msgspec

from worker.errors import Cancelled, RunnerDied
from worker.process.channel import read_frame, write_frame
from worker.process.child_process import ChildProcess
from worker.process.diagnose import diagnose, function_in_hand
from worker.process.unnamed_file import message_file

_POLL_MILLISECONDS: Final = 50
_STDERR_BYTES_READ: Final = 1 << 16
# By default glibc soon gives freed memory back, and each shard or function faults it in again.
_MALLOC: Final = {
    "MALLOC_TOP_PAD_": str(16 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


def never() -> bool:
    return False


class _Process:
    """One process, and the file that catches its stderr."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = message_file()
        # The child must import the very packages that we did, and nothing from its directory.
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = _MALLOC | os.environ | {"PYTHONPATH": path}
        self.child = ChildProcess([sys.executable, "-P", *command], self._stderr, environment)
        process = self.child.process
        assert process.stdin is not None
        assert process.stdout is not None
        self._requests = process.stdin.fileno()
        self._replies = process.stdout.fileno()
        self._ready = False

    def exchange(self, request: object, seconds: float, cancelled: Callable[[], bool]) -> bytearray:
        if not self._ready:  # booting does not count against the first request's time
            self._receive(math.inf, cancelled)
            self._ready = True
        self._stderr.seek(0)
        self._stderr.truncate()
        write_frame(self._requests, request)
        return self._receive(time.monotonic() + seconds, cancelled)

    def _receive(self, deadline: float, cancelled: Callable[[], bool]) -> bytearray:
        readable = select.poll()
        readable.register(self._replies, select.POLLIN)

        def wait() -> None:
            while not readable.poll(_POLL_MILLISECONDS):
                if cancelled():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise TimeoutError

        return read_frame(self._replies, wait)

    def end(self) -> tuple[int, str]:
        status = self.child.stop()
        with self._stderr:
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _STDERR_BYTES_READ))
            return status, self._stderr.read().decode(errors="replace")


class PythonChild:
    """Runs `python -m module arguments...`. For one thread at a time."""

    def __init__(self, title: str, module: str, arguments: Sequence[str] = ()) -> None:
        self._title = title
        self._command = ["-m", module, *arguments]
        self._process: _Process | None = None

    def start(self) -> None:
        """Starts the child if none is running. It boots while the caller goes on."""
        if self._process and self._process.child.process.poll() is not None:
            self.stop()  # it died idle, through no fault of the next request
        if self._process is None:
            self._process = _Process(self._command)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()

    def ask(
        self,
        request: object,
        reply_type: Any,
        seconds: float = math.inf,
        cancelled: Callable[[], bool] = never,
    ) -> Any:
        """The reply to a request. Raises RunnerDied or Cancelled.

        Any exception kills the child, since its next reply would answer an abandoned request.
        """
        self.start()
        process, self._process = self._process, None
        assert process is not None
        try:
            reply = process.exchange(request, seconds, cancelled)
        except (EOFError, BrokenPipeError):
            raise RunnerDied(*diagnose(self._title, *process.end())) from None
        except TimeoutError:
            suspect = function_in_hand(process.end()[1])
            raise RunnerDied(f"over the time limit of {seconds:g} s", "timeout", suspect) from None
        except BaseException:
            process.end()
            raise
        self._process = process
        return msgspec.msgpack.decode(reply, type=reply_type)
