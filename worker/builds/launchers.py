"""The words that come before the compiler in a build's command, such as `env A=b ccache`."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from worker.llvm.launchers import ENV
from worker.llvm.program import program_path

_COMPILER: Final = re.compile(r"(?:.*-|amd)?(?:clang(?:\+\+)?(?:-[\d.]+)?|hipcc(?:\.\w+)?)")
_SETTING: Final = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
# These only move a compile elsewhere, and would start servers or ask other machines.
_REMOTE: Final = ("sccache", "buildcache", "distcc", "icecc", "icerun", "pump")
_LAUNCHERS: Final = (
    *_REMOTE,
    *("ccache", "env", "cmake", "nice", "ionice", "chrt", "taskset", "time", "timeout", "stdbuf"),
)


def run_here(words: Sequence[str], directory: Path) -> list[str]:
    """The command with the same compiler, but without launchers that need more than this machine.

    ccache stays if it is installed, since its configuration may choose the compiler.
    """
    if not words:
        return []
    at = compiler_position(words, directory)
    kept: list[str] = []
    compiler, launcher = words[at], ""
    for word in words[:at]:
        name, _, value = word.partition("=")
        if launcher == "ccache" and _SETTING.fullmatch(word):  # An older ccache takes none.
            compiler = value if name == "compiler" and value else compiler
            kept[:0] = [ENV, f"CCACHE_PATH={value}"] if name == "path" else []
            continue
        launcher = os.path.basename(word)
        if not (launcher in _REMOTE or (launcher == "ccache" and not _exists(word, directory))):
            kept.append(word)
    if kept and _SETTING.fullmatch(kept[0]):  # The build has left it to a shell.
        kept.insert(0, ENV)
    return [*kept, compiler, *words[at + 1 :]]


def compiler_position(words: Sequence[str], directory: Path) -> int:
    """The first word that is named as a clang or hipcc, or else the first after known launchers."""
    names = {
        at: os.path.basename(word)
        for at, word in enumerate(words)
        if not (word.startswith("-") or _SETTING.fullmatch(word))
    }
    for at, name in names.items():
        if _COMPILER.fullmatch(name) and not (directory / words[at]).is_dir():
            return at
    for at, name in names.items():
        # The value of a launcher's option, such as the 10 of `nice -n 10`, is no program.
        if name not in _LAUNCHERS and (at == 0 or _exists(words[at], directory)):
            return at
    return 0


def _exists(program: str, directory: Path) -> bool:
    return shutil.which(program_path(program, directory)) is not None
