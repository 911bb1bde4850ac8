"""Finds what becomes of the schedules that a build applies, and the figures that they give."""

from scheduler_core.results import WARNING, Fate, Row
from worker.errors import LlvmError
from worker.plugin.compilers import PluginCompiler
from worker.plugin.remarks import outcomes_in
from worker.stages.attempts import attempt
from worker.stages.schedule import ScheduledShard


def record_stored(scheduled: ScheduledShard, compiler: PluginCompiler) -> None:
    """Fills in `schedule` and, where it applies, `shipped`."""
    schedules = [line for unit in scheduled.shard.units for line in unit.stored]
    if not schedules:
        return
    compiled = attempt(scheduled.shard, lambda: compiler.with_schedules(schedules))
    outcomes = {} if isinstance(compiled, LlvmError) else outcomes_in(compiled.remarks)
    for row in scheduled.all_ok_rows():
        if isinstance(compiled, LlvmError):
            note_fate(row, "refused", f"llc fails with it: {compiled.cause}")
        elif outcome := outcomes.get(row.name):
            note_fate(row, *outcome)
            if outcome.fate == "applied":
                row.shipped = scheduled.clocks.figures(compiled, row.name)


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
