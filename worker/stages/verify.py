"""Compiles our orders for their real figures, `final`, and checks the code that comes of them.

When llc fails, a shard of several units raises, so that it is split and no row depends on its
neighbours. A unit that stands alone keeps whatever figures can be had, and its rows fail only
where our schedule is to blame.
"""

from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from scheduler_core.results import WARNING
from scheduler_core.text import symbol_of
from scheduler_core.versions import Versions
from worker.compilers.guard import Guard
from worker.compilers.interface import Check, Compiled, Compiler, Orders
from worker.errors import LlvmError, WorkFailed
from worker.stages.attempts import attempt
from worker.stages.final_check import FinalCheck, note_judgement
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard
from worker.stages.shadow import fill_shadows


def quick_check(scheduled: ScheduledShard) -> Check:
    """The check for code that stays here. Raises WorkFailed to have a shard split that needs it."""
    if scheduled.too_large_to_verify and len(scheduled.shard.units) > 1:
        raise WorkFailed("too large for llc's verifier", "llvm", scheduled.too_large_to_verify[0])
    return "never" if scheduled.too_large_to_verify else "around schedulers"


class Verifier:
    def __init__(
        self, scheduled: ScheduledShard, compiler: Compiler, final_check: FinalCheck
    ) -> None:
        self._scheduled = scheduled
        self._compiler = compiler
        self._guard = Guard(scheduled.shard, compiler)
        self._final_check = final_check
        is_thorough = scheduled.job.emits or scheduled.job.options.expensive_checks
        self._check: Check = "after every pass" if is_thorough else quick_check(scheduled)

    def with_final(self, rows: Rows, strategy: str, orders: Orders) -> tuple[Rows, str | None]:
        """Fills in `final`. Also returns the assembly, if that is fit to run."""
        rows, job, compiler = rows.copy(), self._scheduled.job, self._compiler
        final = self._compile(rows, strategy, compiler, orders, self._check)
        if final is None:
            return rows, None
        for row in rows.ok(strategy):
            figures = replace(self._scheduled.clocks.figures(final, row.name), proof="unproved")
            Versions(row).put("ours", figures, self._scheduled.clocks.listing(final, row.name))
        shipped: Compiled | None = final
        if job.mfma_shadow:
            rows, shipped = fill_shadows(rows, strategy, self._scheduled, compiler, orders, final)
        is_fit = shipped is not None
        # Code that a build makes from a schedule line is checked as final code, and not here.
        if not compiler.takes_schedule_lines or shipped is not final:
            is_fit &= self._passes_guard(rows, strategy, shipped or final)
        elif job.emit_mir and (other := compiler.through_mir()):  # the user may compile that
            resumed = self._compile(rows, strategy, other, orders, self._check)
            if resumed and self._passes_guard(rows, strategy, resumed):
                self._passes_final_check(rows, strategy, resumed)
        if is_fit and shipped and self._check == "after every pass":
            is_fit = self._passes_final_check(rows, strategy, shipped)
        return rows, shipped.assembly if shipped and is_fit else None

    def confirmed(self, rows: Rows, orders: Orders, winners: Collection[str]) -> Rows:
        """Puts the winning orders of `best` through llc's verifier and the check of final code.

        If the verifier fails, they lose `final`.
        """
        rows = rows.copy()
        if self._scheduled.too_large_to_verify and self._check != "after every pass":
            for row in rows.ok("best"):
                Versions(row).withhold("too-large")
        elif final := self._compile(rows, "best", self._compiler, orders, "after every pass"):
            for name, judgement in self._final_check.judge(final, winners).items():
                note_judgement(rows.of[name]["best"], judgement)
        else:
            for row in rows.ok("best"):
                Versions(row).put("ours", None)
        return rows

    def _passes_final_check(self, rows: Rows, strategy: str, ours: Compiled) -> bool:
        """Whether all of an emitted file is fit to run. A fault in a callee concerns every row."""
        judged = self._final_check.judge(ours, ours.functions)
        refused = {name: each.objection for name, each in judged.items() if each.objection}
        for row in rows.ok(strategy):
            if own := judged.get(symbol_of(row.name)):
                note_judgement(row, own)
            if refused and not Versions(row).withheld_for("final-check"):
                Versions(row).withhold("final-check", f"{min(refused)}: {refused[min(refused)]}")
        return not refused

    def _compile(
        self, rows: Rows, strategy: str, compiler: Compiler, orders: Orders, check: Check
    ) -> Compiled | None:
        """The code of our orders. None if llc refuses, and then the rows say why."""
        shard = self._scheduled.shard
        ours = attempt(shard, partial(compiler.finish, orders, check))
        if not isinstance(ours, LlvmError):
            return ours
        control = attempt(shard, partial(compiler.control, check))
        is_llvms_fault = isinstance(control, LlvmError) and "Bad machine code" in control.cause
        if is_llvms_fault and check != "never" and not self._scheduled.job.emits:
            for row in rows.ok(strategy):  # figures need no verifier
                Versions(row).withhold("verifier-fails", ours.cause)
            return self._compile(rows, strategy, compiler, orders, "never")
        for row in rows.ok(strategy):
            if isinstance(control, LlvmError):
                row.notes += (f"{WARNING}{compiler.control_failure}: {ours.cause}",)
            else:
                rows.fail(row, f"our schedule did not compile: {ours.cause}", "check")
        return None

    def _passes_guard(self, rows: Rows, strategy: str, ours: Compiled) -> bool:
        """Whether code made from MIR has lost nothing. A known loss has a warning of its own."""
        known, differences = self._scheduled.known_losses, self._guard.differences(ours)
        unexplained = {
            symbol: [f"unlike in a direct compile, {first}", *others]
            for symbol, (first, *others) in differences.items()
            if symbol not in known and (symbol in ours.functions or not known)
        }
        rows.withhold_lossy(unexplained, strategy)
        return not (known or differences)
