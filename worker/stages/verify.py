"""Real figures for a scheduled shard: `llvm`, `control` and `final`, from llc.

When llc fails, a shard of several units raises, so that it is split and no row depends on its
neighbours. A unit that stands alone keeps whatever figures can be had, and its rows fail only
where our schedule is to blame.
"""

from collections.abc import Callable
from typing import Final, TypeVar

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.resume.losses import early_read_note
from scheduler_core.options import Strategy
from scheduler_core.results import WARNING, Allocated, LlvmStages
from worker.errors import LlvmError, WorkFailed
from worker.llvm.compiler import Check, Compiled, Compiler
from worker.llvm.guard import Guard
from worker.stages.attempts import attempt
from worker.stages.failures import fail_row
from worker.stages.routes import CompileRoute, MirRoute
from worker.stages.schedule import ScheduledShard
from worker.stages.shadow import fill_shadows
from worker.stages.waits import early_reads

_T = TypeVar("_T")

_CALLS_NOTE: Final = (
    "makes calls: MIR loses the callees' register masks, so compare final with control, not llvm"
)
_TOO_LARGE: Final = "llc's verifier would need too much memory for it, so no order of ours ships"
_CANNOT_RESUME: Final = "llc cannot resume even its own MIR"
_FAILS_VERIFIER: Final = "even llc's own code fails its verifier"


