"""Tells, for each row of `best`, what to ship: our schedule, LLVM's, or an easier fix.

A flag or an attribute that gains as much as our schedule is easier to keep in a build.
"""

from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.model.objective import is_gain, launched_waves
from scheduler_core.results import Advice, Row
from scheduler_core.target.attributes import WAVES_PER_EU
from worker.errors import LlvmError
from worker.llvm.compiler import Compiled, Compiler
from worker.llvm.flags import strategy_flags
from worker.protocol import Shard
from worker.stages.schedule import ScheduledShard

# Those of LLVM's options that most often gain a wave. Each costs one more run of llc.
_STRATEGIES: Final = ("iterative-minreg", "iterative-maxocc", "iterative-ilp")
# With equal waves and spills, our schedule must be this much shorter to be worth the trouble.
_FEWER_CYCLES: Final = 0.97


def advise(scheduled: ScheduledShard, compiler_for: Callable[[Shard], Compiler]) -> None:
    rows, shard = scheduled.ok_rows("best"), scheduled.shard
    for row in rows:
        is_better = (_wins(row) or _is_shorter(row)) and not scheduled.left_to_llvm(row)
        row.advice = Advice(use="ours" if is_better else "llvm")
    unexplained = [row for row in rows if _wins(row)]
    if unexplained and shard.kind == "ir":  # in MIR, instruction selection has read the attribute
        unexplained = _try_waves_per_eu(unexplained, shard, compiler_for)
    compiler = compiler_for(shard)
    for flag in strategy_flags(compiler.llc, _STRATEGIES):
        if unexplained:
            compiled = _compile(compiler, flag)
            for row in unexplained:
                if _matches(row, compiled):
                    row.advice = Advice(use="flag", flag=flag)
            unexplained = [row for row in unexplained if not _matches(row, compiled)]


def _try_waves_per_eu(
    rows: list[Row], shard: Shard, compiler_for: Callable[[Shard], Compiler]
) -> list[Row]:
    """Returns the rows whose gain it does not give."""
    # The attribute only takes registers away, so it cannot cure a spill.
    requests = {
        row.name: str(launched_waves(row, row.final))
        for row in rows
        if row.kernel and row.final and row.llvm and not row.llvm.vgpr_spills
    }
    if not requests:
        return rows
    text = with_attributes(shard.text, {name: {WAVES_PER_EU: n} for name, n in requests.items()})
    compiled = _compile(compiler_for(replace(shard, text=text)))
    remaining = []
    for row in rows:
        if row.name in requests and _matches(row, compiled):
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


def _matches(row: Row, compiled: Compiled | None) -> bool:
    if compiled is None or row.final is None or row.name not in compiled.functions:
        return False
    return not is_gain(row, compiled.figures(row.name), row.final)


def _wins(row: Row) -> bool:
    return row.verdict is not None and row.verdict.outcome == "improved"


def _is_shorter(row: Row) -> bool:
    if row.final is None or row.after is None or row.llvm_stages is None:
        return False
    if any(theirs and is_gain(row, row.final, theirs) for theirs in (row.llvm, row.control)):
        return False
    return row.after.weighted_cycles < _FEWER_CYCLES * row.llvm_stages.scheduled.weighted_cycles
