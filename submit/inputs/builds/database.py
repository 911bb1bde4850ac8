"""The commands of a `compile_commands.json` that compile for an AMD GPU."""

import os
import re
import shlex
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.text import code_bytes
from submit.inputs.content import as_unix_text
from worker.builds.command import Command
from worker.builds.launchers import run_here

FILE_NAME: Final = "compile_commands.json"
_FOR_GPU: Final = re.compile(
    r"(?:^|[ /])hipcc\S* | -x ?hip | --(?:offload-arch|cuda-gpu-arch|amdgpu-target)=gfx"
    r"| --?target[= ]amd(?:gcn|gpu)|\.hip "
)
_DEEPEST_RESPONSE: Final = 8


class _Entry(Struct):
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str = ""


def gpu_commands(database: Path, errors: list[str]) -> list[Command]:
    """The database's commands that compile for a GPU.

    Raises InputError or OSError. A command that cannot be read is an error of its own.
    """
    try:
        entries = msgspec.json.decode(
            code_bytes(as_unix_text(database.read_bytes())), type=list[_Entry]
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not a compilation database: {error}") from None
    commands = []
    for entry in entries:
        directory = database.absolute().parent / entry.directory
        try:
            words = _expanded(entry.arguments or shlex.split(entry.command), directory, 0)
        except (OSError, ValueError) as error:
            if _FOR_GPU.search(f"{entry.command} {' '.join(entry.arguments or ())} "):
                errors.append(f"{entry.file}: cannot read its command: {error}")
            continue
        if _FOR_GPU.search(" ".join(words) + " "):
            source = Path(os.path.normpath(directory / entry.file))
            commands.append(Command(directory, source, run_here(words, directory), True))
    # The commands of one source are told apart by number, which must not follow the entries' order.
    return sorted(commands, key=lambda each: (each.source, each.output, each.arguments))


def _expanded(words: list[str], directory: Path, depth: int) -> list[str]:
    """Replaces each `@file` with the words in it."""
    if depth > _DEEPEST_RESPONSE:
        raise ValueError("its response files include each other")
    result = []
    for word in words:
        if (
            word.startswith("@")
            and word.endswith(".modmap")
            and not (directory / word[1:]).exists()
        ):
            continue  # CMake writes it during the build, and only a source with imports needs it
        if word.startswith("@"):
            text = os.fsdecode(as_unix_text((directory / word[1:]).read_bytes()))
            result += _expanded(shlex.split(text), directory, depth + 1)
        else:
            result.append(word)
    return result
