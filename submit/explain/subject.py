"""Everything that is known about the function, gathered by running it as `submit` would."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.explain.calls import find_calls
from scheduler_core.explain.peak import find_peak
from scheduler_core.explain.results import Calls, Peak
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import split_module
from scheduler_core.mir.parser import parse_function
from scheduler_core.results import Allocated, Row
from scheduler_core.shard.index import ModuleIndex
from scheduler_core.shard.syntax import UnreadableIrError
from scheduler_core.target.instructions import instruction_set
from scheduler_core.target.limits import DEFAULT_TRIPLE, FunctionLimits, function_limits
from submit.calculator import Usage
from submit.inputs.pitfalls import lds_pitfalls
from submit.plan import plan
from submit.source import Source
from submit.standing import Standing, standings
from worker.gains import launched_waves
from worker.messages import Job, Shard, ShardResult
from worker.runner import Runner, run_isolating


class Failed(Exception):
    """The function has no figures; the message is the cause."""


class Callee(Struct, frozen=True):
    name: str
    registers: int
    direct: bool


class Subject(Struct, frozen=True, kw_only=True):
    """`waves`, `spills` and `usage` are those of LLVM's own compile if llc ran, else estimates."""

    source: Source
    shard: Shard
    standing: Standing
    attributes: dict[str, str]
    limits: FunctionLimits
    peak: Peak | None  # in our schedule
    heaviest_callee: Callee | None
    waves: int
    spills: int
    usage: Usage
    unsized_lds: bool  # it uses launch-time LDS, and nobody has said how much
    warnings: list[str]  # those about its module that concern it

    @property
    def row(self) -> Row:
        return self.standing.row

    @property
    def about(self) -> str:
        """Goes before a figure that is an estimate."""
        return "" if self.row.llvm else "about "

    @property
    def vector_registers(self) -> int:
        return self.limits.vector_registers(self.usage.vgprs, self.usage.agprs)


def examine(runner: Runner, source: Source, name: str, job: Job) -> Subject:
    (shard,) = _shards(source, [name], job)
    result = run_isolating(runner, shard, replace(job, emit_mir=True))
    (row,) = result.rows
    if row.failure == "input":
        raise InputError(f"{source.origin}: {row.error}")
    if row.mir is None:
        raise Failed(row.error)
    (standing,) = standings([row])
    module = split_module(result.files[row.mir.after])
    ir = IrModule(module.ir_text())
    limits, attributes = _limits(ir, standing)
    document = next(document for document in module.documents if document.name == name)
    function = parse_function(document, instruction_set(limits.target.name))
    scalar = standing.occupancy.limited_by == "sgpr" and not standing.spills
    callee = _heaviest_callee(runner, source, name, job, limits) if row.calls else None
    usage = _usage(standing, limits, callee)
    theirs = row.llvm or Allocated()
    estimate = limits.achieved(usage.sgprs - limits.extra_sgprs, usage.vgprs, usage.agprs)[0]
    return Subject(
        source=source,
        shard=shard,
        standing=standing,
        attributes=attributes,
        limits=limits,
        peak=find_peak(function, ir.metadata, limits.target, scalar),
        heaviest_callee=callee,
        waves=launched_waves(row, theirs) or estimate,
        spills=standing.after.excess if theirs.vgpr_spills is None else theirs.vgpr_spills,
        usage=usage,
        unsized_lds=any(warning in source.warnings for warning in lds_pitfalls(shard.text, None)),
        warnings=[each for each in source.warnings if each not in lds_pitfalls(source.text, None)],
    )


def _shards(source: Source, names: Sequence[str], job: Job) -> list[Shard]:
    pattern = rf"\A(?:{'|'.join(map(re.escape, names))})\Z"
    planned = plan([source], job, function_pattern=pattern)
    return [item for item in planned if not isinstance(item, ShardResult)]


def _limits(ir: IrModule, standing: Standing) -> tuple[FunctionLimits, dict[str, str]]:
    function = ir.function(standing.row.name)
    attributes = function.attributes if function else {}
    dynamic = standing.occupancy.dynamic_lds_bytes
    limits = function_limits(
        standing.row.mcpu,
        attributes,
        function.calling_convention if function else "ccc",
        standing.occupancy.lds_bytes - dynamic,
        dynamic,
        ir.triple or DEFAULT_TRIPLE,
    )
    return limits, attributes


def _usage(standing: Standing, limits: FunctionLimits, callee: Callee | None) -> Usage:
    theirs, after = standing.row.llvm or Allocated(), standing.after
    estimated_vgprs = max(after.vgpr, callee.registers if callee else 0)
    return Usage(
        vgprs=estimated_vgprs if theirs.vgpr is None else theirs.vgpr,
        agprs=after.agpr if theirs.vgpr is None else theirs.agpr or 0,
        sgprs=after.sgpr + limits.extra_sgprs if theirs.sgpr is None else theirs.sgpr,
        lds_bytes=limits.lds_bytes,
        workgroup_size=limits.workgroup_size,
    )


def _heaviest_callee(
    runner: Runner, source: Source, name: str, job: Job, limits: FunctionLimits
) -> Callee | None:
    calls = _calls(source, name)
    names = [*calls.callees, *calls.strangers]
    shards = _shards(source, names, job) if names else []
    rows = [row for shard in shards for row in run_isolating(runner, shard, job).rows]

    def allocated(standing: Standing) -> int:
        figures = standing.row.llvm or standing.after
        return limits.vector_registers(figures.vgpr or 0, figures.agpr or 0)

    # llc's count for a function includes its callees', so pressure tells whose count it is.
    heaviest = max(standings(rows), key=lambda s: (allocated(s), s.after.vgpr), default=None)
    if heaviest is None:
        return None
    return Callee(heaviest.row.name, allocated(heaviest), heaviest.row.name in calls.callees)


def _calls(source: Source, name: str) -> Calls:
    if source.kind == "ir":
        return find_calls(ModuleIndex(source.text), name)
    module = split_module(source.text)
    machine_code = {document.name: document.text for document in module.documents}
    try:
        return find_calls(ModuleIndex(module.ir_text(), machine_code), name)
    except UnreadableIrError:  # hand-written, and laid out unlike LLVM's own print
        return Calls(callees=[], strangers=[])
