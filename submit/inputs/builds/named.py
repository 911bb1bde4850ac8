"""Which arguments are builds or sources, and the modules that their commands give."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from scheduler_core.errors import InputError, Unusable
from scheduler_core.schedule_file import read_schedules
from submit.inputs.builds.database import FILE_NAME, gpu_commands
from submit.inputs.builds.source_file import SUFFIXES, commands_for
from submit.inputs.containers.compression import inner_head
from submit.inputs.containers.unpack import Payload, unpack
from submit.inputs.content import HEAD_BYTES, as_unix_text, form_of
from submit.inputs.files import as_text
from submit.inputs.ir.modules import Module, ModuleReader
from submit.inputs.problems import Problems
from submit.inputs.source import InputOptions
from worker.builds.command import Command
from worker.builds.compile import DeviceIr, OwnCode
from worker.code.code_object import BuiltKernel, read_code_object
from worker.plugin.remarks import outcomes_in

NO_GPU_COMMAND = "has no HIP or OpenCL command for an AMD GPU"


class NamedCommand(NamedTuple):
    name: str  # the `module` of its rows
    command: Command
    path: Path  # as the user has named it


def commands_of(
    argument: str, options: InputOptions, problems: Problems
) -> list[NamedCommand] | None:
    """The commands of a build or a source. None if the argument is to be read as files."""
    path = Path(argument)
    if options.built_code_only:
        return None
    try:
        if os.path.isfile(path / FILE_NAME):
            commands = gpu_commands(path / FILE_NAME, problems.errors)
            return _chosen(_named(commands, path), options) if commands else None
        if not os.path.isfile(path):
            return None
        if is_build(path):
            if commands := gpu_commands(path, problems.errors):
                return _chosen(_named(commands, path), options)
            raise InputError(NO_GPU_COMMAND)
        with path.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
        if path.suffix in SUFFIXES and form_of(inner_head(head)) == "unknown":
            return _named(commands_for(path, options), path)
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problems.errors.append(f"{as_text(argument)}: {cause}")
        return []
    return None


def is_build(path: Path) -> bool:
    """Whether reading it would run the commands of a `compile_commands.json`, of whatever name."""
    if not os.path.isfile(path):
        return os.path.isfile(path / FILE_NAME)
    try:
        with path.open("rb") as stream:
            return path.name == FILE_NAME or _is_database(stream.read(HEAD_BYTES))
    except OSError:
        return False


def compilers_in(inputs: Sequence[str | Path], options: InputOptions) -> list[str]:
    """The programs that the builds and sources among the inputs run, or that `--compiler` names."""
    named = (commands_of(os.fspath(each), options, Problems()) or () for each in inputs)
    found = [each.command.compiler for group in named for each in group]
    return list(dict.fromkeys(filter(None, [*found, options.compiler])))


def module_of(command: Command, ir: DeviceIr, reader: ModuleReader) -> Module:
    """The module that one compile has made. Raises InputError."""
    job = ir.job
    module = reader.read(
        Payload(form="bitcode", data=ir.bitcode, prelink=job.is_prelink and not job.link)
    )
    module.opt_level, module.variant = job.opt_level, job.variant(command)
    if job.schedules:
        module.stored = [each.schedule for each in read_schedules(job.schedules)]
    elif command.is_from_database:
        module.stored = []
    module.own_kernels = _kernels(ir.unscheduled, module.warnings)
    if ir.scheduled:
        kernels = _kernels(ir.scheduled, module.warnings)
        outcomes = outcomes_in(ir.scheduled.remarks).items()
        module.own_schedules = {n: (each, kernels[n]) for n, each in outcomes if n in kernels}
    return module


def _kernels(code: OwnCode | None, warnings: list[str]) -> dict[str, BuiltKernel]:
    if code and code.error:
        warnings.append(f"its own compiler makes no code of it: {code.error}")
    if code is None or code.error:
        return {}
    try:
        objects = [each.data for each in unpack(code.object) if each.form == "code-object"]
        return {k.metadata.name: k for each in objects for k in read_code_object(each).kernels}
    except Unusable:  # it has no kernel
        return {}
    except InputError as error:
        warnings.append(f"the code of its own compiler is left out: {error}")
        return {}


def _is_database(head: bytes) -> bool:
    text = as_unix_text(head, "replace")
    return text.lstrip().startswith("[") and '"directory"' in text


def _chosen(commands: list[NamedCommand], options: InputOptions) -> list[NamedCommand]:
    """Those that `--source` and `--module` leave."""
    if (pattern := options.source) is not None:
        commands = [each for each in commands if re.search(pattern, str(each.command.source))]
    if options.module is not None:  # The modules of one source are numbered once it is compiled.
        any_number = replace(options, module=re.sub(r"#\d+$", "", options.module))
        commands = [each for each in commands if any_number.chooses_module(each.name)]
    return commands


def _named(commands: list[Command], path: Path) -> list[NamedCommand]:
    """Names each by its source's path below the folder that holds them all, so checkouts agree."""
    root = os.path.commonpath([each.source.parent for each in commands] or [Path("/")])
    return [NamedCommand(as_text(each.source.relative_to(root)), each, path) for each in commands]
