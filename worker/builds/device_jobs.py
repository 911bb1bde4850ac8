"""What clang's driver would run for the GPUs of one command, changed to write only IR."""

import os
import shlex
import subprocess
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import IO, Final, NamedTuple

from scheduler_core.errors import InputError
from scheduler_core.opt_levels import OPT_LEVELS
from worker.builds.command import Command
from worker.builds.device_link import DeviceLink, link_after
from worker.builds.plugin_links import schedules_behind
from worker.errors import CANNOT_RUN, COMMAND_FAILED, NO_PLAN
from worker.process.child_process import Finished, run_program
from worker.process.diagnose import diagnose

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
_OUTPUTS: Final = (
    "-ftime-trace",
    "-stats-file=",
    "-fthin-link-bitcode=",
    "-save-temps",
    "-fmodule-output",
)
_ACTIONS: Final = frozenset(["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"])
# These write files while the driver plans, or cut the compile into steps.
_DRIVER_OUTPUTS: Final = ("-save-temps", "--save-temps", "-MJ", "-fproc-stat-report")
_BITCODE_LIBRARIES: Final = ("-mlink-builtin-bitcode", "-mlink-bitcode-file")
_PLUGIN: Final = "-fpass-plugin="


class CommandFailed(InputError):
    """The compiler has ended with an error."""


class DeviceJob(NamedTuple):
    arguments: list[str]  # without an action or any output
    is_prelink: bool
    makes_code: bool  # and not IR, of which a later step makes the code
    link: DeviceLink | None = None  # that step, if it is part of the same command

    @property
    def gpu(self) -> str:
        return "".join(self.values("-target-cpu")[-1:])

    def values(self, option: str) -> list[str]:
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return [value for name, value in pairs if name == option]

    @property
    def opt_level(self) -> int | None:
        levels = [OPT_LEVELS.get(word[2:]) for word in self.arguments if word.startswith("-O")]
        return levels[-1] if levels else None

    @property
    def llvm_flags(self) -> list[str]:
        """Those of whichever step makes the code."""
        return self.link.llvm_flags if self.link else self.values("-mllvm")

    @property
    def schedules(self) -> Path | None:
        """The schedule file that it applies, if it has the flags of `gcnsched flags`."""
        return next(filter(None, map(_schedules_of, self.arguments)), None)

    def without_plugin(self) -> "DeviceJob":
        return self._replace(arguments=[w for w in self.arguments if not _schedules_of(w)])

    def with_line_tables(self) -> "DeviceJob":
        """A job that has debug information of any kind stays as it is."""
        if any(word.startswith("-debug-info-kind=") for word in self.arguments):
            return self
        compiler, mode, *rest = self.arguments
        lines = "-debug-info-kind=line-tables-only", "-dwarf-version=5"
        return self._replace(arguments=[compiler, mode, *lines, *rest])

    def for_ir(self) -> list[str]:
        """The arguments that make code of the job's optimised IR, which comes from stdin."""
        language = max(at for at, word in enumerate(self.arguments) if word == "-x")
        options = [*self.arguments[:language], *self.arguments[language + 3 :]]
        return [*_without(options, _BITCODE_LIBRARIES), "-disable-llvm-passes", "-x", "ir", "-"]

    def variant(self, command: Command) -> list[str]:
        """What tells it from other compiles of its source, in any checkout and with any plug-in."""
        folder = command.source.parent
        includes = [os.path.relpath(command.directory / each, folder) for each in self.values("-I")]
        switches = [w for w in self.arguments if w.startswith(("-f", "-m")) and "/" not in w]
        macros = (*self.values("-D"), *self.values("-U"))
        return [*macros, *includes, *self.values("-target-feature"), *filter(_is_lasting, switches)]


def _schedules_of(word: str) -> Path | None:
    return schedules_behind(word.removeprefix(_PLUGIN)) if word.startswith(_PLUGIN) else None


def _is_lasting(switch: str) -> bool:
    return not switch.startswith(("-fcolor-", "-fdiagnostics-", "-fmessage-length", "-mllvm"))


def device_jobs(command: Command, seconds: float | None) -> list[DeviceJob]:
    """The command's compiles for a GPU, as its driver would run them.

    Asking the driver keeps all that hipcc adds, and the names of static kernels.
    """
    start = command.start
    words = command.arguments[len(start) :]
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not word.startswith(_DRIVER_OUTPUTS) and before != "-MJ"
    ]
    done = run_compiler([*start, "-###", *kept], command.directory, seconds)
    planned = done.stdout + done.stderr  # A launcher may pass on the one as the other.
    lines = [shlex.split(line) for line in planned.splitlines() if line.startswith(' "')]
    jobs = [
        DeviceJob(
            _without_outputs(line),
            is_prelink="-emit-llvm-bc" in line and "-fgpu-rdc" in line,
            makes_code="-emit-obj" in line or "-S" in line,
            link=link_after(line, lines) if "-emit-llvm-bc" in line else None,
        )
        for line in lines
        if "-cc1" in line[:2] and not _ACTIONS.isdisjoint(line)
    ]
    if not lines:
        raise InputError(f"{command.compiler} is no clang, or {NO_PLAN}: {_cause(planned)}")
    return [job for job in jobs if "".join(job.values("-triple")).startswith(("amdgcn", "amdgpu"))]


def run_compiler(
    arguments: Sequence[str],
    directory: Path,
    seconds: float | None,
    given: bytes = b"",
    output: IO[bytes] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Finished:
    """Runs a compiler without ccache. Raises InputError if it fails."""
    environment = os.environ | {
        "CCACHE_DISABLE": "1",
        **(variables or {}),
    }  # ccache may pose as the compiler
    try:
        done = run_program(arguments, given, environment, directory, seconds=seconds, output=output)
    except TimeoutError as error:
        raise InputError(f"its command is {error}; see --time-limit") from None
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"{CANNOT_RUN}: {error}") from None
    if done.status == 0:
        return done
    cause, failure, _ = diagnose("it", done.status, done.stderr)
    if failure == "disk":
        raise InputError(cause)
    raise CommandFailed(f"{COMMAND_FAILED}: {_cause(done.stderr)}")


def _without_outputs(words: list[str]) -> list[str]:
    kept = _without(words, _OUTPUTS_WITH_VALUE)
    return [word for word in kept if not (word in _ACTIONS or word.startswith(_OUTPUTS))]


def _without(words: list[str], options: Container[str]) -> list[str]:
    """Each of those options goes with its value."""
    kept: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word in options:
            next(remaining, None)
        else:
            kept.append(word)
    return kept


def _cause(messages: str) -> str:
    lines = messages.splitlines() or ["it said nothing"]
    return next((line for line in lines if "error" in line), lines[-1]).strip()
