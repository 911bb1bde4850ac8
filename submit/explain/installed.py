"""Finds the compiler of an earlier run among those that the user has installed."""

from pathlib import Path
from shutil import which

from scheduler_core.errors import InputError
from submit.report import RunInfo
from submit.run.recorded import major_version_in, recorded_request
from worker.llvm.discovery import find_clang, open_program
from worker.llvm.program import identify


def compiler_of(run: RunInfo, option: str) -> Path:
    """The llc or clang with that run's version, from PATH or from ROCm's folder.

    Raises InputError, which tells the user to name one with `option`.
    """
    request, withheld = recorded_request(run)
    if request.llc:  # it is a plain name on PATH, or else it would be withheld
        return request.llc
    found, had_a_path = _of_version(run), "--llc" in withheld
    # Whoever gave a path may have had a patched LLVM, which has the version of the plain one.
    if found is None or (had_a_path and open_program(identify(found)).build != run.llvm_build):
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
