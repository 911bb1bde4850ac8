"""Child processes that cannot outlive their parent.

Each child leads a process group and holds the reading end of a pipe that only its parent can
write to. The kernel closes that end however the parent dies, and answers with SIGKILL for the
whole group. Unlike PR_SET_PDEATHSIG this reaches the children of a wrapper script too, and does
not fire when merely the thread that started the child ends.
"""

import contextlib
import fcntl
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Final, NamedTuple

from scheduler_core.text import code_text

_PIPE_BYTES: Final = 1 << 20


class ChildProcess:
    """A running program. Its stdin and stdout are pipes, unless files are given."""

    def __init__(
        self,
        command: Sequence[str],
        stderr: int | IO[bytes],
        environment: Mapping[str, str] | None = None,
        directory: Path | None = None,
        *,
        stdin: int | IO[bytes] = subprocess.PIPE,
        stdout: int | IO[bytes] = subprocess.PIPE,
        pass_fds: Sequence[int] = (),
    ) -> None:
        held_by_child, held_by_parent = os.pipe()
        self._lifeline = os.fdopen(held_by_parent, "wb", buffering=0)
        try:
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                cwd=directory,
                pass_fds=(held_by_child, *pass_fds),
                start_new_session=True,
            )
            _kill_group_on_hangup(held_by_child, self.process.pid)
        finally:
            os.close(held_by_child)
        _widen(self.process.stdin)
        _widen(self.process.stdout)

    def stop(self) -> int:
        """Kill whatever is left of the group, and return the program's exit status."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._lifeline.close()
        with self.process:  # closes the pipes
            return self.process.wait()


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @classmethod
    def of(cls, status: int, stdout: bytes, stderr: bytes) -> "Finished":
        """Decodes a program's output, which may be code, and its messages, which are only shown."""
        return cls(status, code_text(stdout), stderr.decode(errors="replace"))


def run_program(
    command: Sequence[str],
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    directory: Path | None = None,
    *,
    seconds: float | None = None,
    output: IO[bytes] | None = None,
) -> Finished:
    """Runs a program to its end, or raises TimeoutError. With `output`, stdout goes there."""
    child = ChildProcess(
        command, subprocess.PIPE, environment, directory, stdout=output or subprocess.PIPE
    )
    try:
        stdout, stderr = child.process.communicate(stdin, seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"over the time limit of {seconds:g} s") from None
    finally:
        status = child.stop()
    return Finished.of(status, stdout or b"", stderr)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _kill_group_on_hangup(pipe: int, group: int) -> None:
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _widen(pipe: IO[bytes] | None) -> None:
    """Enlarges a pipe's buffer.

    A thread waits for the GIL after each read or write, so it should need few of them.
    """
    if sys.platform == "linux" and pipe is not None:
        with contextlib.suppress(PermissionError):  # the user's quota of pipe memory is spent
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
