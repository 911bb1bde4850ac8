"""Finds the process that does the work of a command, behind any launchers.

A launcher may be a script or a binary, and may choose its program by any means, so reading it
tells nothing. Instead the command is started and left waiting for the rest of its standard input,
while /proc says what runs.
"""

import fcntl
import os
import subprocess
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Final, NamedTuple

from worker.process.child_process import ChildProcess

_SECONDS_TO_START: Final = 60.0
# In a pipeline, the first program may read before the last one has started.
_SECONDS_AFTER_READ: Final = 2.0
_POLL_SECONDS: Final = 0.002


class Reader(NamedTuple):
    executable: Path  # without symbolic links
    arguments: list[str]  # its own name first
    environment: dict[str, str]
    directory: Path


def find_reader(
    command: Sequence[str], directory: Path | None, is_wanted: Callable[[Reader], bool]
) -> Reader | None:
    """The youngest wanted process of a command that reads its input, which is an empty line.

    None if the command fails first, or has the work done elsewhere, as in a container.
    Raises OSError.
    """
    nothing = subprocess.DEVNULL
    child = ChildProcess(command, nothing, directory=directory, stdout=nothing)
    process = child.process
    assert process.stdin is not None
    try:
        with suppress(BrokenPipeError):
            process.stdin.write(b"\n")
        deadline = time.monotonic() + _SECONDS_TO_START
        while process.poll() is None and time.monotonic() < deadline:
            if _is_drained(process.stdin):
                if found := next(filter(is_wanted, _in_session(process.pid)), None):
                    return found
                deadline = min(deadline, time.monotonic() + _SECONDS_AFTER_READ)
            time.sleep(_POLL_SECONDS)
        return None
    finally:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # A launcher may have files to remove.
            process.wait(_SECONDS_AFTER_READ)
        child.stop()


def _is_drained(pipe: IO[bytes]) -> bool:
    return not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


def _in_session(session: int) -> Iterator[Reader]:
    """The processes of a session, the youngest first."""
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getsid(pid) == session:
                members.append(pid)
    # Numbers start again from the bottom, so those below the leader's were given out last.
    for pid in sorted(members, key=lambda pid: (pid < session, pid), reverse=True):
        with suppress(OSError):  # It has ended, or has become another user's.
            folder = Path("/proc", str(pid))
            settings = (each.partition("=") for each in _words(folder / "environ"))
            yield Reader(
                (folder / "exe").readlink(),
                _words(folder / "cmdline"),
                {name: value for name, _, value in settings},
                (folder / "cwd").readlink(),
            )


def _words(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).split("\0")[:-1]
