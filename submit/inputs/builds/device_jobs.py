"""What clang's driver would run for the GPUs of one command, changed to write only IR."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.errors import InputError
from submit.inputs.builds.database import Command
from worker.process.child_process import Finished, run_program

# Each of these writes a file. The driver has already put the front end's options in one form.
_OUTPUTS_WITH_VALUE: Final = frozenset(
    [
        "-o",
        "-dependency-file",
        "-MT",
        "-MQ",
        "-serialize-diagnostic-file",
        "-opt-record-file",
        "-split-dwarf-output",
        "-stack-usage-file",
        "-header-include-file",
        "-diagnostic-log-file",
        "-dependency-dot",
    ]
)
_OUTPUTS: Final = ("-ftime-trace", "-stats-file=", "-fthin-link-bitcode=", "-save-temps")
_ACTIONS: Final = frozenset(["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"])
# These write files while the driver plans, or cut the compile into steps.
_DRIVER_OUTPUTS: Final = ("-save-temps", "--save-temps", "-MJ", "-fproc-stat-report")


class DeviceJob(NamedTuple):
    arguments: list[str]  # without an action or any output
    is_prelink: bool

    def values(self, option: str) -> list[str]:
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return [value for name, value in pairs if name == option]


def device_jobs(command: Command) -> list[DeviceJob]:
    """Asking the driver keeps all that hipcc adds, and the names of static kernels."""
    compiler, *words = command.arguments
    kept = [
        word
        for before, word in zip([compiler, *words], words, strict=False)
        if not word.startswith(_DRIVER_OUTPUTS) and before != "-MJ"
    ]
    planned = run_compiler([compiler, "-###", *kept], command.directory).stderr
    lines = [shlex.split(line) for line in planned.splitlines() if line.startswith(' "')]
    jobs = [
        DeviceJob(_without_outputs(line), "-emit-llvm-bc" in line and "-fgpu-rdc" in line)
        for line in lines
        if "-cc1" in line[:2] and not _ACTIONS.isdisjoint(line)
    ]
    if not lines:
        raise InputError(f"{compiler} is no clang, or did not plan a compile: {_cause(planned)}")
    return [job for job in jobs if "".join(job.values("-triple")).startswith(("amdgcn", "amdgpu"))]


def run_compiler(arguments: Sequence[str], directory: Path) -> Finished:
    """Raises InputError."""
    environment = os.environ | {"CCACHE_DISABLE": "1"}  # ccache may pose as the compiler
    try:
        done = run_program(arguments, environment=environment, directory=directory)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"cannot run its command: {error}") from None
    if done.status != 0:
        raise InputError(f"its command failed: {_cause(done.stderr)}")
    return done


def output_of(command: Command) -> Path | None:
    words = command.arguments
    return command.directory / words[words.index("-o") + 1] if "-o" in words[:-1] else None


def _without_outputs(words: list[str]) -> list[str]:
    kept: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word in _OUTPUTS_WITH_VALUE:
            next(remaining, None)
        elif not (word in _ACTIONS or word.startswith(_OUTPUTS)):
            kept.append(word)
    return kept


def _cause(messages: str) -> str:
    lines = messages.splitlines() or ["it said nothing"]
    return next((line for line in lines if "error" in line), lines[-1]).strip()
