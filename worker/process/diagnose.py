"""From the exit status and stderr of a program that failed, to a cause of one line."""

import os
import re
import signal
import sys
from tempfile import gettempdir
from typing import Final

from scheduler_core.results import Failure

_LONGEST_CAUSE: Final = 400
_OUT_OF_MEMORY: Final = re.compile(
    r"out of memory|bad_alloc|^MemoryError|failed to map segment|[Cc]annot allocate memory", re.M
)
_DISK_FULL: Final = re.compile("No space left on device|Disk quota exceeded")
# The most telling first.
_MESSAGES: Final = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^\*\*\* (Bad machine code: .*?) \*\*\*$",
        r"^LLVM ERROR: (.+)",
        r"(Assertion .* failed)",
        r"<(?:stdin|string)>:(\d+:\d+: (?!warning|note).+)",
        r"(Unknown command line argument '.*?')",
        r"\berror: (?:/\S+: )?(.+)",
    )
)
_POSITION: Final = re.compile(r"^(\d+):\d+: (?:error: )?")
_NO_POSITION: Final = re.compile(r"<unknown>:0:0: |'?<stdin>'?: |error: ")
_RUNNING_PASS: Final = re.compile(r"Running pass '(.*)' on function '@\"?(.*?)\"?'$", re.MULTILINE)
_ANNOUNCEMENT: Final = "gcnsched is at "
_LAST_ANNOUNCEMENT: Final = re.compile(rf".*^{_ANNOUNCEMENT}([0-9a-f]*)$", re.DOTALL | re.MULTILINE)


def announce_function(function: str) -> None:
    """Say on stderr which function is in hand, if any. It is read only if this process dies."""
    os.write(sys.stderr.fileno(), f"{_ANNOUNCEMENT}{function.encode().hex()}\n".encode())


def function_in_hand(stderr: str) -> str | None:
    if running := _RUNNING_PASS.search(stderr):
        return running[2]
    announced = _LAST_ANNOUNCEMENT.match(stderr)
    return bytes.fromhex(announced[1]).decode() if announced and announced[1] else None


def diagnose(program: str, status: int, stderr: str) -> tuple[str, Failure, str | None]:
    """The cause, the kind of failure, and the function that was in hand."""
    suspect = function_in_hand(stderr)
    if full := _DISK_FULL.search(stderr):
        return f"the temporary folder {gettempdir()} is full: {full[0]}", "disk", None
    if _OUT_OF_MEMORY.search(stderr):
        return f"{program} ran out of memory", "memory", suspect
    if "Traceback (most recent call last):" in stderr:
        exception = stderr.strip().rpartition("\n")[2][:_LONGEST_CAUSE]
        return f"a bug in gcnsched: {exception}", "internal", suspect
    if message := error_message(stderr):
        return f"{program}: {message}", "llvm", suspect
    if status >= 0:
        said = (line for line in stderr.splitlines() if line and not line.startswith(_ANNOUNCEMENT))
        cause = f"{program} exited with status {status}: {next(said, '')[:_LONGEST_CAUSE]}"
        return cause.rstrip(": "), "crash", suspect
    running = _RUNNING_PASS.search(stderr)
    where = f" in pass '{running[1]}'" if running else ""
    return f"{program} died{where}: {signal.strsignal(-status)}", "crash", suspect


def error_message(stderr: str) -> str | None:
    for pattern in _MESSAGES:
        if found := pattern.search(stderr):
            message = _POSITION.sub(r"line \1: ", found[1])
            return _NO_POSITION.sub("", message).strip()[:_LONGEST_CAUSE]
    return None
