"""The file of a recording: JSON with one launch on each line, so that a diff of it can be read.

Equal recordings give equal bytes. docs/record.md describes the format.
"""

import re
from pathlib import Path
from typing import Annotated, Final

import msgspec
from msgspec import Meta, Struct

from scheduler_core.errors import InputError
from scheduler_core.recording import FORMAT, RecordedKernel, RecordedLaunch, Recording
from scheduler_core.target.module_target import Shape
from submit.inputs.content import as_unix_text
from submit.support.files import write_output

_MOST_BYTES: Final = 256 << 20
_VERSION: Final = re.compile(r'"gcnsched_recording"\s*:\s*(\d{1,9})\b')
_CONFLICT: Final = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)
_CURE: Final = "record it again with `gcnsched record`"

_Address = Annotated[str, Meta(pattern=r"\A0x[0-9a-fA-F]{1,16}\Z")]


class _Launch(Struct, kw_only=True, omit_defaults=True):
    count: int
    grid: Shape
    workgroup: Shape
    dynamic_lds_bytes: int = 0
    arguments: list[str]  # in hexadecimal, as they lie in memory
    memory: dict[_Address, str] = {}
    heavy_groups: list[tuple[Shape, int]] = []


class _Kernel(Struct, kw_only=True):
    name: Annotated[str, Meta(min_length=1)]
    gpu: Annotated[str, Meta(pattern=r"\Agfx[-0-9a-z]+\Z")]
    configuration: str = ""
    argument_kinds: tuple[str, ...] = ()
    unused_words: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    launches: Annotated[list[_Launch], Meta(min_length=1)]


class _File(Struct, kw_only=True):
    gcnsched_recording: Annotated[int, Meta(ge=1)]
    is_dry_run: bool
    kernels: list[_Kernel]


def read_recording(path: Path) -> Recording:
    """Raises InputError, with the path in its message."""
    try:
        with path.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        return _decode(data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_recording(path: Path, recording: Recording) -> None:
    """Replaces the file in one step. Raises InputError."""
    kernels = ",\n".join(map(_kernel_lines, sorted(recording.kernels, key=_identity)))
    head = {"gcnsched_recording": FORMAT, "is_dry_run": recording.is_dry_run}
    write_output(path, f'{_json(head)[:-1]}, "kernels": [\n{kernels}\n]}}\n'.encode())


def _identity(kernel: RecordedKernel) -> tuple[str, str, str]:
    return kernel.name, kernel.gpu, kernel.configuration


def _kernel_lines(kernel: RecordedKernel) -> str:
    head: dict[str, object] = {"name": kernel.name, "gpu": kernel.gpu}
    if kernel.configuration:
        head["configuration"] = kernel.configuration
    head["argument_kinds"] = kernel.argument_kinds
    if kernel.unused_words:
        head["unused_words"] = kernel.unused_words
    # The count is no part of the order, so that a line stays in its place when only that changes.
    launches = sorted(kernel.launches, key=lambda each: msgspec.structs.astuple(each)[1:])
    lines = ",\n".join(f"    {_json(_stored(each))}" for each in launches)
    return f'  {_json(head)[:-1]}, "launches": [\n{lines}\n  ]}}'


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _stored(launch: RecordedLaunch) -> _Launch:
    return _Launch(
        count=launch.count,
        grid=launch.grid,
        workgroup=launch.workgroup,
        dynamic_lds_bytes=launch.dynamic_lds_bytes,
        arguments=[each.hex() for each in launch.arguments],
        memory={hex(address): run.hex() for address, run in sorted(launch.memory)},
        heavy_groups=list(launch.heavy_groups),
    )


def _decode(data: bytes) -> Recording:
    if len(data) > _MOST_BYTES:
        raise InputError(f"larger than a recording's limit of {_MOST_BYTES >> 20} MiB")
    text = as_unix_text(data, "replace")
    version = _VERSION.search(text)
    if version is None:
        what = "not a recording" if text.strip() else "an empty file"
        raise InputError(f"{what}; `gcnsched record` makes a recording")
    if int(version[1]) > FORMAT:
        raise InputError(f"a recording of format {version[1]}, which needs a newer gcnsched")
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise InputError(f"line {line} marks a merge conflict; {_CURE}")
    try:
        stored = msgspec.json.decode(text, type=_File)
        kernels = tuple(map(_kernel_of, stored.kernels))
        if len(set(map(_identity, kernels))) < len(kernels):
            raise ValueError("a kernel is listed twice")
    except (ValueError, RecursionError) as error:
        raise InputError(f"a recording that is damaged or cut short ({error}); {_CURE}") from None
    return Recording(is_dry_run=stored.is_dry_run, kernels=kernels)


def _kernel_of(stored: _Kernel) -> RecordedKernel:
    try:
        launches = tuple(map(_launch_of, stored.launches))
    except ValueError as error:
        raise ValueError(f"{stored.name}: {error}") from None
    return RecordedKernel(
        name=stored.name,
        gpu=stored.gpu,
        configuration=stored.configuration,
        argument_kinds=stored.argument_kinds,
        unused_words=stored.unused_words,
        launches=launches,
    )


def _launch_of(stored: _Launch) -> RecordedLaunch:
    arguments = tuple(map(bytes.fromhex, stored.arguments))
    memory = sorted((int(at, 16), bytes.fromhex(run)) for at, run in stored.memory.items())
    return RecordedLaunch(
        count=stored.count,
        grid=stored.grid,
        workgroup=stored.workgroup,
        dynamic_lds_bytes=stored.dynamic_lds_bytes,
        arguments=arguments,
        memory=tuple(memory),
        heavy_groups=tuple(stored.heavy_groups),
    )
