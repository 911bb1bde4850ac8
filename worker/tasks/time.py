"""Times code that is already compiled: a library's kernels, or those beside a module's IR."""

from contextlib import suppress
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.launch.execution import Execution
from scheduler_core.results import WARNING, Allocated, Row
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.text import code_text
from scheduler_core.versions import Versions
from worker.code.code_object import BuiltKernel, read_assembly
from worker.code.kernel_code import CodeReader, KernelCode
from worker.code.rows import figures_of, limits_of
from worker.llvm.toolchain import Toolchain
from worker.process.diagnose import announce_function
from worker.protocol import BuiltShard, Job, Shard, ShardResult, Unit
from worker.stages.diagnose import diagnose_built
from worker.stages.stopwatch import Stopwatch
from worker.tasks.untimed import NO_TIME, code_object_of, untimed_kernels

_UNREADABLE: Final = "its code is missing, or has instructions that LLVM does not know"


def time_kernels(task: BuiltShard, job: Job, toolchain: Toolchain) -> ShardResult:
    """A row for each kernel. One that cannot be timed keeps its figures, and says why."""
    watch, result = Stopwatch(), ShardResult(rows=[])
    with watch.stage("time"):
        part = code_object_of(task)
        kernels = untimed_kernels(task, part)
        reader, cause = CodeReader(toolchain.llc, job.time_limit_seconds), _UNREADABLE
        try:
            codes = reader.read(part, [each.kernel for each in kernels])
        except InputError as error:
            codes, cause, result.is_provisional = {}, str(error), True
        for kernel, launch, limits, row in kernels:
            announce_function(row.name)
            execution = None
            if code := codes.get(row.name):
                execution = _execute(kernel, code, launch, limits)
                _add_code(row, kernel, code, execution, task.producer)
            else:
                row.notes = (NO_TIME + cause,)
            if job.diagnose:
                result.diagnoses[row.name] = diagnose_built(row, limits, execution)
            result.rows.append(row)
        announce_function("")
    result.stage_seconds = watch.seconds
    return result


def with_own_code_timed(shard: Shard, job: Job) -> Shard:
    """The shard, with times in the figures that its module's own compiler has given.

    Where that compiler's assembly cannot be read, the figures stand without a time.
    """
    if not shard.own_assembly:
        return shard
    launches, timed = shard.launches, dict[str, Allocated]()
    wanted = {name for unit in shard.units for name in (*unit.own_figures, *unit.own_schedules)}
    with suppress(InputError):
        part = read_assembly(code_text(shard.own_assembly), shard.mcpu)
        kernels = {k.metadata.name: k for k in part.kernels if k.metadata.name in wanted}
        codes = CodeReader(None, job.time_limit_seconds).read(part, list(kernels.values()))
        for name in kernels.keys() & codes.keys():
            launch = launches.get(name, Launch())
            limits = limits_of(kernels[name], launch, shard.dynamic_lds_bytes)
            timed[name] = _execute(kernels[name], codes[name], launch, limits).figures()
    return replace(shard, units=tuple(_with_figures(unit, timed) for unit in shard.units))


def _with_figures(unit: Unit, timed: dict[str, Allocated]) -> Unit:
    return replace(
        unit,
        own_figures={name: timed.get(name, each) for name, each in unit.own_figures.items()},
        own_schedules={
            name: replace(each, figures=timed.get(name, each.figures))
            for name, each in unit.own_schedules.items()
        },
    )


def _execute(
    kernel: BuiltKernel, code: KernelCode, launch: Launch, limits: FunctionLimits
) -> Execution:
    return Execution(code.listing, figures_of(kernel, limits), limits, code.abi, launch)


def _add_code(
    row: Row, kernel: BuiltKernel, code: KernelCode, execution: Execution, producer: str
) -> None:
    row.fingerprint = row.fingerprint or code.fingerprint()
    Versions(row).put("compiler", execution.figures(), code.packed(kernel))
    if fault := code.fault(kernel, producer):
        row.notes = (f"{WARNING}{fault}",)
