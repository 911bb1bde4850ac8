"""One run of the user's command, with a trial schedule file."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.schedule_file import APPLIED_VARIABLE, StoredSchedule, encode_schedules
from submit.measured.files import read_trace
from submit.measured.trace import Trace
from submit.support.files import write_under
from worker.llvm.identity import Stamp, stamp_of
from worker.process.child_process import ChildProcess

SCHEDULES_VARIABLE: Final = "GCNSCHED_SCHEDULES"
TIMES_VARIABLE: Final = "GCNSCHED_TIMES"
_KEPT_OUTPUT_BYTES: Final = 1 << 14


class Run(Struct, kw_only=True):
    seconds: float
    trace: Trace | None = None
    applied: list[str] = []  # the keys of the schedules that its build has applied
    failure: str = ""  # why it has no trace
    output: str = ""  # the end of what a failed command printed


class Benchmark:
    def __init__(self, command: str, folder: Path, most_seconds: float) -> None:
        """Paths in `folder` stay the same from run to run, since a build may remember them."""
        self._command = command
        self._folder = folder.absolute()
        self._most_seconds = most_seconds

    def run(self, lines: Iterable[StoredSchedule]) -> Run:
        # A line that no kernel has makes each file new, so that no cache spares a compile.
        fresh = StoredSchedule(f"gcnsched.trial gfx900 {os.urandom(16).hex()}", "O3", "0")
        file = write_under(self._folder, "trial.schedules", encode_schedules([*lines, fresh]))
        applied, log = (write_under(self._folder, name, b"") for name in ("applied", "output"))
        times = self._folder / "times"
        shutil.rmtree(times, ignore_errors=True)
        times.mkdir()
        variables = {SCHEDULES_VARIABLE: file, TIMES_VARIABLE: times, APPLIED_VARIABLE: applied}
        started = time.monotonic()
        failure = self._execute({name: str(path) for name, path in variables.items()}, log)
        run = Run(seconds=time.monotonic() - started, failure=failure)
        if not failure:
            try:
                run.trace = read_trace([times])
            except InputError as error:
                run.failure = f"left no times in ${TIMES_VARIABLE}: {error}"
        run.applied = sorted(set(applied.read_text(errors="replace").splitlines()))
        if run.failure:
            with log.open("rb") as output:
                output.seek(max(log.stat().st_size - _KEPT_OUTPUT_BYTES, 0))
                run.output = output.read().decode(errors="replace")
        return run

    def stamps(self) -> dict[str, Stamp]:
        """Of the files that the command names, such as its script."""
        words = re.split(r"[\s;&|<>()='\"]+", self._command)
        with suppress(ValueError):  # a name may have spaces
            words += shlex.split(self._command)
        paths = {
            path
            for word in words
            for path in (os.path.expanduser(word), shutil.which(word))
            if path
        }
        return {path: stamp for path in paths if (stamp := stamp_of(Path(path)))}

    def script_for(self, file_name: str) -> str:
        """A shell script that runs the command with the schedule file of that name beside it."""
        return (
            "#!/bin/sh\n# The command fails with this one order. Run this script to see it again.\n"
            'here="$(cd "$(dirname "$0")" && pwd)"\n'
            f'export {SCHEDULES_VARIABLE}="$here"/{shlex.quote(file_name)}\n'
            f'export {TIMES_VARIABLE}="$(mktemp -d)"\n'
            f"cd {shlex.quote(os.getcwd())} && exec sh -c {shlex.quote(self._command)}\n"
        )

    def _execute(self, variables: dict[str, str], log: Path) -> str:
        with log.open("wb") as output:
            child = ChildProcess(
                ["/bin/sh", "-c", self._command],
                output,
                os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
            )
            try:
                status = child.process.wait(self._most_seconds)
            except subprocess.TimeoutExpired:
                return f"took over {self._most_seconds:g} s; see --run-time-limit"
            finally:
                child.stop()
        return f"exited with status {status}" if status else ""
