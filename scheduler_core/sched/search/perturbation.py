"""Looks among orders of about equal pressure for one that the allocator will pack more tightly.

Small changes of order move the gaps between tuples in ways that no rule predicts, so this
tries many and lets the forecast judge.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import highest, pack, saturating_sub, vgprs
from scheduler_core.sched.policy import (
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    FILL_STALLS,
    FILL_STALLS_UP,
    HOIST_FREE,
    LOW_PRESSURE,
    MEET_DEADLINES,
    SINK_FREE,
)
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.support.kinds import Pressure
from scheduler_core.support.rng import Rng

_POLICIES: Final = (
    SINK_FREE,
    HOIST_FREE,
    *LOW_PRESSURE[:4],
    MEET_DEADLINES,
    FILL_STALLS,
    FILL_STALLS_UP,
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
)


def perturb(
    schedule: FunctionSchedule, ceiling: Pressure, tries: i64, rng: Rng
) -> FunctionSchedule:
    """Stops once the forecast's VGPRs fit those of `ceiling`."""
    for _ in range(tries):
        if vgprs(schedule.allocation()) <= vgprs(ceiling):
            break
        index = _pick_region(schedule, rng)
        order = schedule.regions[index]
        limit = saturating_sub(ceiling, pack(0, rng.below(vgprs(ceiling) // 3 + 1), 0))
        for _ in range(1 + rng.below(2)):
            order = schedule.reschedule(order, _POLICIES[rng.below(len(_POLICIES))], limit)
        if saturating_sub(order.peak, highest(ceiling, schedule.regions[index].peak)):
            continue
        trial = schedule.with_region(index, order)
        if vgprs(trial.allocation()) <= vgprs(schedule.allocation()):
            schedule = trial
    return schedule


def _pick_region(schedule: FunctionSchedule, rng: Rng) -> int:
    """Draws a region to disturb. Large ones with high pressure are the likeliest."""
    odds = [min(order.graph.size, 200) * (1 + vgprs(order.peak)) ** 2 for order in schedule.regions]
    mark = sum(odds) * int(rng.below(1024)) // 1024
    for index, share in enumerate(odds):
        mark -= share
        if mark < 0:
            return index
    return 0
