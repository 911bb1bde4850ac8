"""Tells, for each row of `best`, what to ship: our schedule, LLVM's, or an easier fix.

A flag or an attribute that gains as much as our schedule is easier to keep in a build.
"""

from typing import Final

from msgspec.structs import replace

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.model.objective import is_gain, launched_waves, speed_of
from scheduler_core.results import Advice, Row
from scheduler_core.target.attributes import WAVES_PER_EU
from worker.errors import LlvmError
from worker.llvm.compiler import Compiled, Compiler
from worker.llvm.flags import strategy_flags
from worker.stages.schedule import ScheduledShard

# Those of LLVM's options that most often gain a wave. Each costs one more run of llc.
_STRATEGIES: Final = ("iterative-minreg", "iterative-maxocc", "iterative-ilp")


def advise(scheduled: ScheduledShard, compiler: Compiler) -> None:
    rows = scheduled.ok_rows("best")
    for row in rows:
        if row.verdict:
            row.verdict = replace(row.verdict, speed=speed_of(row, row.final, row.llvm))
        row.advice = Advice(use="ours" if ships(row, scheduled) else "llvm")
    unexplained = [row for row in rows if row.advice != Advice(use="llvm") and _gains_waves(row)]
    # In MIR, instruction selection has already read the attribute.
    if unexplained and scheduled.shard.kind == "ir":
        unexplained = _try_waves_per_eu(unexplained, scheduled, compiler)
    for flag in strategy_flags(compiler.llc, _STRATEGIES):
        if unexplained:
            compiled = _compile(compiler, flag)
            for row in unexplained:
                if _matches(row, scheduled, compiled):
                    row.advice = Advice(use="flag", flag=flag)
            unexplained = [row for row in unexplained if row.advice == Advice(use="ours")]


def ships(row: Row, scheduled: ScheduledShard) -> bool:
    """Whoever asks for waves gets them if they cost no time."""
    if row.verdict is None or scheduled.left_to_llvm(row):
        return False
    found, objective = speed_of(row, row.final, row.llvm), scheduled.job.options.objective
    if found == "faster":
        return True
    return _gains_waves(row) and (found is None or (found == "same" and objective != "time"))


def _try_waves_per_eu(rows: list[Row], scheduled: ScheduledShard, compiler: Compiler) -> list[Row]:
    """Returns the rows whose gain it does not give."""
    # The attribute only takes registers away, so it cannot cure a spill.
    requests = {
        row.name: str(launched_waves(row, row.final))
        for row in rows
        if row.kernel and row.final and row.llvm and not row.llvm.vgpr_spills
    }
    if not requests:
        return rows
    given = scheduled.shard.text
    text = with_attributes(given, {name: {WAVES_PER_EU: n} for name, n in requests.items()})
    compiled = _compile(compiler.for_text(text))
    remaining = []
    for row in rows:
        if row.name in requests and _matches(row, scheduled, compiled):
            row.advice = Advice(use="flag", attribute=f'"{WAVES_PER_EU}"="{requests[row.name]}"')
        else:
            remaining.append(row)
    return remaining


def _compile(compiler: Compiler, *flags: str) -> Compiled | None:
    try:
        return compiler.direct(flags)
    except LlvmError as error:
        if error.failure != "llvm":
            raise
        return None  # LLVM's experimental schedulers crash on some input


def _matches(row: Row, scheduled: ScheduledShard, compiled: Compiled | None) -> bool:
    """Whether that compile is as good as our schedule, and as fit to recommend."""
    if compiled is None or row.final is None or row.name not in compiled.functions:
        return False
    figures = scheduled.clocks.figures(compiled, row.name)
    if row.final.time is None:
        return not is_gain(row, figures, row.final)
    is_level = speed_of(row, figures, row.final) in ("same", "faster")
    if speed_of(row, row.final, row.llvm) == "faster":
        return is_level and speed_of(row, figures, row.llvm) == "faster"
    return speed_of(row, figures, row.llvm) == "same" and not is_gain(row, figures, row.final)


def _gains_waves(row: Row) -> bool:
    """Or spills less."""
    return row.verdict is not None and row.verdict.outcome == "improved"
