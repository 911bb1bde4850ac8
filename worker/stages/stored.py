"""Finds what becomes of the schedules that a build applies, and the figures that they give."""

from scheduler_core.results import WARNING, Fate, Row
from worker.compilers.interface import Compiler
from worker.errors import LlvmError
from worker.plugin.remarks import outcomes_in
from worker.stages.attempts import attempt
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard


def with_stored(rows: Rows, scheduled: ScheduledShard, compiler: Compiler) -> Rows:
    """Fills in `schedule` and, where it applies, `shipped`."""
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
            note_fate(row, *outcome)
            if outcome.fate == "applied":
                row.shipped = scheduled.clocks.figures(compiled, row.name)
                row.set_listing("shipped", scheduled.clocks.listing(compiled, row.name))
    return rows


def note_fate(row: Row, fate: Fate, cause: str) -> None:
    if row.schedule == fate:
        return
    said = ("the stored schedule", f"{WARNING}the stored schedule")
    note = {
        "applied": f"{said[0]} applies, so its figures are the ones that ship",
        "refused": f"{said[1]} is refused, so LLVM's ships: {cause}",
    }.get(fate, f"{said[1]} is stale, so LLVM's ships")
    row.schedule = fate
    row.notes = (*(each for each in row.notes if not each.startswith(said)), note)
