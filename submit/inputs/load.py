"""Loads what the user has named: files, folders, globs, builds and sources."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError
from submit.inputs import triton
from submit.inputs.builds.database import FILE_NAME
from submit.inputs.builds.device_ir import BuildOptions, DeviceIr, compile_all
from submit.inputs.builds.named import NO_GPU_COMMAND, NamedCommand, commands_of, module_of
from submit.inputs.builds.source_file import SUFFIXES
from submit.inputs.code.built import BuiltModule
from submit.inputs.code.code_object import CodeObject, read_assembly, read_code_object
from submit.inputs.code.own_code import code_beside, is_by_product
from submit.inputs.containers.unpack import Payload, could_be_ours, unpack
from submit.inputs.content import Unusable, map_file
from submit.inputs.files import InputFile, as_text, find_files
from submit.inputs.ir import targets
from submit.inputs.ir.modules import HostModule, Module, ModuleReader
from submit.inputs.prepare import Preparer
from submit.inputs.problems import Outcome, Problems
from submit.inputs.source import InputOptions, Source
from submit.support.cache import Cache
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job

_CLAIMS_TO_BE_IR: Final = re.compile(r"\.(bc|ll|llir|mir)(?:\.gz|\.zst)?$")
_NOT_RECOGNISED: Final = {
    "empty": "the file is empty",
    "unknown": (
        "not LLVM bitcode, IR or MIR, nor AMDGPU assembly, nor an object, archive or bundle that "
        "holds them"
    ),
}


def load_sources(
    paths: Sequence[str | Path],
    options: InputOptions,
    *,
    toolchain: Toolchain,
    problems: Problems,
    cache: Cache | None = None,
    jobs: int = 1,
    job: Job | None = None,
    allows_flag: Callable[[str], bool] = lambda _: True,
) -> Iterator[Source | BuiltModule]:
    """One for each module and GPU, read only when it is asked for, the largest file first.

    `allows_flag` says which of a build's flags for LLVM may go to whoever runs the job.
    Only a bad GPU among the options raises InputError.
    """
    targets.check_gpus(options.mcpus)
    reader, preparer = ModuleReader(toolchain, cache), Preparer(toolchain, options)
    arguments = dict.fromkeys(os.fspath(path) for path in paths)
    builds = {argument: commands_of(argument, options, problems) for argument in arguments}
    yield from _load_files([a for a in arguments if builds[a] is None], reader, preparer, problems)
    everything = [each.command for commands in builds.values() for each in commands or ()]
    job = job or Job()
    how = BuildOptions(
        gpus=options.mcpus,
        cache=cache,
        jobs=jobs,
        seconds=job.time_limit_seconds,
        line_tables=options.line_tables,
        wants_own_code=not (job.llc_args or options.optimise or options.opt_level),
    )
    results = compile_all(everything, how)

    def can_pass(flag: str) -> bool:
        return allows_flag(flag) and toolchain.takes(flag)

    for argument, commands in builds.items():
        if commands:
            compiled = itertools.islice(results, len(commands))
            outcome = Outcome(problems)  # many files that are compiled as HIP have no function
            yield from _load_build(commands, compiled, reader, preparer, outcome, can_pass)
            if not outcome.fruitful:
                gpus = " or ".join(options.mcpus) or "an AMD GPU"
                problems.errors.append(f"{as_text(argument)}: compiles no function for {gpus}")


def _load_build(
    commands: list[NamedCommand],
    compiled: Iterable[list[DeviceIr] | InputError],
    reader: ModuleReader,
    preparer: Preparer,
    outcome: Outcome,
    can_pass: Callable[[str], bool],
) -> Iterator[Source]:
    for (name, command, path), result in zip(commands, compiled, strict=True):
        origin, modules = as_text(command.source), []
        if isinstance(result, InputError):
            outcome.refuse(origin, result)
            continue
        for ir in result:
            try:
                modules.append(module_of(command, ir, reader, can_pass))
            except InputError as error:
                outcome.refuse(origin, error)
        for source in preparer.sources(modules, name, origin, outcome, as_built=True):
            yield replace(
                source, file=command.source, path=path, is_part=path.suffix not in SUFFIXES
            )


def _load_files(
    arguments: list[str], reader: ModuleReader, preparer: Preparer, problems: Problems
) -> Iterator[Source | BuiltModule]:
    files = find_files(arguments, problems.errors)
    fruitless = dict.fromkeys(file.argument for file in files)
    for file in files:
        outcome = Outcome(problems)
        for each in _load_file(file, reader, preparer, outcome):
            if isinstance(each, Source):
                each = replace(each, file=file.path, variant=(each.name.removeprefix(file.name),))
            yield replace(each, path=file.path, is_part=each.name != file.name)
        outcome.report_skipped(as_errors=file.named and not outcome.fruitful)
        if outcome.fruitful or file.named:
            fruitless.pop(file.argument, None)
    for name in fruitless:
        is_build = Path(name, FILE_NAME).is_file()
        cause = f"its {FILE_NAME} {NO_GPU_COMMAND}" if is_build else "holds no AMDGPU module"
        problems.errors.append(f"{as_text(name)}: {cause}")


def _load_file(
    file: InputFile, reader: ModuleReader, preparer: Preparer, outcome: Outcome
) -> Iterator[Source | BuiltModule]:
    try:
        payloads = _payloads(file)
    except (InputError, OSError) as error:
        outcome.refuse(file.origin, error)
        return
    for member, images in itertools.groupby(payloads, key=lambda payload: payload.member):
        suffix = f"({member})" if member else ""
        name, origin = file.name + suffix, file.origin + suffix
        found = list(_read_all(images, file, reader, origin, outcome, preparer.options.keeps_code))
        modules = [each for each in found if isinstance(each, Module)]
        yield from preparer.sources(modules, name, origin, outcome)
        objects = [each for each in found if isinstance(each, CodeObject)]
        yield from preparer.built(objects, name, origin, outcome)


def _read_all(
    images: Iterable[Payload],
    file: InputFile,
    reader: ModuleReader,
    origin: str,
    outcome: Outcome,
    keeps_code: bool,
) -> Iterator[Module | CodeObject]:
    for image in images:
        try:
            yield _read(image, file, reader, keeps_code)
        except HostModule as host:
            for data in host.embedded:
                inner = [replace(payload, prelink=True) for payload in unpack(data)]
                yield from _read_all(inner, file, reader, origin, outcome, keeps_code)
            if not host.embedded:
                outcome.refuse(origin, host)
        except (InputError, OSError) as error:
            outcome.refuse(origin, error)


def _read(
    payload: Payload, file: InputFile, reader: ModuleReader, keeps_code: bool
) -> Module | CodeObject:
    if payload.form in ("damaged", "foreign"):
        raise (InputError if payload.form == "damaged" else Unusable)(payload.cause)
    if payload.form in _NOT_RECOGNISED:
        kind = Unusable if payload.member or not _must_be_ir(file) else InputError
        raise kind(_NOT_RECOGNISED[payload.form])
    if payload.form == "code-object":
        code = read_code_object(payload.data)
        return replace(code, code=payload.data) if keeps_code else code
    if payload.form == "assembly":
        launch = triton.launch_beside(file.path) if file.path and not payload.member else None
        return replace(read_assembly(payload.data), dynamic_lds_bytes=launch and launch.shared)
    module = reader.read(payload)
    if file.path is not None and not payload.member:
        _add_what_lies_beside(module, file.path)
    return module


def _add_what_lies_beside(module: Module, path: Path) -> None:
    if module.kind == "ir":
        launch, module.own_code = triton.launch_beside(path), code_beside(path)
    else:
        module.triton_dump = triton.dump_name(path)
        launch = triton.launch_of_dump(module.triton_dump) if module.triton_dump else None
    module.is_tritons = launch is not None or triton.is_ir_name(path.name)
    if launch:
        module.dynamic_lds_bytes = launch.shared
        module.gpus = module.gpus or ([launch.arch] if launch.arch else [])


def _payloads(file: InputFile) -> Iterable[Payload]:
    """What a file holds for us.

    A folder's other files are passed over in silence, and unread beyond their head.
    """
    if not file.named and file.path is not None and is_by_product(file.path):
        return []
    with file.open() as stream:
        data = map_file(stream)
    if not (_must_be_ir(file) or could_be_ours(data)):
        return []
    payloads = unpack(data)
    first = next(payloads, Payload(form="foreign", cause="the archive is empty"))
    if first.form == "unknown" and _is_text_by_name(file, first):
        first = replace(first, form="ir")  # LLVM will say what is wrong with it, and where
    elif first.form == "unknown" and file.named and b".amdgpu_metadata" in first.data:
        first = replace(first, form="assembly")  # its directives come late
    return itertools.chain([first], payloads)


def _must_be_ir(file: InputFile) -> bool:
    return file.named or _CLAIMS_TO_BE_IR.search(file.name) is not None


def _is_text_by_name(file: InputFile, payload: Payload) -> bool:
    suffix = _CLAIMS_TO_BE_IR.search(file.name)
    is_text = b"\0" not in payload.data and b"target triple" in payload.data
    return is_text and suffix is not None and suffix[1] in ("ll", "llir")
