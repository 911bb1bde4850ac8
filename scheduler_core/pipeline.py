"""One function in, one row for each strategy out."""

from time import perf_counter
from typing import final

from msgspec.structs import replace

from scheduler_core import figures
from scheduler_core.analysis import Analysis, CheckedOrder
from scheduler_core.errors import IllegalScheduleError, MirError, PressureMismatchError
from scheduler_core.hints.analysis import HintAnalysis
from scheduler_core.hints.attributes import given_hints, write_hints
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function import Function
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.parser import parse_function
from scheduler_core.mir.printer import with_fields
from scheduler_core.options import Options
from scheduler_core.pressure.probe import Probing
from scheduler_core.results import Estimate, Failure, Hints, Regions, Row, Timing
from scheduler_core.strategies.plan import Plan, plan_as_written
from scheduler_core.strategies.registry import GREEDY_STRATEGIES
from scheduler_core.target.instructions import CALL, UNKNOWN, instruction_set
from scheduler_core.target.limits import DEFAULT_TRIPLE, FunctionLimits, function_limits
from scheduler_core.target.record import OccupancyRecord


@final
class Schedule:
    """A plan that has passed the legality check."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.checked: CheckedOrder = plan.checked()

    def document(self) -> Document:
        fields = _hint_fields(self.plan.record.hints) | {"occupancy": str(self.plan.record.get())}
        return Document(self.plan.analysis.function.name, with_fields(self.checked.text(), fields))


@final
class Evaluation:
    def __init__(self, analysis: Analysis, hints: Hints, blank: Row) -> None:
        self.analysis = analysis
        self.hints = hints
        self.rows: list[Row] = []
        self.schedules: dict[str, Schedule] = {}  # by strategy; a failed one has none
        self._blank = blank
        self._before = figures.estimate(analysis, analysis.trace)

    def before(self) -> Document:
        function = self.analysis.function
        return Document(function.name, with_fields(function.text, _hint_fields(self.hints)))

    def after(self, strategy: str) -> Document:
        return self.schedules[strategy].document()

    def row(self, strategy: str, schedule: Schedule, seconds: float) -> Row:
        plan, trace = schedule.plan, schedule.checked.trace
        row = self._identified(strategy, plan.probing)
        row.after = after = figures.estimate(plan.analysis, trace)
        row.before = self._before
        row.hints = self.hints
        row.occupancy = figures.occupancy(plan.record, after)
        row.regions = self._regions(plan)
        row.curve = figures.curve(self.analysis.limits, self.analysis.trace, trace)
        row.timing = Timing(schedule_seconds=seconds)
        return row

    def failed_row(self, strategy: str, probing: Probing, failure: Failure, cause: str) -> Row:
        row = self._identified(strategy, probing)
        row.status, row.failure, row.error = "failed", failure, cause
        return row

    def _identified(self, strategy: str, probing: Probing) -> Row:
        return replace(self._blank, strategy=strategy, queries=probing.queries())

    def _regions(self, plan: Plan) -> Regions:
        regions = self.analysis.regions
        return Regions(
            total=len(regions),
            changed=sum([1 for order in plan.orders if order.is_changed()]),
            largest=max([int(region.size) for region in regions], default=0),
            unmodelled_iglp=sum([1 for region in regions if region.unmodelled_iglp]),
            unknown_opcodes=_count(self.analysis.function, UNKNOWN),
            rematerialised=plan.rematerialised,
        )


@final
class ModuleScheduler:
    """`user_hints` are the hint attributes from before lowering, and None for MIR input."""

    def __init__(
        self,
        mir: MirModule,
        *,
        module: str,
        mcpu: str,
        options: Options,
        dynamic_lds_bytes: int = 0,
        user_hints: dict[str, dict[str, str]] | None = None,
    ) -> None:
        self.ir = IrModule(mir.ir_text())
        self.instructions = instruction_set(mcpu.partition(":")[0])
        self._mir = mir
        self._module = module
        self._mcpu = mcpu
        self._options = options
        self._dynamic_lds_bytes = dynamic_lds_bytes
        self._trusts_hints = options.keep_hints and user_hints is None
        self._hint_analysis = HintAnalysis(self.ir, mcpu, options.hint_thresholds, user_hints or {})
        self._hints: dict[str, Hints] = {}

    def analyse(self, document: Document) -> Analysis:
        function = parse_function(document, self.instructions)
        return Analysis(function, self.ir, self._limits(function))

    def measure(self, document: Document) -> Estimate:
        analysis = self.analyse(document)
        return figures.estimate(analysis, analysis.trace)

    def evaluate(self, document: Document, *, corrupt_diff: bool = False) -> Evaluation:
        function = parse_function(document, self.instructions)
        limits = self._limits(function)
        hints = self._hints[function.name] = self._find_hints(function)
        start = perf_counter()
        analysis = Analysis(function, self.ir, limits)
        if self._options.strategies != ("none",):
            analysis.graphs()
        shared_seconds = perf_counter() - start
        evaluation = Evaluation(analysis, hints, self._blank_row(function))
        for strategy in self._options.strategies:
            options = self._options
            probing = Probing(options.pressure_diff, options.expensive_checks, corrupt_diff)
            evaluation.rows.append(self._run(evaluation, strategy, probing, shared_seconds))
        return evaluation

    def assemble(self, documents: list[Document]) -> MirModule:
        """A module of these documents, with our hints in its IR."""
        module = MirModule(self._mir.header, documents)
        ir_text = module.ir_text()
        hints = {name: hints for name, hints in self._hints.items() if self.ir.defines(name)}
        return module.with_ir(write_hints(ir_text, hints)) if hints else module

    def _run(self, evaluation: Evaluation, strategy: str, probing: Probing, seconds: float) -> Row:
        analysis = evaluation.analysis
        record = OccupancyRecord(analysis.limits, evaluation.hints)
        try:
            start = perf_counter()
            if strategy == "none":
                plan = Plan(analysis, [], record, probing)
            else:
                plan = GREEDY_STRATEGIES[strategy](plan_as_written(analysis, record, probing))
            seconds += perf_counter() - start
            schedule = evaluation.schedules[strategy] = Schedule(plan)
        except IllegalScheduleError as error:
            return evaluation.failed_row(strategy, probing, "check", str(error))
        except PressureMismatchError as error:
            return evaluation.failed_row(strategy, probing, "mismatch", str(error))
        return evaluation.row(strategy, schedule, seconds)

    def _blank_row(self, function: Function) -> Row:
        source = self.ir.function(function.name)
        return Row(
            module=self._module,
            name=function.name,
            mcpu=self._mcpu,
            strategy="",
            kernel=source.is_entry if source else function.field("isEntryFunction") == "true",
            calls=_count(function, CALL) > 0,
            instructions=function.size(),
            fingerprint=figures.fingerprint(function),
        )

    def _limits(self, function: Function) -> FunctionLimits:
        lds = function.field("ldsSize") or "0"
        if not lds.isdigit():
            line = function.line_number(function.text.find("ldsSize:"))
            raise MirError(line, f"ldsSize must be a number, not '{lds}'")
        source = self.ir.function(function.name)
        return function_limits(
            self._mcpu,
            source.attributes if source else {},
            source.calling_convention if source else "",
            int(lds),
            self._dynamic_lds_bytes,
            self.ir.triple or DEFAULT_TRIPLE,
        )

    def _find_hints(self, function: Function) -> Hints:
        source = self.ir.function(function.name)
        if self._trusts_hints:
            given = given_hints(source.attributes if source else {})
            return Hints(
                memory_bound=given.memory_bound or function.field("memoryBound") == "true",
                wave_limiter=given.wave_limiter or function.field("waveLimiter") == "true",
            )
        return self._hint_analysis.hints(function.name) if source else Hints()


def _count(function: Function, flag: int) -> int:
    count = 0
    for flags in function.flags:
        if flags & flag:
            count += 1
    return count


def _hint_fields(hints: Hints) -> dict[str, str]:
    return {
        "memoryBound": str(hints.memory_bound).lower(),
        "waveLimiter": str(hints.wave_limiter).lower(),
    }
