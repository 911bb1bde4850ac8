"""Everything that is known about the function, gathered by running it as `submit` would."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.analysis.calls import find_calls
from scheduler_core.analysis.findings import Calls, Peak, StackObject
from scheduler_core.analysis.peak import find_peak
from scheduler_core.analysis.stack import stack_objects
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.driver.callees import charge_callees
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.errors import InputError
from scheduler_core.mir.module import split_module
from scheduler_core.model.kernel import KernelModel
from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Allocated, Route, Row
from scheduler_core.shard.splitter import mir_symbols, printed_symbols
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.text import code_text
from submit.explain.calculator import Usage
from submit.inputs.ir.pitfalls import lds_pitfalls
from submit.inputs.source import Source
from submit.output.row_summary import RowSummary, summarise
from submit.run.plan import plan
from worker.compilers.interface import Compiler
from worker.compilers.llc import LlcCompiler
from worker.compilers.triton import TritonCompiler
from worker.llvm.toolchain import Llc
from worker.llvm.triton import Triton
from worker.protocol import Job, Shard, ShardResult
from worker.runner.handle import Runner, run_isolating
from worker.stages.clocks import KernelClocks
from worker.tables.provide import tables_for_shard


class Failed(Exception):
    """The function has no figures; the message is the cause."""


class Callee(Struct, frozen=True):
    name: str
    registers: int
    direct: bool


class FunctionFacts(Struct, frozen=True, kw_only=True):
    """All that `explain` knows of a function.

    `waves`, `spills` and `usage` are those of LLVM's own compile if llc ran, else estimates.
    """

    source: Source
    shard: Shard
    summary: RowSummary
    limits: FunctionLimits
    analysis: FunctionAnalysis  # of our schedule
    model: KernelModel | None  # of a kernel
    peak: Peak | None  # in our schedule
    heaviest_callee: Callee | None
    stack_objects: list[StackObject]
    waves: int
    spills: int
    usage: Usage
    unsized_lds: bool  # it uses launch-time LDS, and nobody has said how much
    warnings: list[str]  # those about its module that concern it

    @property
    def row(self) -> Row:
        return self.summary.row

    def clocks(self) -> KernelClocks:
        """Times any compile of it, as a worker does."""
        clocks = KernelClocks(self.shard.launches)
        if self.row.kernel:
            clocks.add(self.row.name, self.limits)
        return clocks

    def compiler(self, job: Job, shard: Shard | None = None) -> Compiler:
        """Its own compiler, without the plug-in. Only for a job that verifies."""
        toolchain = self.source.toolchain
        if isinstance(toolchain, Triton):
            return TritonCompiler(toolchain, shard or self.shard)
        assert isinstance(toolchain, Llc)
        return LlcCompiler(toolchain, shard or self.shard, job.llc_args)

    @property
    def about(self) -> str:
        """Goes before a figure that is an estimate."""
        return "" if self.row.llvm else "about "

    @property
    def vector_registers(self) -> int:
        return self.limits.vector_registers(self.usage.vgprs, self.usage.agprs)


def examine(runner: Runner, source: Source, name: str, job: Job, route: Route) -> FunctionFacts:
    (shard,) = shards_of(source, [name], job, route)
    shard = replace(shard, units=tuple(replace(unit, cold=()) for unit in shard.units))
    result = run_isolating(runner, shard, replace(job, emit_mir=True))
    (row,) = result.rows
    if row.failure == "input":
        raise InputError(f"{source.origin}: {row.error}")
    if row.mir is None:
        raise Failed(row.error)
    calls = _calls(source, name) if row.calls else Calls(callees=[], unknown_callees=[])
    callees = _rows(runner, source, [*calls.callees, *calls.unknown_callees], job, route)
    charge_callees([row, *callees])
    (summary,) = summarise([row], "final" if row.final else "estimate")
    module = split_module(code_text(result.files[row.mir.after]))
    scheduler = ModuleScheduler(
        module,
        module=shard.module,
        target=shard.target,
        options=job.options,
        tables=tables_for_shard(shard, module, source.toolchain),
        launches=shard.launches,
    )
    analysis = scheduler.analyse(next(each for each in module.documents if each.name == name))
    limits = analysis.limits
    scalar = summary.occupancy.limited_by == "sgpr" and not summary.spills
    callee = _heaviest_callee(callees, calls, limits)
    usage = _usage(summary, limits)
    theirs = row.llvm or Allocated()
    return FunctionFacts(
        source=source,
        shard=shard,
        summary=summary,
        limits=limits,
        analysis=analysis,
        model=KernelModel(analysis) if row.kernel else None,
        peak=find_peak(analysis.function, scheduler.ir.metadata, limits.target, scalar),
        heaviest_callee=callee,
        stack_objects=stack_objects(analysis.function, scheduler.ir.metadata),
        waves=launched_waves(row, theirs) or summary.occupancy.achieved,
        spills=summary.after.excess if theirs.vgpr_spills is None else theirs.vgpr_spills,
        usage=usage,
        unsized_lds=any(warning in source.warnings for warning in lds_pitfalls(shard.text, None)),
        warnings=[each for each in source.warnings if each not in lds_pitfalls(source.text, None)],
    )


def shards_of(source: Source, names: Sequence[str], job: Job, route: Route) -> list[Shard]:
    pattern = rf"\A(?:{'|'.join(map(re.escape, names))})\Z"
    planned = plan([source], job, function_pattern=pattern, route_of=lambda _: route)
    return [item for item in planned if not isinstance(item, ShardResult)]


def _usage(summary: RowSummary, limits: FunctionLimits) -> Usage:
    theirs, after = summary.row.llvm or Allocated(), summary.after
    estimated = summary.row.fixed_registers or after
    return Usage(
        vgprs=estimated.vgpr if theirs.vgpr is None else theirs.vgpr,
        agprs=estimated.agpr if theirs.vgpr is None else theirs.agpr or 0,
        sgprs=min(after.sgpr, limits.sgpr_budget) + limits.extra_sgprs
        if theirs.sgpr is None
        else theirs.sgpr,
        lds_bytes=limits.lds_bytes,
        workgroup_size=limits.launch_sizes,
    )


def _rows(runner: Runner, source: Source, names: list[str], job: Job, route: Route) -> list[Row]:
    shards = shards_of(source, names, job, route) if names else []
    return [row for shard in shards for row in run_isolating(runner, shard, job).rows]


def _heaviest_callee(rows: list[Row], calls: Calls, limits: FunctionLimits) -> Callee | None:
    def allocated(summary: RowSummary) -> int:
        figures = summary.row.llvm or summary.after
        return limits.vector_registers(figures.vgpr or 0, figures.agpr or 0)

    # llc's count for a function includes its callees', so pressure tells whose count it is.
    heaviest = max(summarise(rows), key=lambda s: (allocated(s), s.after.vgpr), default=None)
    if heaviest is None:
        return None
    return Callee(heaviest.row.name, allocated(heaviest), heaviest.row.name in calls.callees)


def _calls(source: Source, name: str) -> Calls:
    is_ir = source.kind == "ir"
    graph = printed_symbols(source.text) if is_ir else mir_symbols(split_module(source.text))
    return find_calls(graph, {name})
