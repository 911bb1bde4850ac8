"""The explanation as data, and as text."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Final

from msgspec import Struct

from scheduler_core.analysis.findings import HotSpots, Peak
from scheduler_core.errors import InputError
from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Allocated, Estimate, Route, Row, Time
from scheduler_core.target.limits import FunctionLimits
from submit.explain import timing
from submit.explain.built import NEEDS_IR, built_causes, usage_of
from submit.explain.calculator import span
from submit.explain.causes import causes, cuts
from submit.explain.facts import FunctionFacts, examine
from submit.explain.fixes import Fix, Trials, try_fixes
from submit.explain.lookup import find_function
from submit.explain.peak_lines import describe_peak
from submit.explain.sentences import count, cut_for_next_wave
from submit.explain.time_lines import change, describe_time
from submit.inputs import Problems, load_sources
from submit.inputs.built import BuiltModule
from submit.inputs.source import InputOptions, Source
from submit.run.route import RouteChoice
from submit.support.cache import DiskCache
from submit.support.console import warn
from submit.support.names import demangle, printable
from worker.llvm.compiler import Compiler
from worker.llvm.flags import check_llc_flags
from worker.llvm.toolchain import Llc, Toolchain, find_toolchain
from worker.plugin.llc import plugin_in
from worker.protocol import Job
from worker.runner.handle import Runner
from worker.runner.pool import core_count

FORMAT: Final = 1


class Question(Struct, frozen=True, kw_only=True):
    input: str
    function: str
    module: str | None = None
    job: Job  # with one strategy
    input_options: InputOptions = InputOptions()
    llc: Path | None = None
    route: Route | None = None


class Explanation(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    row: Row
    causes: list[str]
    waves: list[str]
    registers: list[str]
    peak: Peak | None
    time: Time | None  # of LLVM's own compile if llc ran, else of our schedule
    hot_spots: HotSpots | None
    cuts: list[str]
    fixes_tried: int
    fixes: list[Fix]
    notes: list[str]


def explain(question: Question) -> Explanation:
    """Raises InputError, or `facts.Failed`."""
    job = question.job
    with closing(find_toolchain(question.llc, job.needs_llc)) as toolchain:
        if isinstance(toolchain, Llc):
            check_llc_flags(toolchain, job.llc_args)
        with closing(Runner(toolchain)) as runner:
            runner.start()
            source, name = find_function(_sources(question, toolchain), question.function)
            if isinstance(source, BuiltModule):
                return _explain_built(source, name)
            routes = RouteChoice(job, partial(plugin_in, toolchain), warn, question.route)
            facts = examine(runner, source, name, job, routes.of(source))
            trials, spots = Trials(0, []), _hot_spots(facts, toolchain, job)
            if job.verify and isinstance(toolchain, Llc):
                trials = try_fixes(facts, toolchain, runner, job)
    facts.row.mir = None  # those files were never written
    return Explanation(
        row=facts.row,
        causes=causes(facts),
        waves=list(_waves(facts)),
        registers=list(_registers(facts)),
        peak=facts.peak,
        time=_time(facts.row),
        hot_spots=spots,
        cuts=cuts(facts),
        fixes_tried=trials.tried,
        fixes=trials.worked,
        notes=[*(f"The module: {warning}" for warning in facts.warnings), *facts.row.notes],
    )


def _explain_built(module: BuiltModule, name: str) -> Explanation:
    row, limits = next(each for each in module.rows() if each[0].name == name)
    assert row.llvm is not None
    waves = launched_waves(row, row.llvm) or 0
    return Explanation(
        row=row,
        causes=built_causes(row, row.llvm, limits, waves),
        waves=list(_aligned(("range", _range(limits)), ("achieved", f"{waves}, as it was built"))),
        registers=[_counts(row.llvm)],
        peak=None,
        time=None,
        hot_spots=None,
        cuts=cut_for_next_wave(limits, usage_of(row.llvm, limits), waves + 1, ""),
        fixes_tried=0,
        fixes=[],
        notes=[NEEDS_IR],
    )


def render(explanation: Explanation) -> str:
    row, peak, time = explanation.row, explanation.peak, explanation.time
    whose = "of LLVM's own compile" if row.final else f"after {row.strategy}"
    kind = "kernel" if row.kernel else "function"
    sections = {
        "Cause": explanation.causes,
        "Waves per EU": explanation.waves,
        f"Modelled time, {whose}": list(describe_time(time, explanation.hot_spots)) if time else [],
        "Registers": explanation.registers,
        f"Peak, after {row.strategy}": list(describe_peak(peak, row.instructions)) if peak else [],
        "What to cut": explanation.cuts,
        "Fixes": list(_fixes(explanation)),
        "Notes": explanation.notes,
    }
    lines = [demangle(row.name), f"{kind} in {row.module}, for {row.mcpu}"]
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}" for line in body)]
    return "\n".join(map(printable, lines))


def _sources(question: Question, toolchain: Toolchain) -> list[Source | BuiltModule]:
    problems = Problems()
    options = question.input_options
    with DiskCache() as cache:
        sources = list(
            load_sources(
                [question.input],
                options,
                toolchain=toolchain,
                problems=problems,
                cache=cache,
                jobs=core_count(),
                llc_args=question.job.llc_args,
            )
        )
    if question.module is not None and sources:  # in a folder, its name has started with a path
        wanted = question.module
        sources = [each for each in sources if f"/{wanted}".endswith(f"/{each.name}")]
        if not sources:
            raise InputError(f"{question.input} has no module '{wanted}'")
    if problems.errors and not sources:
        raise InputError("; ".join(problems.errors))
    for error in problems.errors:
        warn(error)
    return sources


def _time(row: Row) -> Time | None:
    """`llvm` has none where it comes from another compiler."""
    compiled = [figures.time for figures in (row.llvm, row.control) if figures and figures.time]
    return compiled[0] if compiled else row.estimated_time


def _hot_spots(facts: FunctionFacts, toolchain: Toolchain, job: Job) -> HotSpots | None:
    if facts.model is None:
        return None
    if not job.verify or not isinstance(toolchain, Llc):
        return timing.in_mir(facts.model, facts.analysis)
    compiled = Compiler(toolchain, facts.shard, job.llc_args).direct().function(facts.row.name)
    directory = facts.peak.place.directory if facts.peak and facts.peak.place else ""
    return timing.in_assembly(facts.model, compiled.assembly, directory) if compiled else None


def _waves(facts: FunctionFacts) -> Iterator[str]:
    limits, row, record = facts.limits, facts.row, facts.summary.occupancy
    requested = span(limits.requested_waves) if limits.requested_waves else "none"
    achieved = f"about {facts.waves}, estimated before register allocation"
    if row.llvm and row.llvm.waves:
        control = None if row.route == "plugin" else row.control
        others = (("control", control), (row.strategy, row.final))
        beside = ", ".join(f"{name} {launched_waves(row, each)}" for name, each in others if each)
        achieved = f"{facts.waves} in LLVM's own compile{'; ' * bool(beside)}{beside}"
    yield from _aligned(
        ("requested", requested + (", ignored" if limits.waves_ignored else "")),
        ("effective", span((limits.min_waves, limits.max_waves))),
        ("range", _range(limits)),
        ("achieved", achieved),
        ("record", f"{limits.cap} at the start{_hints(facts)}"),
        *(("", f"{change.waves}: {change.reason}") for change in record.history),
    )


def _range(limits: FunctionLimits) -> str:
    sizes = f"work-groups of {span(limits.launch_sizes)} and {limits.lds_bytes:,} bytes of LDS"
    return f"{span(limits.range)}, for {sizes}"


def _hints(facts: FunctionFacts) -> str:
    hints, record = facts.row.hints, facts.summary.occupancy
    if hints is None or record.min_allowed >= facts.limits.cap:
        return ""
    kind = "memory-bound" if hints.memory_bound else "wave-limited"
    return f"; it is {kind}, so latency may be bought down to {record.min_allowed}"


def _registers(facts: FunctionFacts) -> Iterator[str]:
    limits, row, stages = facts.limits, facts.row, facts.row.llvm_stages
    rows = [("budget", f"{limits.vgpr_budget} vector registers, set by {limits.budget_source()}")]
    if split := limits.split_source():
        shares = f"{limits.arch_vgpr_budget} VGPRs and {limits.agpr_budget} AGPRs"
        rows.append(("", f"at most {shares}, by {split}"))
    measures: Sequence[tuple[str, Estimate | Allocated | None]] = [
        ("unscheduled", row.before),
        ("LLVM scheduled", stages.scheduled if stages else None),
        ("with clauses", stages.clauses if stages else None),
        ("LLVM allocated", row.llvm),
        ("ours scheduled", row.after),
        ("ours allocated", row.final),
    ]
    yield from _aligned(*rows, *((label, _counts(each)) for label, each in measures if each))


def _counts(figures: Estimate | Allocated) -> str:
    counts = {"VGPR": figures.vgpr, "AGPR": figures.agpr, "SGPR": figures.sgpr}
    if isinstance(figures, Allocated):
        counts |= {"spilled VGPR": figures.vgpr_spills, "spilled SGPR": figures.sgpr_spills}
        counts |= {"scratch byte": figures.scratch_bytes}
    text = ", ".join(count(number, noun) for noun, number in counts.items() if number) or "none"
    if isinstance(figures, Allocated):
        return f"{text}, and a dynamic stack" if figures.dynamic_stack else text
    return f"{text}; about {figures.cycles:,} cycles"


def _fixes(explanation: Explanation) -> Iterator[str]:
    row = explanation.row
    if row.final is None and not row.is_built and explanation.cuts:
        yield "--verify gives llc's own figures, and tries cheap fixes."
    elif explanation.fixes_tried and not explanation.fixes:
        aim = "is faster in the model" if explanation.time else "gains a wave or spills less"
        yield f"None of the {explanation.fixes_tried} tried {aim}."
    for fix in explanation.fixes:
        waves = f"{count(fix.waves, 'wave')}, " if fix.waves else ""
        yield f"{fix.change}{', ' + fix.condition if fix.condition else ''}"
        spills = "" if fix.figures.vgpr_spills else ", no spilled VGPR"
        yield f"    gives {waves}{_counts(fix.figures)}{spills}"
        if fix.figures.time and explanation.time:
            yield f"    modelled time {change(fix.figures.time, explanation.time)}"


def _aligned(*rows: tuple[str, str]) -> Iterator[str]:
    width = max(len(label) for label, _ in rows)
    return (f"{label:{width}}  {text}" for label, text in rows)
