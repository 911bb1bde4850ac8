"""Finds the toolchains of this machine: by a name, by what they have compiled, or by default."""

import functools
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from worker.llvm.clang import Clang
from worker.llvm.installation import rocm_folders
from worker.llvm.program import Program, find_program, identify
from worker.llvm.toolchain import Embedded, Llc, Toolchain
from worker.llvm.triton import LOCATOR_START, Triton

_USUAL_MAJOR: Final = 22
_OTHER_MAJORS: Final = (24, 23, 21, 20, 19)
_NONE_FOUND: Final = (
    "this needs an llc or a clang for AMD GPUs, and none is on PATH or in ROCm's folder; "
    "install llvm-22, or pass --llc"
)


def find_toolchain(llc: Path | None, verify: bool) -> Toolchain:
    """The llc or clang given; else one of this machine if the work needs one; else our own LLVM."""
    if llc is not None:
        return open_program(identify(find_program(llc)))
    if not verify:
        return Embedded()
    for program in _programs((_USUAL_MAJOR, *_OTHER_MAJORS), ("llc", "clang")):
        with suppress(InputError):
            return open_program(identify(program))
    raise InputError(_NONE_FOUND)


def open_program(program: Program) -> Llc:
    """An llc or a clang. lld takes no single module, so its LLVM's llc or clang stands in for it.

    Raises InputError.
    """
    if program.kind == "lld":
        if other := program.sibling("llc") or program.sibling("clang"):
            return open_program(other)
        raise InputError(f"{program.path}: no llc or clang of its LLVM is beside it")
    toolchain = (Clang if program.kind == "clang" else Llc)(program.path, program)
    if toolchain.has_back_end():
        return toolchain
    if program.kind == "clang" and not program.is_seen:
        cause = "the clang behind it cannot be seen, and it does not pass on -cc1; name that clang"
        raise InputError(f"{program.path}: {cause}")
    raise InputError(f"{program.path}: built without the AMDGPU back end")


def open_locator(locator: str) -> Toolchain:
    """The toolchain that another process of ours has found."""
    if locator.startswith(LOCATOR_START):
        return Triton(Path(locator.removeprefix(LOCATOR_START)))
    if not locator:
        return Embedded()
    path, *variables = shlex.split(locator)
    return open_program(identify(Path(path), tuple(variables)))


def find_clang(version: str) -> Llc | None:
    """The clang of this very version, or else its llc."""
    for program in _programs((int(version.partition(".")[0]),), ("clang", "llc")):
        with suppress(InputError):
            if (found := open_program(identify(program))).version == version:
                return found
    return None


def find_tool(name: str, llc: Path | None) -> Path | None:
    """Another of LLVM's programs: the one beside that llc or clang, or else any."""
    others = _programs((_USUAL_MAJOR, *_OTHER_MAJORS), (name,))
    return (llc and _named(llc).beside(name)) or next(others, None)


@functools.cache
def _named(name: Path) -> Program:
    return identify(find_program(name))


def _programs(majors: tuple[int, ...], names: tuple[str, ...]) -> Iterator[Path]:
    """The first of the versions leads. ROCm's come before the other numbered ones."""
    first, *others = majors
    places = [f"{{}}-{first}", "{}", *(f"{folder}/{{}}" for folder in rocm_folders())]
    for group in (places, [f"{{}}-{major}" for major in others]):
        for name in names:
            found = (shutil.which(place.replace("{}", name)) for place in group)
            yield from (Path(each).absolute() for each in found if each)
