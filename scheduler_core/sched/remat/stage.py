"""Rematerialisation as a step of a strategy, which answers to LLVM's PreRARematStage."""

from mypy_extensions import i64

from scheduler_core.sched.remat.peaks import rematerialise_peaks
from scheduler_core.sched.schedule import FunctionSchedule, input_schedule


def rematerialised(
    schedule: FunctionSchedule, most_vgprs: i64, *, cost_percent: int, moves_only: bool
) -> FunctionSchedule:
    """A schedule of the rewritten function, in the same order; `schedule` itself if nothing helps.

    The copies may add `cost_percent` to the function's weighted cycles.
    """
    scheduled = schedule.verified().reanalysed()
    most_cost = schedule.weighted_cycles() * cost_percent // 100
    analysis, count = rematerialise_peaks(scheduled, most_vgprs, most_cost, moves_only)
    if count == 0:
        return schedule
    result = input_schedule(analysis, schedule.record.copy(), schedule.routing)
    result.rematerialised = schedule.rematerialised + count
    return result
