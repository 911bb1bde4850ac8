"""Finds the compiler of an earlier run among those that the user has installed."""

from pathlib import Path
from shutil import which

from scheduler_core.errors import InputError
from submit.report import RunInfo
from submit.run.recorded import is_withheld, major_version_in, options_in
from worker.llvm.discovery import find_clang, open_program
from worker.llvm.program import identify


def compiler_of(run: RunInfo, option: str) -> Path:
    """The llc or clang with that run's version, from PATH or from ROCm's folder.

    Raises InputError, which tells the user to name one with `option`.
    """
    given = [word for word in options_in(run) if word.startswith("--llc=")]
    if given and not is_withheld(given[-1]):
        return Path(given[-1].removeprefix("--llc="))
    found = _of_version(run)
    # Whoever gave a path may have had a patched LLVM, which has the version of the plain one.
    if found is None or (given and open_program(identify(found)).build != run.llvm_build):
        raise InputError(
            f"no installed compiler is the very LLVM {run.llvm_version} of that run, and a result "
            f"file may not choose a program to run; name its llc or clang with {option}"
        )
    return found


def _of_version(run: RunInfo) -> Path | None:
    major = major_version_in(run)
    if major is None:
        return None
    if llc := which(f"llc-{major}"):
        return Path(llc)
    clang = find_clang(run.llvm_version)
    return clang.llc if clang else None
