"""The clang that runs a job of a build, under all that the command's launchers set up for it."""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from worker.builds.command import Command
from worker.builds.device_jobs import DeviceJob
from worker.llvm.identity import Stamp, stamp_of
from worker.llvm.launchers import Launched, launched_by
from worker.llvm.program import Program, identify, program_path


class JobCompiler(NamedTuple):
    program: Program
    directory: Path  # in which it runs
    stamps: list[Stamp]  # of its files, and of its linker's if the job has a link


class BuildCompilers:
    """Finds each of them once, however many commands share it."""

    def __init__(self) -> None:
        self._launched = cache(_launched)
        self._identify = cache(identify)
        self._linker = cache(Program.linker)

    def of(self, command: Command, job: DeviceJob) -> JobCompiler:
        """Raises InputError or OSError."""
        directory, clang = command.directory, job.arguments[0]
        start = tuple(word for word in command.start if directory / word != command.source)
        launched = self._launched(start, directory, clang)
        directory, variables = (
            (launched.directory, launched.variables) if launched else (directory, ())
        )
        program = self._identify(directory / clang, variables)
        linker = self._linker(program) if job.link else None
        files = [*program.files, *(linker.files if linker else ())]
        return JobCompiler(program, directory, list(map(stamp_of, files)))


def _launched(start: tuple[str, ...], directory: Path, clang: str) -> Launched | None:
    """None if the command names that clang itself. ccache alone changes nothing for it."""
    *launchers, last = start
    named = shutil.which(program_path(last, directory))
    is_direct = named is not None and Path(named).resolve() == (directory / clang).resolve()
    if is_direct and all(os.path.basename(each) == "ccache" for each in launchers):
        return None
    return launched_by(start, "clang", directory)
