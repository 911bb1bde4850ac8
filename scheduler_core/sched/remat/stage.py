"""Rematerialisation as a step of a strategy, which answers to LLVM's PreRARematStage."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import vgprs
from scheduler_core.model.latencies import NEAR
from scheduler_core.sched.remat.peaks import rematerialise_peaks
from scheduler_core.sched.schedule import FunctionSchedule, input_schedule

# Moving defs alone seldom saves more than this many registers, so a wider gap is not tried.
_REACH: Final = 8


def sink_cheap_defs(schedule: FunctionSchedule) -> FunctionSchedule:
    """Moves defs down to their uses: all or nothing for a wave, and anything for fewer spills."""
    reg_limits, peak, waves = schedule.reg_limits, schedule.peak(), schedule.record.get()
    spills = reg_limits.excess(peak)
    if len(schedule.regions) < 2 or (spills == 0 and waves >= schedule.record.initial):
        return schedule
    ceiling = vgprs(reg_limits.ceiling(waves + (0 if spills else 1), peak))
    if vgprs(peak) - ceiling > _REACH:
        return schedule
    gap = vgprs(schedule.allocation()) - ceiling
    if not 0 < gap <= _REACH:
        return schedule
    moved = rematerialised(schedule, vgprs(peak) - gap, cost_percent=5, moves_only=True)
    if reg_limits.excess(moved.peak()) < spills:
        return moved
    if moved is schedule or reg_limits.waves(moved.allocation()) <= waves:
        return schedule
    moved.record.increase(waves + 1, "rematerialisation")
    return moved


def rematerialised(
    schedule: FunctionSchedule, most_vgprs: i64, *, cost_percent: int, moves_only: bool
) -> FunctionSchedule:
    """A schedule of the rewritten function, in the same order; `schedule` itself if nothing helps.

    The copies may add `cost_percent` to the function's weighted cycles.
    """
    order = schedule.instructions()
    scheduled = schedule.analysis.in_order(order)
    most_cost = schedule.model.cycles(order, NEAR)[1] * cost_percent // 100
    analysis, count = rematerialise_peaks(scheduled, most_vgprs, most_cost, moves_only)
    if count == 0:
        return schedule
    result = input_schedule(
        schedule.model.version(analysis), schedule.record.copy(), schedule.routing
    )
    result.given = schedule.given or schedule
    result.rematerialised = schedule.rematerialised + count
    return result
