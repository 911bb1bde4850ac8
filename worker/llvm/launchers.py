"""Sees through whatever starts one of LLVM's programs: a script, hipcc, ccache or a stub in C."""

import mmap
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Final, Literal, NamedTuple

from worker.process.reader import Reader, find_reader

Kind = Literal["clang", "llc", "lld"]
Variables = tuple[str, ...]  # each as NAME=VALUE

ENV: Final = "/usr/bin/env"
# With these, each program reads its standard input, and writes no file. clang does so in a process
# of its own, whose arguments are those of the launcher in one form.
_READ_INPUT: Final[dict[Kind, str]] = {
    "clang": "-fno-integrated-cc1 -Qunused-arguments -w -S -emit-llvm -o - -x ir -",
    "llc": "-filetype=null -",
    "lld": "/dev/stdin",
}
_LOADER_VARIABLES: Final = ("LD_LIBRARY_PATH", "LD_PRELOAD")


class Launched(NamedTuple):
    """What a launcher has started."""

    executable: Path
    name: Path  # as the launcher has spelt it, which may lead through symbolic links
    variables: Variables  # those that choose its libraries, where they are not as ours
    flags: tuple[str, ...]  # that the launcher adds; for clang, only those for LLVM itself
    directory: Path


def launched_by(
    command: Sequence[str], kind: Kind, directory: Path | None = None
) -> Launched | None:
    """None if no program of LLVM can be seen to run for the command. Raises OSError."""

    def is_llvm(process: Reader) -> bool:
        is_compiling = kind != "clang" or "-cc1" in process.arguments[:3]
        # Every LLVM knows the names of all targets, unless its library does.
        return is_compiling and mentions(process.executable, b"amdgcn", b"libLLVM")

    ours = _READ_INPUT[kind].split()
    process = find_reader([*command, *ours], directory, is_llvm)
    if process is None:
        return None
    name, *words = process.arguments
    if kind == "clang":
        flags = [word for before, word in pairwise(words) if before == "-mllvm"]
    else:
        flags = [word for word in words if word not in ours]
    variables = tuple(
        f"{variable}={_from_anywhere(value, process.directory, variable)}"
        for variable in _LOADER_VARIABLES
        if (value := process.environment.get(variable, "")) != os.environ.get(variable, "")
    )
    spelt = process.directory / name
    return Launched(process.executable, spelt, variables, tuple(flags), process.directory)


def with_variables(variables: Variables, *command: str | Path) -> list[str]:
    """The command, with those variables set for it."""
    return [*([ENV, *variables] if variables else []), *map(str, command)]


def mentions(executable: Path, *words: bytes) -> bool:
    """Whether the file is a binary that holds any of the words."""
    try:
        with executable.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return False
    with content:
        return content[:4] == b"\x7fELF" and any(content.find(word) >= 0 for word in words)


def _from_anywhere(paths: str, directory: Path, variable: str) -> str:
    """Makes a list of the loader's absolute. It searches for a preloaded library's bare name."""

    def absolute(path: re.Match[str]) -> str:
        is_searched = variable == "LD_PRELOAD" and "/" not in path[0]
        return path[0] if is_searched or path[0][0] == "$" else str(directory / path[0])

    return re.sub("[^: ]+" if variable == "LD_PRELOAD" else "[^:]+", absolute, paths)
