"""Finds what becomes of the schedules that a build applies, and the figures that they give."""

from typing import Final

from msgspec.structs import replace

from scheduler_core.final_code.check import Judgement
from scheduler_core.results import WARNING, Fate, Row
from scheduler_core.versions import Versions, note_on
from worker.compilers.interface import Compiled, Compiler
from worker.errors import LlvmError
from worker.plugin.remarks import outcomes_in
from worker.stages.attempts import attempt
from worker.stages.final_check import FinalCheck
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard

_APPLIED: Final = "the stored schedule applies, so its figures are the ones that ship"
_STALE: Final = f"{WARNING}the stored schedule is stale, so LLVM's ships"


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
    figures = replace(scheduled.clocks.figures(compiled, row.name), proof=judgement.proof())
    Versions(row).put("stored", figures, scheduled.clocks.listing(compiled, row.name))
    if judgement.objection:
        Versions(row).withhold("stored-wrong", judgement.objection)


def note_fate(row: Row, fate: Fate, cause: str) -> None:
    """Records what became of the stored schedule, in place of what another compiler made of it."""
    if row.schedule == fate:
        return
    versions = Versions(row)
    outdated = versions.withheld_for("stored-refused", "stored-wrong")
    outdated_notes = (_APPLIED, _STALE, outdated and note_on(outdated))
    row.withheld = tuple(each for each in row.withheld if each != outdated)
    row.notes = tuple(each for each in row.notes if each not in outdated_notes)
    row.schedule = fate
    if fate == "refused":
        versions.withhold("stored-refused", cause)
    else:
        row.notes += (_APPLIED if fate == "applied" else _STALE,)
