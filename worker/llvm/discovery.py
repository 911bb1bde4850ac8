"""Finds the toolchains of this machine: by a name, by what they have compiled, or by default."""

import functools
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from worker.llvm.clang import Clang
from worker.llvm.installation import rocm_folders
from worker.llvm.toolchain import Embedded, Llc, Toolchain, beside
from worker.llvm.triton import LOCATOR_START, Triton
from worker.process.child_process import run_program

CLANG_BANNER: Final = re.compile(r"clang version (\d+\.\d+\.\d+\w*)")
_INSTALLED: Final = re.compile(r"^InstalledDir: (.*)$", re.MULTILINE)
_USUAL_MAJOR: Final = 22
_OTHER_MAJORS: Final = (24, 23, 21, 20, 19)
_NONE_FOUND: Final = (
    "this needs an llc or a clang for AMD GPUs, and none is on PATH or in ROCm's folder; "
    "install llvm-22, or pass --llc"
)


def find_toolchain(llc: Path | None, verify: bool) -> Toolchain:
    """The llc or clang given; else one of this machine if the work needs one; else our own LLVM."""
    if llc is not None:
        # A Path has lost the "./" that marks a file in this directory.
        if found := shutil.which(llc) or (llc.is_file() and llc):
            return open_program(Path(found).absolute())
        raise InputError(f"{llc}: no such program")
    if not verify:
        return Embedded()
    for program in _programs((_USUAL_MAJOR, *_OTHER_MAJORS), ("llc", "clang")):
        with suppress(InputError):
            return open_program(program)
    raise InputError(_NONE_FOUND)


def open_program(path: Path) -> Llc:
    """An llc, or a clang; for a wrapper such as hipcc, the clang behind it. Raises InputError."""
    try:
        banner = run_program([str(path), "--version"]).stdout
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if version := CLANG_BANNER.search(banner):
        clang = Clang(clang_behind(path, banner), version[1])
        if not clang.has_back_end():
            raise InputError(f"{path}: built without the AMDGPU back end")
        return clang
    llc = Llc(path)
    llc.version = llc.version_in(banner)
    return llc


@functools.cache
def open_locator(locator: str) -> Toolchain:
    """The toolchain that another process of ours has found."""
    if locator.startswith(LOCATOR_START):
        return Triton(Path(locator.removeprefix(LOCATOR_START)))
    return open_program(Path(locator)) if locator else Embedded()


def find_clang(version: str) -> Llc | None:
    """The clang of this very version, or else its llc."""
    for program in _programs((int(version.partition(".")[0]),), ("clang", "llc")):
        with suppress(InputError):
            if (found := open_program(program)).version == version:
                return found
    return None


def clang_behind(program: Path, banner: str) -> Path:
    installed = _INSTALLED.search(banner)
    clang = Path(installed[1], "clang") if installed else program
    return clang if clang.exists() else program


def find_tool(name: str, llc: Path | None) -> Path | None:
    """Another of LLVM's programs: the one beside that llc or clang, or else any."""
    others = _programs((_USUAL_MAJOR, *_OTHER_MAJORS), (name,))
    return (llc and beside(llc, name)) or next(others, None)


def _programs(majors: tuple[int, ...], names: tuple[str, ...]) -> Iterator[Path]:
    """The first of the versions leads. ROCm's come before the other numbered ones."""
    first, *others = majors
    places = [f"{{}}-{first}", "{}", *(f"{folder}/{{}}" for folder in rocm_folders())]
    for group in (places, [f"{{}}-{major}" for major in others]):
        for name in names:
            found = (shutil.which(place.replace("{}", name)) for place in group)
            yield from (Path(each).absolute() for each in found if each)
