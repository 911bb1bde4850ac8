"""The parent's handle on a long-lived Python child, which is replaced whenever it dies."""

import os
import select
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

import msgspec

from worker.channel import read_frame, write_frame
from worker.diagnose import diagnose
from worker.errors import RunnerDied
from worker.process import Tethered

_POLL_MILLISECONDS: Final = 50
_STDERR_BYTES_READ: Final = 1 << 16


class _Life:
    """One process, and the file that catches its stderr."""

    def __init__(self, command: Sequence[str]) -> None:
        self.stderr = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # The child must import the very packages that we did, and nothing from its directory.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self.child = Tethered([sys.executable, "-P", *command], self.stderr, environment)
        process = self.child.process
        assert process.stdin is not None
        assert process.stdout is not None
        self.requests = process.stdin.fileno()
        self.replies = process.stdout.fileno()

    def forget_stderr(self) -> None:
        self.stderr.seek(0)
        self.stderr.truncate()

    def end(self) -> tuple[int, str]:
        status = self.child.stop()
        with self.stderr:
            self.stderr.seek(max(0, self.stderr.seek(0, os.SEEK_END) - _STDERR_BYTES_READ))
            return status, self.stderr.read().decode(errors="replace")


class Child:
    """Runs `python -m module arguments...`. For one thread at a time."""

    def __init__(self, title: str, module: str, arguments: Sequence[str] = ()) -> None:
        self._title = title
        self._command = ["-m", module, *arguments]
        self._life: _Life | None = None

    @property
    def pid(self) -> int | None:
        return self._life.child.process.pid if self._life else None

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
        self, request: object, reply_type: Any, check: Callable[[], None] = lambda: None
    ) -> Iterator[Any]:
        """Send a request and yield replies for as long as the caller takes them.

        `check` is called often, and may raise to give up. That kills the child, as does any
        other exception: its next reply would belong to an abandoned request.
        """
        self.start()
        life = self._life
        assert life is not None
        readable = select.poll()
        readable.register(life.replies, select.POLLIN)

        def wait() -> None:
            check()
            while not readable.poll(_POLL_MILLISECONDS):
                check()

        try:
            life.forget_stderr()
            write_frame(life.requests, request)
            while True:
                yield msgspec.msgpack.decode(read_frame(life.replies, wait), type=reply_type)
        except GeneratorExit:
            raise
        except (EOFError, BrokenPipeError):
            self._life = None
            raise RunnerDied(*diagnose(self._title, *life.end())) from None
        except BaseException:
            self.stop()
            raise
