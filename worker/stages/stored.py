"""Finds what becomes of the schedules that a build applies, and the figures that they give."""

from msgspec.structs import replace

from scheduler_core.final_code.check import Judgement
from scheduler_core.results import REFUSED_SCHEDULE, WARNING, WRONG_SCHEDULE, Fate, Row
from worker.compilers.interface import Compiled, Compiler
from worker.errors import LlvmError
from worker.plugin.remarks import outcomes_in
from worker.stages.attempts import attempt
from worker.stages.final_check import FinalCheck
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard


def with_stored(
    rows: Rows, scheduled: ScheduledShard, compiler: Compiler, check: FinalCheck
) -> Rows:
    """Fills in `schedule` and, where it applies, `shipped`."""
    if scheduled.job.candidates:  # `tune` is about to decide what ships
        return rows
    lines = [line for unit in scheduled.shard.units for line in unit.stored]
    compiled = attempt(scheduled.shard, lambda: compiler.with_stored(lines)) if lines else None
    if compiled is None:
        return rows
    rows = rows.copy()
    outcomes = {} if isinstance(compiled, LlvmError) else outcomes_in(compiled.remarks)
    for row in rows.ok():
        if isinstance(compiled, LlvmError):
            note_fate(row, "refused", f"llc fails with it: {compiled.cause}")
        elif outcome := outcomes.get(row.name):
            if outcome.fate == "applied":
                _note_applied(row, scheduled, compiled, check.judge(compiled, [row.name])[row.name])
            else:
                note_fate(row, *outcome)
    return rows


def _note_applied(
    row: Row, scheduled: ScheduledShard, compiled: Compiled, judgement: Judgement
) -> None:
    """The hook makes this check for itself. The plug-in never sees final code, and so cannot."""
    if judgement.objection and row.route == "triton":
        note_fate(row, "refused", judgement.objection)
        return
    note_fate(row, "applied", "")
    row.shipped = replace(scheduled.clocks.figures(compiled, row.name), proof=judgement.proof())
    row.set_listing("shipped", scheduled.clocks.listing(compiled, row.name))
    if judgement.objection:
        row.notes += (WRONG_SCHEDULE + judgement.objection,)


def note_fate(row: Row, fate: Fate, cause: str) -> None:
    if row.schedule == fate:
        return
    said = ("the stored schedule", f"{WARNING}the stored schedule")
    note = {
        "applied": f"{said[0]} applies, so its figures are the ones that ship",
        "refused": REFUSED_SCHEDULE + cause,
    }.get(fate, f"{said[1]} is stale, so LLVM's ships")
    row.schedule = fate
    row.notes = (*(each for each in row.notes if not each.startswith(said)), note)
