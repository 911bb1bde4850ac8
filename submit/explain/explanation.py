"""Gathers all that `explain` says of one function."""

from contextlib import closing
from typing import Final

from msgspec import Struct

from scheduler_core.analysis.findings import HotSpots, Peak
from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Allocated, Finding, LaunchTime, Row, Time
from submit.explain import timing
from submit.explain.against import Against
from submit.explain.built import NEEDS_IR, built_causes, usage_of
from submit.explain.causes import causes, cuts
from submit.explain.facts import FunctionFacts, examine
from submit.explain.figure_lines import aligned, counts, register_lines, size_range, wave_lines
from submit.explain.fixes import Fix, Trials, try_fixes
from submit.explain.question import Question, function_of
from submit.explain.sentences import cut_for_next_wave
from submit.inputs.code.built import BuiltModule
from submit.run.configurations import speak_triton
from submit.run.route import RouteChoice
from submit.support.console import warn
from worker.code.kernel_code import CodeReader
from worker.plugin.llc import plugin_in
from worker.protocol import Job
from worker.runner.handle import Runner

FORMAT: Final = 1


class Explanation(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    row: Row
    causes: list[str]
    waves: list[str]
    registers: list[str]
    peak: Peak | None
    time: Time | None  # of LLVM's own compile if llc ran, else of our schedule
    launch: LaunchTime | None  # of that compile
    findings: tuple[Finding, ...]  # the costliest first
    hot_spots: HotSpots | None
    cuts: list[str]
    fixes_tried: int
    fixes: list[Fix]
    notes: list[str]
    against: Against | None = None


def explain(question: Question) -> Explanation:
    """Evaluates one function, and says what limits it. Raises InputError, or `facts.Failed`."""
    job = question.job
    with function_of(question) as (source, name):
        if isinstance(source, BuiltModule):
            return _explain_built(source, name, CodeReader(question.llc))
        with closing(Runner(source.toolchain)) as runner:
            routes = RouteChoice(job, plugin_in, warn, question.route)
            facts = examine(runner, source, name, job, routes.of(source))
            trials = try_fixes(facts, runner, job) if job.verify else Trials(0, [])
            spots = _hot_spots(facts, job)
    facts.row.configuration = source.configuration
    if source.is_tritons:
        speak_triton(facts.row)
    facts.row.mir = None  # those files were never written
    timed = _timed(facts.row)
    return Explanation(
        row=facts.row,
        causes=causes(facts),
        waves=list(wave_lines(facts)),
        registers=list(register_lines(facts)),
        peak=facts.peak,
        time=timed.time,
        launch=timed.launch,
        findings=timed.findings,
        hot_spots=spots,
        cuts=cuts(facts),
        fixes_tried=trials.tried,
        fixes=trials.worked,
        notes=[*(f"The module: {warning}" for warning in facts.warnings), *facts.row.notes],
    )


def _explain_built(module: BuiltModule, name: str, reader: CodeReader) -> Explanation:
    row, limits, execution = next(module.rows(lambda _, each: each == name, reader))
    if row.configuration:
        speak_triton(row)
    assert row.llvm is not None
    waves = launched_waves(row, row.llvm) or 0
    return Explanation(
        row=row,
        causes=built_causes(row, row.llvm, limits, waves),
        waves=list(
            aligned(("range", size_range(limits)), ("achieved", f"{waves}, as it was built"))
        ),
        registers=[counts(row.llvm)],
        peak=None,
        time=row.llvm.time,
        launch=row.llvm.launch,
        findings=row.llvm.findings,
        hot_spots=timing.in_execution(execution, "") if execution else None,
        cuts=cut_for_next_wave(limits, usage_of(row.llvm, limits), waves + 1, ""),
        fixes_tried=0,
        fixes=[],
        notes=[*row.notes, NEEDS_IR],
    )


def _timed(row: Row) -> Allocated:
    """The figures whose time is explained. `llvm` has none if it comes from another compiler."""
    compiled = [figures for figures in (row.llvm, row.control) if figures and figures.time]
    return compiled[0] if compiled else Allocated(time=row.estimated_time)


def _hot_spots(facts: FunctionFacts, job: Job) -> HotSpots | None:
    if facts.model is None:
        return None
    if not job.verify:
        return timing.in_mir(facts.model, facts.analysis)
    compiled = facts.compiler(job).direct()
    execution = facts.clocks().execute(compiled, facts.row.name)
    directory = facts.peak.place.directory if facts.peak and facts.peak.place else ""
    return timing.in_execution(execution, directory) if execution else None
