"""The rows of a timing task before it has run, which are also all that is left if it fails."""

from typing import Final, NamedTuple

from msgspec.structs import replace

from scheduler_core.results import WARNING, Row
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.text import code_text
from worker.code.code_object import BuiltKernel, CodeObject, read_assembly, read_code_object
from worker.code.rows import limits_of, untimed_row
from worker.protocol import BuiltShard, ShardResult

NO_TIME: Final = f"{WARNING}it has no modelled time: "


class UntimedKernel(NamedTuple):
    kernel: BuiltKernel
    launch: Launch
    limits: FunctionLimits
    row: Row


def code_object_of(task: BuiltShard) -> CodeObject:
    """Raises InputError, but never for code that a client has read."""
    if task.is_assembly:
        return read_assembly(code_text(task.code), task.mcpu)
    return replace(read_code_object(task.code), code=task.code)


def untimed_kernels(task: BuiltShard, part: CodeObject) -> list[UntimedKernel]:
    """Those of the code object's kernels that the task asks for."""
    by_name, launches = {each.metadata.name: each for each in part.kernels}, task.launches
    found = []
    for name in task.functions:
        kernel, launch = by_name[name], launches.get(name, Launch())
        limits = limits_of(kernel, launch, task.dynamic_lds_bytes)
        row = untimed_row(kernel, limits, task.module_of(name), task.mcpu, task.configuration)
        found.append(UntimedKernel(kernel, launch, limits, row))
    return found


def untimed_result(task: BuiltShard, cause: str) -> ShardResult:
    """The kernels keep the figures of their metadata, and a later run tries to time them again."""
    rows = [each.row for each in untimed_kernels(task, code_object_of(task))]
    for row in rows:
        row.notes = (NO_TIME + cause,)
    return ShardResult(rows=rows, is_provisional=True)
