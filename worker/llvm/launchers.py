"""Sees through whatever starts one of LLVM's programs: a script, hipcc, ccache or a stub in C."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Final, Literal, NamedTuple

from worker.process.reader import Reader, find_reader

Kind = Literal["clang", "llc", "lld"]
Variables = tuple[str, ...]  # each as NAME=VALUE

ENV: Final = "/usr/bin/env"
# With these, each program reads its standard input, and writes no file. clang does so in a process
# of its own, whose arguments are those of the launcher in one form. Without -c, hipcc would link.
_READ_INPUT: Final[dict[Kind, str]] = {
    "clang": "-fno-integrated-cc1 -Qunused-arguments -w -nogpulib -c -S -emit-llvm -o - -x ir -",
    "llc": "-filetype=null -",
    "lld": "/dev/stdin",
}
# Each program's main file has one of these messages, and neither a launcher nor a library does.
_OWN_WORDS: Final[dict[Kind, bytes]] = {
    "clang": b"unknown integrated tool",
    "llc": b"llvm system compiler",
    "lld": b"lld is a generic driver",
}
_SMALL_PROGRAM_BYTES: Final = 8 << 20
_CHUNK_BYTES: Final = 1 << 16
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
        if kind == "clang" and "-fintegrated-cc1" not in process.arguments:
            return "-cc1" in process.arguments[:3]
        return _has_words(process.executable, kind)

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


def is_plainly_llvm(file: Path, kind: Kind) -> bool:
    """Tells a small program of LLVM from a launcher without starting it. Raises OSError.

    A large one takes longer to search than to start.
    """
    return file.stat().st_size <= _SMALL_PROGRAM_BYTES and _has_words(file, kind)


def _has_words(executable: Path, kind: Kind) -> bool:
    words, last = _OWN_WORDS[kind], b""
    with suppress(OSError), executable.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if words in last + chunk:
                return True
            last = chunk[-len(words) :]
    return False


def _from_anywhere(paths: str, directory: Path, variable: str) -> str:
    """Makes a list of the loader's absolute. It searches for a preloaded library's bare name."""

    def absolute(path: re.Match[str]) -> str:
        is_searched = variable == "LD_PRELOAD" and "/" not in path[0]
        return path[0] if is_searched or path[0][0] == "$" else str(directory / path[0])

    return re.sub("[^: ]+" if variable == "LD_PRELOAD" else "[^:]+", absolute, paths)
