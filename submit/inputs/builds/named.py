"""Which arguments are builds or sources, and the modules that their commands give."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scheduler_core.errors import InputError
from submit.inputs.builds.database import FILE_NAME, Command, gpu_commands
from submit.inputs.builds.device_ir import DeviceIr
from submit.inputs.builds.source_file import SUFFIXES, commands_for
from submit.inputs.compression import inner_head
from submit.inputs.content import HEAD_BYTES, as_unix_text, form_of
from submit.inputs.files import as_text
from submit.inputs.modules import Module, ModuleReader
from submit.inputs.problems import Problems
from submit.inputs.source import InputOptions

NO_GPU_COMMAND = "has no HIP or OpenCL command for an AMD GPU"


class NamedCommand(NamedTuple):
    name: str  # the `module` of its rows
    command: Command
    path: Path  # as the user has named it


def commands_of(
    argument: str, options: InputOptions, problems: Problems
) -> list[NamedCommand] | None:
    """None if the argument is to be read as files."""
    path = Path(argument)
    try:
        if os.path.isfile(path / FILE_NAME):
            return _named(gpu_commands(path / FILE_NAME, problems.errors), path) or None
        if not os.path.isfile(path):
            return None
        with path.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
        if path.name == FILE_NAME or _is_database(head):
            if commands := gpu_commands(path, problems.errors):
                return _named(commands, path)
            raise InputError(NO_GPU_COMMAND)
        if path.suffix in SUFFIXES and form_of(inner_head(head)) == "unknown":
            return _named(commands_for(path, options), path)
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problems.errors.append(f"{as_text(argument)}: {cause}")
        return []
    return None


def module_of(ir: DeviceIr, reader: ModuleReader, llc_args: Sequence[str]) -> Module:
    """Raises InputError."""
    module = reader.read(ir.payload)
    module.opt_level, module.own_code = ir.opt_level, ir.built
    module.warnings += _missing_flags(ir.llvm_flags, llc_args)
    return module


def _missing_flags(flags: list[str], llc_args: Sequence[str]) -> Iterator[str]:
    given = {flag.lstrip("-") for flag in llc_args}
    for flag in flags:
        if flag.lstrip("-") not in given:
            yield f"is built with -mllvm {flag}; if that acts on llc, pass --llc-arg={flag}"


def _is_database(head: bytes) -> bool:
    text = as_unix_text(head, "replace")
    return text.lstrip().startswith(b"[") and b'"directory"' in text


def _named(commands: list[Command], path: Path) -> list[NamedCommand]:
    """By its source's path below the folder that holds them all, so two checkouts agree."""
    root = os.path.commonpath([each.source.parent for each in commands] or [Path("/")])
    return [NamedCommand(as_text(each.source.relative_to(root)), each, path) for each in commands]
