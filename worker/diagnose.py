"""From the exit status and stderr of a program that failed, to a cause of one line."""

import re
import signal
from typing import Final

from scheduler_core.results import Failure

_LONGEST_CAUSE: Final = 400
_OUT_OF_MEMORY: Final = re.compile(
    r"out of memory|bad_alloc|^MemoryError|failed to map segment|[Cc]annot allocate memory", re.M
)
# The most telling first.
_MESSAGES: Final = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^\*\*\* (Bad machine code: .*?) \*\*\*$",
        r"^LLVM ERROR: (.+)",
        r"(Assertion .* failed)",
        r"<(?:stdin|string)>:(\d+:\d+: (?!warning|note).+)",
        r"\berror: (?:/\S+: )?(.+)",
        r"^(\w+Error: .+)",
    )
)
_POSITION: Final = re.compile(r"^(\d+):\d+: (?:error: )?")
_NO_POSITION: Final = re.compile(r"<unknown>:0:0: |'?<stdin>'?: |error: ")
_RUNNING_PASS: Final = re.compile(r"Running pass '(.*)' on function '@\"?(.*?)\"?'$", re.MULTILINE)


def diagnose(program: str, status: int, stderr: str) -> tuple[str, Failure, str | None]:
    """The cause, the kind of failure, and the function that LLVM was compiling."""
    running = _RUNNING_PASS.search(stderr)
    suspect = running[2] if running else None
    if _OUT_OF_MEMORY.search(stderr):
        return f"{program} ran out of memory", "memory", suspect
    message = error_message(stderr)
    if message:
        return f"{program}: {message}", "llvm", suspect
    if status >= 0:
        first_line = stderr.strip().partition("\n")[0][:_LONGEST_CAUSE]
        return f"{program} exited with status {status}: {first_line}".rstrip(": "), "crash", suspect
    where = f" in pass '{running[1]}'" if running else ""
    return f"{program} died{where}: {signal.strsignal(-status)}", "crash", suspect


def error_message(stderr: str) -> str | None:
    for pattern in _MESSAGES:
        if found := pattern.search(stderr):
            message = _POSITION.sub(r"line \1: ", found[1])
            return _NO_POSITION.sub("", message).strip()[:_LONGEST_CAUSE]
    return None