class Verifier:
    def __init__(self, scheduled: ScheduledShard, compiler: Compiler, route: CompileRoute) -> None:
        if scheduled.too_large_to_verify and len(scheduled.shard.units) > 1:
            raise WorkFailed(_TOO_LARGE, "llvm", scheduled.too_large_to_verify[0])
        self._scheduled = scheduled
        self._compiler = compiler
        self._route = route
        self._direct = compiler.direct()
        self._guard = Guard(scheduled.shard, compiler, self._direct)
        self._llvm_schedule = compiler.llvm_schedule()
        is_thorough = scheduled.job.emits or scheduled.job.options.expensive_checks
        self.quick_check: Check = "never" if scheduled.too_large_to_verify else "around schedulers"
        self._check: Check = "after every pass" if is_thorough else self.quick_check
        self._llvms_early_reads = early_reads(self._direct, scheduled.shard.mcpu, in_all=False)
        self._control = self._attempt(lambda: route.control("never"))

    def baselines(self) -> dict[str, tuple[Allocated, ...]]:
        """By function, the figures that a win must beat."""
        runs = [run for run in (self._direct, self._control) if isinstance(run, Compiled)]
        figures = self._scheduled.clocks.figures
        return {name: tuple(figures(run, name) for run in runs) for name in self._scheduled.rows}

    @property
    def llvm_schedule(self) -> MirModule:
        return self._llvm_schedule

    def record_llvm(self) -> None:
        """Fill in what LLVM does without us: `llvm`, `control`, its stages and its time."""
        control = self._control
        stages = self._stages()
        seconds = self._compile_seconds()
        for strategy in self._scheduled.job.options.strategies:
            for row in self._scheduled.ok_rows(strategy):
                row.route = self._scheduled.shard.route
                row.llvm = self._scheduled.clocks.figures(self._direct, row.name)
                row.llvm_stages = stages.get(row.name)
                row.timing = replace(row.timing, compile_seconds=seconds[row.name])
                if isinstance(control, Compiled):
                    row.control = self._scheduled.clocks.figures(control, row.name)
                if row.calls and row.route == "mir":
                    row.notes += (_CALLS_NOTE,)
                if reason := self._scheduled.left_to_llvm(row):
                    row.notes += (reason,)

    def record_final(self, strategy: Strategy) -> str | None:
        """Fill in `final` from our schedule. Returns its assembly, if that is fit to run."""
        job, route = self._scheduled.job, self._route
        final = self._compile(route, strategy, self._check)
        if final is None:
            return None
        for row in self._scheduled.ok_rows(strategy):
            row.final = self._scheduled.clocks.figures(final, row.name)
        shipped: Compiled | None = final
        if job.mfma_shadow:
            shipped = fill_shadows(self._scheduled, self._compiler, route, strategy, final)
        waits = self._waits_in_time(strategy, shipped or final, in_all=job.emits)
        if isinstance(route, MirRoute) or shipped is not final:
            fit = self._passes_guard(strategy, shipped or final)
            return shipped.assembly if shipped and fit and waits else None
        if job.emit_mir:  # the user may compile that
            resumed = self._compile(
                MirRoute(self._scheduled, self._compiler), strategy, self._check
            )
            if resumed:
                self._passes_guard(strategy, resumed)
                self._waits_in_time(strategy, resumed, in_all=True)
        return final.assembly if waits else None

    def confirm(self, strategy: Strategy) -> None:
        """For schedules that may be shipped. Unless llc verifies every pass, they lose `final`."""
        if self._scheduled.too_large_to_verify and self._check != "after every pass":
            for row in self._scheduled.ok_rows(strategy):
                row.notes += (_TOO_LARGE,)
                self._scheduled.unfit_to_ship.add(row.name)
        elif final := self._compile(self._route, strategy, "after every pass"):
            self._waits_in_time(strategy, final, in_all=True)
        else:
            for row in self._scheduled.ok_rows(strategy):
                row.final = None

    def _waits_in_time(self, strategy: Strategy, ours: Compiled, *, in_all: bool) -> bool:
        """Whether no function reads a register before its wait, in our order or in LLVM's.

        An emitted file holds the callees too, so one of those concerns every row.
        """
        found = early_reads(ours, self._scheduled.shard.mcpu, in_all=in_all)
        found |= self._llvms_early_reads
        for row in self._scheduled.ok_rows(strategy):
            name = row.name if row.name in found else min(found, default=row.name)
            if name in found and (name == row.name or self._scheduled.job.emits):
                cause = found[name] if name == row.name else f"{name}: {found[name]}"
                note = early_read_note(cause, name in self._llvms_early_reads)
                row.notes = tuple(dict.fromkeys((*row.notes, note)))
                if strategy == "best":
                    self._scheduled.unfit_to_ship.add(row.name)
        return not found

    def _compile(self, route: CompileRoute, strategy: Strategy, check: Check) -> Compiled | None:
        """None if llc refuses, and then the rows say why."""
        ours = self._attempt(lambda: route.compile(strategy, {}, check))
        if isinstance(ours, Compiled):
            return ours
        is_our_fault = isinstance(self._attempt(lambda: route.control(check)), Compiled)
        for row in self._scheduled.ok_rows(strategy):
            if is_our_fault:
                failed = fail_row(row, f"our schedule did not compile: {ours.cause}", "check")
                self._scheduled.rows[row.name][strategy] = failed
            else:
                trouble = _CANNOT_RESUME if isinstance(route, MirRoute) else _FAILS_VERIFIER
                row.notes += (f"{WARNING}{trouble}: {ours.cause}",)
        return None

    def _passes_guard(self, strategy: Strategy, ours: Compiled) -> bool:
        """A known loss has a warning of its own, and with MIR input the guard cannot see it."""
        known, differences = self._scheduled.known_losses, self._guard.differences(ours)
        unexplained = {
            symbol: [f"unlike in a direct compile, {first}", *others]
            for symbol, (first, *others) in differences.items()
            if symbol not in known and (symbol in ours.functions or not known)
        }
        self._scheduled.warn_unfit(strategy, unexplained)
        return not (known or differences)

    def _stages(self) -> dict[str, LlvmStages]:
        clauses = self._attempt(self._compiler.before_allocation)
        if isinstance(clauses, LlvmError):
            return {}
        owned = set(self._scheduled.owned)
        later = {document.name: document for document in clauses.documents}
        measure = self._scheduled.scheduler.measure
        stages = {}
        for document in self._llvm_schedule.documents:
            if document.name in owned and document.name in later:
                try:
                    scheduled = measure(document)
                    is_same = later[document.name].text == document.text
                    formed = scheduled if is_same else measure(later[document.name])
                except InputError:
                    continue  # the row stands without them
                stages[document.name] = LlvmStages(scheduled=scheduled, clauses=formed)
        return stages

    def _compile_seconds(self) -> dict[str, float]:
        """The direct compile's CPU time, shared out by instruction count."""
        sizes = {
            name: 1 + max(row.instructions for row in rows.values())
            for name, rows in self._scheduled.rows.items()
        }
        rate = self._direct.cpu_seconds / sum(sizes.values())
        return {name: size * rate for name, size in sizes.items()}

    def _attempt(self, run: Callable[[], _T]) -> _T | LlvmError:
        return attempt(self._scheduled.shard, run)
