"""Gives a row the figures of the compiler that made the IR, where its code is at hand."""

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import WARNING, Allocated, Row
from scheduler_core.target.occupancy import vector_registers
from scheduler_core.target.processors import subtarget
from worker.protocol import OwnSchedule, Shard
from worker.stages.rows import Rows
from worker.stages.stored import note_fate


def with_own_figures(rows: Rows, shard: Shard) -> Rows:
    figures = {name: each for unit in shard.units for name, each in unit.own_figures.items()}
    schedules = {name: each for unit in shard.units for name, each in unit.own_schedules.items()}
    rows = rows.copy() if figures or schedules else rows
    for row in rows.ok():
        if row.name in figures:
            _take_figures(row, figures[row.name], is_other=not shard.triton)
        if row.name in schedules:
            _take_schedule(row, schedules[row.name])
    return rows


def _take_figures(row: Row, own: Allocated, *, is_other: bool) -> None:
    """Where our LLVM agrees, its figures stay, unless it only stands in for that compiler."""
    ours, waves = row.llvm, launched_waves(row, own)
    if _agrees(row, ours, own) and (row.route != "mir" or own.time is None):
        return
    row.llvm = own
    if _agrees(row, ours, own):
        return
    row.set_listing("llvm", None)
    if ours is not None:
        difference = f"our LLVM gives {_describe(row, ours)}, and the advice goes by that"
    elif is_other and row.occupancy and row.occupancy.achieved != waves:
        difference = f"our schedule is estimated at {row.occupancy.achieved}, with our LLVM"
    else:
        return
    row.notes += (f"{WARNING}its own compiler gave it {_describe(row, own)}; {difference}",)


def _take_schedule(row: Row, own: OwnSchedule) -> None:
    """Takes into the row what the build's own compiler has made of a stored schedule."""
    note_fate(row, own.fate, own.cause)
    if own.fate != "applied":
        row.shipped = None
    elif not _agrees(row, row.shipped, own.figures):
        row.shipped = own.figures
        row.set_listing("shipped", None)


def _agrees(row: Row, ours: Allocated | None, own: Allocated) -> bool:
    return ours is not None and _decisive(row, ours) == _decisive(row, own)


def _decisive(row: Row, figures: Allocated) -> tuple[int | None, ...]:
    spills = figures.vgpr_spills, figures.sgpr_spills, figures.scratch_bytes
    return figures.waves, _vector(row, figures), figures.sgpr, *spills


def _vector(row: Row, figures: Allocated) -> int:
    return vector_registers(subtarget(row.mcpu), figures.vgpr or 0, figures.agpr or 0)


def _describe(row: Row, figures: Allocated) -> str:
    waves = launched_waves(row, figures)
    counts = f"{_vector(row, figures)} vector registers, {figures.sgpr} SGPRs"
    spills = f", {figures.vgpr_spills} spills" if figures.vgpr_spills else ""
    return f"{counts}{spills} and {waves} {'wave' if waves == 1 else 'waves'}"
