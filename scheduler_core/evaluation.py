"""One function under each strategy of a run: its rows, and its text in each new order."""

from collections.abc import Callable
from time import process_time
from typing import final

from msgspec.structs import replace

from scheduler_core import figures
from scheduler_core.analysis import Analysis
from scheduler_core.errors import SelfCheckError
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function import Function
from scheduler_core.mir.function_info import with_fields
from scheduler_core.mir.module import Document
from scheduler_core.options import Options
from scheduler_core.pressure.packed import agprs, vgprs
from scheduler_core.pressure.probe import Probing
from scheduler_core.results import Allocated, Hints, Row, Timing, Verdict
from scheduler_core.search.contest import Contest
from scheduler_core.search.verdict import judge, lower_bound
from scheduler_core.strategies.plan import Plan, plan_as_written
from scheduler_core.strategies.registry import GREEDY_STRATEGIES
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.record import OccupancyRecord


@final
class Schedule:
    """A plan that has passed the legality check."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.checked = plan.checked()

    def document(self) -> Document:
        fields = _hint_fields(self.plan.record.hints) | {"occupancy": str(self.plan.record.get())}
        return Document(self.plan.analysis.function.name, with_fields(self.checked.text(), fields))


@final
class Evaluation:
    def __init__(
        self, function: Function, ir: IrModule, limits: FunctionLimits, hints: Hints, blank: Row
    ) -> None:
        """`blank` is a row that only identifies the function."""
        start = process_time()
        self.analysis = Analysis(function, ir, limits)
        self._shared_seconds = process_time() - start
        self.hints = hints
        self.rows: list[Row] = []
        self.schedules: dict[str, Schedule] = {}  # by strategy; a failed one has none
        self._contest: Contest | None = None
        self._blank = blank
        self._before = figures.estimate(self.analysis, self.analysis.trace)

    def run(self, options: Options, corrupt_diff: bool) -> None:
        if options.strategies != ("none",):
            start = process_time()
            self.analysis.graphs()
            self._shared_seconds += process_time() - start
        for strategy in options.strategies:
            probing = Probing(options.pressure_diff, options.expensive_checks, corrupt_diff)
            self.rows.append(self._run_strategy(strategy, options, probing))

    def before(self) -> Document:
        function = self.analysis.function
        return Document(function.name, with_fields(function.text, _hint_fields(self.hints)))

    def after(self, strategy: str) -> Document:
        return self.schedules[strategy].document()

    def contest(self) -> Contest:
        """That of `best`, for the allocator to decide."""
        assert self._contest is not None, "`best` has not run"
        return self._contest

    def settle(self, allocated: Allocated, improved: bool, seconds: float) -> Row:
        """The row of `best`, now that the allocator has chosen its winner."""
        limits, plan = self.analysis.limits, self.contest().winner
        row = self._row("best", plan.probing, lambda: plan, seconds)
        registers = limits.vector_registers(allocated.vgpr or 0, allocated.agpr or 0)
        waves, spills = limits.allocated_waves(allocated), bool(allocated.vgpr_spills)
        row.verdict = judge(plan, lower_bound(plan), registers, waves, improved, spills)
        return row

    def _run_strategy(self, strategy: str, options: Options, probing: Probing) -> Row:
        row = self._row(
            strategy, probing, lambda: self._plan(strategy, options, probing), self._shared_seconds
        )
        if strategy == "best" and row.status == "ok":
            row.verdict = self._forecast_verdict(self.schedules[strategy].plan)
        return row

    def _plan(self, strategy: str, options: Options, probing: Probing) -> Plan:
        record = OccupancyRecord(self.analysis.limits, self.hints)
        if strategy == "none":
            return Plan(self.analysis, [], record, probing)
        plan = plan_as_written(self.analysis, record, probing)
        if strategy != "best":
            return GREEDY_STRATEGIES[strategy](plan)
        self._contest = Contest(plan, options.objective, options.effort)
        return self._contest.winner

    def _row(
        self, strategy: str, probing: Probing, make_plan: Callable[[], Plan], seconds: float
    ) -> Row:
        row = replace(self._blank, strategy=strategy)
        try:
            start = process_time()
            plan = make_plan()
            row.timing = Timing(schedule_seconds=seconds + process_time() - start)
            self.schedules[strategy] = schedule = Schedule(plan)
        except SelfCheckError as error:
            row.status, row.error, row.failure = "failed", str(error), error.failure
        else:
            trace = schedule.checked.trace
            row.after = after = figures.estimate(plan.analysis, trace)
            row.before, row.hints = self._before, self.hints
            row.occupancy = figures.occupancy(plan.record, after)
            row.regions = figures.regions(self.analysis, plan)
            row.curve = figures.curve(plan.record, self.analysis.trace, trace)
        row.queries = probing.queries()
        return row

    def _forecast_verdict(self, plan: Plan) -> Verdict:
        """Without llc, the one to beat is the input order."""
        goal, ours = plan.goal, plan.allocation()
        record = OccupancyRecord(self.analysis.limits, self.hints)
        given = Plan(self.analysis, [], record, plan.probing).allocation()
        improved = (goal.excess(ours), -goal.waves(ours)) < (goal.excess(given), -goal.waves(given))
        registers = goal.limits.vector_registers(vgprs(ours), agprs(ours))
        spills = goal.excess(plan.peak()) > 0
        return judge(plan, lower_bound(plan), registers, goal.waves(ours), improved, spills)


def _hint_fields(hints: Hints) -> dict[str, str]:
    return {
        "memoryBound": str(hints.memory_bound).lower(),
        "waveLimiter": str(hints.wave_limiter).lower(),
    }
