"""Cheap fixes, each compiled with llc. Only those that are faster in the model are kept.

A function that is no kernel has no time, and goes by its waves and spills.
"""

from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.final_code.assembly_file import is_delicate
from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.mir.resume.losses import is_refused
from scheduler_core.model.objective import allocated_cost, is_better, launched_waves
from scheduler_core.model.speed import weighted_log_time
from scheduler_core.results import Allocated
from scheduler_core.target.attributes import AGPR_ALLOC, NUM_VGPR, WAVES_PER_EU, WORKGROUP_SIZE
from submit.explain.facts import FunctionFacts
from worker.errors import LlvmError
from worker.protocol import Job
from worker.runner.handle import Runner, run_isolating
from worker.runner.pool import core_count
from worker.stages.final_check import FinalCheck
from worker.variants import llvm_strategies

_WORKGROUP_BOUNDS: Final = (512, 256, 64)


class Fix(Struct, frozen=True, kw_only=True):
    change: str
    waves: int | None
    figures: Allocated
    condition: str | None = None


class Trials(Struct, frozen=True):
    tried: int
    worked: list[Fix]  # the best first


class _Trial(Struct, frozen=True):
    change: str
    attribute: tuple[str, str | None] | None = None  # a value of None removes it
    flags: tuple[str, ...] = ()
    condition: str | None = None
    series: str | None = None  # a later trial of a series counts only if it beats the earlier


def try_fixes(facts: FunctionFacts, runner: Runner, job: Job) -> Trials:
    row, base = facts.row, facts.row.llvm
    if base and base.time is None and row.control and row.control.time:
        base = row.control  # `llvm` comes from another compiler, which no fix is tried with
    capped = facts.limits.cap_limiter() == "attribute"
    is_limited = facts.spills or facts.waves < facts.limits.cap or capped
    if base is None or not (is_limited or base.time):
        return Trials(0, [])
    trials = [*_attribute_trials(facts), *_flag_trials(facts, job)]
    with ThreadPool(core_count()) as threads:  # unlike an executor, it does not outwait Ctrl-C
        outcomes = threads.map(lambda trial: _compile(facts, job, trial), trials, 1)
    fixes = []
    to_beat: dict[str, Allocated] = {}
    for trial, figures in zip(trials, outcomes, strict=True):
        series = trial.series or trial.change
        if figures and is_better(row, to_beat.get(series, base), figures):
            to_beat[series] = figures
            fixes.append(_fix(facts, trial.change, figures, trial.condition))
    fixes += _our_schedule(facts, base, runner, job)
    fixes.sort(key=lambda fix: (_badness(fix.figures), allocated_cost(row, fix.figures)))
    return Trials(len(trials) + 1, fixes)


def _badness(figures: Allocated) -> float:
    return weighted_log_time(figures.time) if figures.time else 0


def _attribute_trials(facts: FunctionFacts) -> Iterator[_Trial]:
    if facts.source.kind != "ir":  # instruction selection has already acted on the attributes
        return
    if facts.source.is_tritons:
        yield from _triton_trials(facts)
        return
    limits, attributes = facts.limits, facts.limits.attributes
    smallest, largest = limits.workgroup_size
    for bound in _WORKGROUP_BOUNDS:
        if smallest <= bound < largest:
            condition = f"if no launch exceeds {bound} work-items (__launch_bounds__({bound}))"
            yield _setting(WORKGROUP_SIZE, f"{smallest},{bound}", condition, "work-group")
    if facts.waves < limits.cap:
        yield _setting(WAVES_PER_EU, str(facts.waves + 1))
    if facts.spills and limits.requested_waves and limits.min_waves > 1:
        yield _setting(WAVES_PER_EU, str(limits.min_waves - 1))
    for attribute in (WAVES_PER_EU, NUM_VGPR):
        if attribute in attributes:
            yield _Trial(f'remove "{attribute}"="{attributes[attribute]}"', (attribute, None))
    # The attribute promises that neither the function nor a callee names an AGPR.
    free_of_agprs = not (facts.row.calls or facts.summary.before.agpr)
    if limits.target.unified_file and limits.agpr_budget and free_of_agprs:
        yield _setting(AGPR_ALLOC, "0")


def _setting(
    attribute: str, value: str, condition: str | None = None, series: str | None = None
) -> _Trial:
    return _Trial(f'set "{attribute}"="{value}"', (attribute, value), (), condition, series)


def _triton_trials(facts: FunctionFacts) -> Iterator[_Trial]:
    """The size of a group decides the layout of every tensor, so only Triton can change that."""
    limits = facts.limits
    asked = (limits.requested_waves or (0, 0))[0]
    wanted = {facts.waves + 1} if facts.waves < limits.cap else set()
    for waves in sorted(wanted | {asked - 1, asked + 1} if asked else wanted):
        if 0 < waves <= limits.target.max_waves:
            yield _Trial(f"pass waves_per_eu={waves}", (WAVES_PER_EU, f"{waves},{waves}"))
    if asked:
        yield _Trial(f"drop waves_per_eu={asked}", (WAVES_PER_EU, None))


def _flag_trials(facts: FunctionFacts, job: Job) -> Iterator[_Trial]:
    flags = facts.compiler(job).strategy_flags(llvm_strategies("explain"))
    if facts.shard.triton:
        yield from (_Trial(f"pass {flag}", flags=(flag,)) for flag in flags)
    elif not facts.source.is_tritons:
        for flag in (*flags, "-amdgpu-use-amdgpu-trackers"):
            yield _Trial(f"compile with -mllvm {flag}", flags=(flag,))


def _compile(facts: FunctionFacts, job: Job, trial: _Trial) -> Allocated | None:
    shard, name = facts.shard, facts.row.name
    if trial.attribute:
        shard = shard.with_text(with_attributes(shard.text, {name: dict([trial.attribute])}))
    try:
        compiled = facts.compiler(job, shard).direct(trial.flags, job.time_limit_seconds)
    except LlvmError:  # an llc without this flag, or one that crashes on it
        return None
    function = compiled.function(name)
    if function is None or function.figures.vgpr is None:
        return None
    if is_delicate(function.assembly):
        check = FinalCheck(facts.compiler(job), shard.mcpu)
        if not check.may_advise(compiled, name):
            return None
    return facts.clocks().figures(compiled, name)


def _our_schedule(facts: FunctionFacts, base: Allocated, runner: Runner, job: Job) -> list[Fix]:
    row = facts.row
    if row.strategy != "best":
        searching = replace(job, options=replace(job.options, strategies=("best",)))
        (row,) = run_isolating(runner, facts.shard, searching).rows
    theirs = (base,) if base.time else (base, row.control or base)
    if (
        row.final
        and not is_refused(row)
        and all(is_better(row, other, row.final) for other in theirs)
    ):
        output = "--emit-schedules FILE" if row.route != "mir" else "--emit-asm DIR"
        change = f"use our schedule: gcnsched submit --strategy best {output}"
        return [_fix(facts, change, row.final, None)]
    return []


def _fix(facts: FunctionFacts, change: str, figures: Allocated, condition: str | None) -> Fix:
    waves = launched_waves(facts.row, figures)
    return Fix(change=change, waves=waves, figures=figures, condition=condition)
