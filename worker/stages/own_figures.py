"""Gives a row the figures of the compiler that made the IR, where its code is at hand."""

from typing import Final

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import WARNING, Allocated, Row
from scheduler_core.target.occupancy import vector_registers
from scheduler_core.target.processors import subtarget
from scheduler_core.versions import Version, Versions
from worker.protocol import OwnSchedule, Shard
from worker.stages.rows import Rows
from worker.stages.stored import note_fate

# An older LLVM counts waves for the largest group alone, and so gives other ones for the same code.
_COUNTS_WAVES_AS_WE_DO: Final = 20


def with_own_figures(rows: Rows, shard: Shard, major: int, *, is_stand_in: bool) -> Rows:
    """`major` is the version of the LLVM that made our compiles.

    `is_stand_in` says that those did not go the way that the build's compiler goes.
    """
    figures = {name: each for unit in shard.units for name, each in unit.own_figures.items()}
    schedules = {name: each for unit in shard.units for name, each in unit.own_schedules.items()}
    rows = rows.copy() if figures or schedules else rows
    for row in rows.ok():
        if row.name in figures:
            _take_figures(row, figures[row.name], major, is_stand_in, is_other=not shard.triton)
        if row.name in schedules:
            _take_schedule(row, schedules[row.name], major)
    return rows


def _take_figures(
    row: Row, own: Allocated, major: int, is_stand_in: bool, *, is_other: bool
) -> None:
    """Replaces our compile's figures with the build's own, and warns if the two differ.

    Where they agree ours stay, since they have a time, unless a better time is at hand.
    """
    versions = Versions(row)
    by_our_llvm = versions.compiler
    if by_our_llvm and _agrees(by_our_llvm, own, major):
        if is_stand_in and (own.time or own.no_time):
            versions.put("compiler", own, by_our_llvm.listing)
        return
    versions.put("compiler", own)
    if by_our_llvm:
        difference = f"our LLVM gives {_describe(row, by_our_llvm.figures)}"
        difference += "" if versions.has_no_order else ", and the advice goes by that"
    elif is_other and row.occupancy and row.occupancy.achieved != launched_waves(row, own):
        difference = f"our schedule is estimated at {row.occupancy.achieved}, with our LLVM"
    else:
        return
    row.notes += (f"{WARNING}its own compiler gave it {_describe(row, own)}; {difference}",)


def _take_schedule(row: Row, own: OwnSchedule, major: int) -> None:
    """Takes into the row what the build's own compiler has made of a stored schedule."""
    note_fate(row, own.fate, own.cause)
    versions = Versions(row)
    if own.fate != "applied":
        versions.put("stored", None)
    elif not (versions.stored and _agrees(versions.stored, own.figures, major)):
        versions.put("stored", own.figures)


def _agrees(version: Version, own: Allocated, major: int) -> bool:
    has_other_waves = major >= _COUNTS_WAVES_AS_WE_DO and version.figures.waves != own.waves
    is_alike = _decisive(version.row, version.figures) == _decisive(version.row, own)
    return is_alike and not has_other_waves


def _decisive(row: Row, figures: Allocated) -> tuple[int | None, ...]:
    spills = figures.vgpr_spills, figures.sgpr_spills, figures.scratch_bytes
    return _vector(row, figures), figures.sgpr, *spills


def _vector(row: Row, figures: Allocated) -> int:
    return vector_registers(subtarget(row.mcpu), figures.vgpr or 0, figures.agpr or 0)


def _describe(row: Row, figures: Allocated) -> str:
    waves = launched_waves(row, figures)
    counts = f"{_vector(row, figures)} vector registers, {figures.sgpr} SGPRs"
    spills = f", {figures.vgpr_spills} spills" if figures.vgpr_spills else ""
    return f"{counts}{spills} and {waves} {'wave' if waves == 1 else 'waves'}"
