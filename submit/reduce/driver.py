"""Runs llvm-reduce until it can remove no more, or the time is up."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.text import code_bytes, code_text
from submit.reduce import interesting
from submit.reduce.case import Case
from worker.llvm.discovery import find_tool
from worker.process.child_process import ChildProcess, run_program

# The cheapest gains come first. Attributes and signatures stay, since they are the kernel's limits.
_PASSES: Final = (
    "strip-debug-info",
    "function-bodies",
    "functions",
    "global-variables",
    "named-metadata",
    "simplify-conditionals-true",
    "simplify-conditionals-false",
    "unreachable-basic-blocks",
    "instructions",
    "simplify-cfg",
    "metadata",
    "simplify-instructions",
)
_POLL_SECONDS: Final = 0.5


def reduce(case: Case, seconds: float, on_better: Callable[[str], None]) -> bool:
    """Calls `on_better` with each smaller module. Returns whether it ended in time."""
    major = case.plain.llc.major
    program = find_tool("llvm-reduce", case.plain.llc.llc)
    if program is None:
        raise InputError(f"that needs llvm-reduce; install llvm-{major}")
    known = run_program([str(program), "--print-delta-passes"])
    passes = [each for each in _PASSES if each in (known.stdout + known.stderr).split()]
    deadline = time.monotonic() + seconds
    with TemporaryDirectory(prefix="gcnsched-") as name:
        folder = Path(name)
        best, start = folder / interesting.BEST, folder / "start.ll"
        best.write_bytes(code_bytes(case.module))
        (folder / interesting.SETTINGS).write_text(json.dumps(_settings(case)))
        test = [f"--test-arg={each}" for each in ("-IS", interesting.__file__, folder)]
        command = [str(program), f"--test={sys.executable}", *test, "--max-pass-iterations=1"]
        shown = best.read_bytes()

        def show_best() -> None:
            nonlocal shown
            if (now := best.read_bytes()) != shown:
                shown = now
                on_better(code_text(now))

        before = b""
        while before != (before := best.read_bytes()):
            for each in passes:  # one at a time, so that a pass that crashes costs only itself
                start.write_bytes(best.read_bytes())
                given = [*command, f"--delta-passes={each}", str(start), f"-o={folder / 'out.ll'}"]
                if not _run(given, folder, deadline, show_best):
                    return False
    return True


def _run(command: list[str], folder: Path, deadline: float, poll: Callable[[], None]) -> bool:
    nothing = subprocess.DEVNULL
    environment = os.environ | {"TMPDIR": str(folder)}
    child = ChildProcess(command, nothing, environment, folder, stdin=nothing, stdout=nothing)
    try:
        while child.process.poll() is None and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(_POLL_SECONDS)
            poll()
        return child.process.poll() is not None
    finally:
        child.stop()
        poll()


def _settings(case: Case) -> dict[str, object]:
    started = time.monotonic()
    interesting.compiled(case.new.command, case.module, 600)
    name = re.escape(case.plain.name)
    definition = re.search(rf'(?m)^define .*@"?{name}"?\(', case.module)
    return {
        "old": case.old and case.old.command,
        "new": case.new.command,
        "failure": case.failure,
        "definition": definition[0] if definition else "define ",
        "flaws": interesting.flaws_of(case.module),
        "seconds": 5 + 10 * (time.monotonic() - started),
        **case.measure._asdict(),
    }
