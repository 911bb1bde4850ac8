"""The parent's handle on a long-lived Python child, which is replaced whenever it dies."""

import math
import os
import select
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any, Final

import msgspec

from worker.channel import read_frame, write_frame
from worker.diagnose import diagnose, function_in_hand
from worker.errors import Cancelled, RunnerDied
from worker.process import Tethered

_POLL_MILLISECONDS: Final = 50
_STDERR_BYTES_READ: Final = 1 << 16


def never() -> bool:
    return False


class _Life:
    """One process, and the file that catches its stderr."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # The child must import the very packages that we did, and nothing from its directory.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self.child = Tethered([sys.executable, "-P", *command], self._stderr, environment)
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


class Child:
    """Runs `python -m module arguments...`. For one thread at a time."""

    def __init__(self, title: str, module: str, arguments: Sequence[str] = ()) -> None:
        self._title = title
        self._command = ["-m", module, *arguments]
        self._life: _Life | None = None

    def start(self) -> None:
        """Returns at once; the child boots meanwhile."""
        if self._life and self._life.child.process.poll() is not None:
            self.stop()  # it died idle, through no fault of the next request
        if self._life is None:
            self._life = _Life(self._command)

    def stop(self) -> None:
        life, self._life = self._life, None
        if life:
            life.end()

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
        life, self._life = self._life, None
        assert life is not None
        try:
            reply = life.exchange(request, seconds, cancelled)
        except (EOFError, BrokenPipeError):
            raise RunnerDied(*diagnose(self._title, *life.end())) from None
        except TimeoutError:
            suspect = function_in_hand(life.end()[1])
            raise RunnerDied(f"over the time limit of {seconds:g} s", "timeout", suspect) from None
        except BaseException:
            life.end()
            raise
        self._life = life
        return msgspec.msgpack.decode(reply, type=reply_type)
