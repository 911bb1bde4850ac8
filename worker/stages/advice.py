"""Tells, for each row of `best`, what to ship: our schedule, LLVM's, or an easier fix.

A flag or an attribute that gains as much as our schedule is easier to keep in a build.
"""

from functools import partial
from time import monotonic
from typing import Final

from msgspec.structs import replace

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.model.objective import is_gain, launched_waves, speed_of
from scheduler_core.results import Advice, Row
from scheduler_core.target.attributes import WAVES_PER_EU
from worker.compilers.interface import Compiled, Compiler
from worker.errors import LlvmError
from worker.stages.attempts import attempt
from worker.stages.final_check import FinalCheck
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard
from worker.stages.verify import is_unfit_to_ship

# Those of LLVM's options that most often gain a wave. Each costs one more run of llc.
_STRATEGIES: Final = ("iterative-minreg", "iterative-maxocc", "iterative-ilp")
_SHARE_OF_TIME_LEFT: Final = 0.25  # for each of those runs, so that a hang costs no row


def advised(
    old: Rows, scheduled: ScheduledShard, compiler: Compiler, check: FinalCheck, deadline: float
) -> Rows:
    """Fills in `advice`. `deadline` is when the shard's time runs out, by the monotonic clock."""
    new = old.copy()
    rows = new.ok("best")
    for row in rows:
        if row.verdict:
            row.verdict = replace(row.verdict, speed=speed_of(row, row.final, row.llvm))
        row.advice = Advice(use="ours" if ships(row, scheduled) else "llvm")
    trials = _Trials(scheduled, check, deadline, [row for row in rows if _improves_registers(row)])
    # In MIR, instruction selection has already read the attribute.
    if scheduled.shard.kind == "ir":
        trials.try_waves_per_eu(compiler)
    for flag in compiler.strategy_flags(_STRATEGIES):
        trials.try_flag(compiler, flag)
    return new


def may_ship(row: Row, scheduled: ScheduledShard) -> bool:
    """Whether any order of ours is fit to ship for it, however fast."""
    is_lossy = row.route == "triton" and bool(scheduled.known_losses)
    return not (is_lossy or scheduled.left_to_llvm(row) or is_unfit_to_ship(row))


def ships(row: Row, scheduled: ScheduledShard) -> bool:
    """Whether our order is fit to ship and wins. Whoever asks for waves gets free ones."""
    if row.verdict is None or not may_ship(row, scheduled):
        return False
    found, objective = speed_of(row, row.final, row.llvm), scheduled.job.options.objective
    if found == "faster":
        return True
    return _improves_registers(row) and (found is None or (found == "same" and objective != "time"))


class _Trials:
    """Looks for an easier fix for each of the rows whose advice is still our schedule."""

    def __init__(
        self, scheduled: ScheduledShard, check: FinalCheck, deadline: float, rows: list[Row]
    ) -> None:
        self._check = check
        self._scheduled = scheduled
        self._deadline = deadline
        self._rows = rows

    def try_waves_per_eu(self, compiler: Compiler) -> None:
        # The attribute only takes registers away, so it cannot cure a spill.
        rows = [row for row in self._open() if row.kernel and row.llvm and not row.llvm.vgpr_spills]
        waves = {row.name: launched_waves(row, row.final) for row in rows if row.final}
        requests = {name: compiler.waves_request(each) for name, each in waves.items() if each}
        if not requests:
            return
        attributes: dict[str, dict[str, str | None]] = {
            name: {WAVES_PER_EU: value} for name, (value, _) in requests.items()
        }
        edited = compiler.for_text(with_attributes(self._scheduled.shard.text, attributes))
        for row in self._matched(rows, edited, (), WAVES_PER_EU):
            row.advice = Advice(use="flag", attribute=requests[row.name][1])

    def try_flag(self, compiler: Compiler, flag: str) -> None:
        if rows := self._open():
            for row in self._matched(rows, compiler, (flag,), flag):
                row.advice = Advice(use="flag", flag=flag)

    def _open(self) -> list[Row]:
        return [row for row in self._rows if row.advice == Advice(use="ours")]

    def _matched(
        self, rows: list[Row], compiler: Compiler, flags: tuple[str, ...], what: str
    ) -> list[Row]:
        """The rows whose gain this compile gives too. LLVM's other strategies crash on some."""
        shard = self._scheduled.shard
        seconds = max(round(_SHARE_OF_TIME_LEFT * (self._deadline - monotonic()), 1), 0.1)
        compiled = attempt(shard, partial(compiler.direct, flags, seconds), is_optional=True)
        if isinstance(compiled, LlvmError):
            for row in rows:
                row.notes += (f"no advice on {what}, since LLVM fails with it: {compiled.cause}",)
            return []
        matching = [row for row in rows if _matches(row, self._scheduled, compiled)]
        return [row for row in matching if self._check.may_advise(compiled, row.name)]


def _matches(row: Row, scheduled: ScheduledShard, compiled: Compiled) -> bool:
    """Whether that compile is as good as our schedule, and as fit to recommend."""
    if row.final is None or row.name not in compiled.functions:
        return False
    figures = scheduled.clocks.figures(compiled, row.name)
    if row.final.time is None:
        return not is_gain(row, figures, row.final)
    is_level = speed_of(row, figures, row.final) in ("same", "faster")
    if speed_of(row, row.final, row.llvm) == "faster":
        return is_level and speed_of(row, figures, row.llvm) == "faster"
    return speed_of(row, figures, row.llvm) == "same" and not is_gain(row, figures, row.final)


def _improves_registers(row: Row) -> bool:
    return row.verdict is not None and row.verdict.outcome == "improved"
