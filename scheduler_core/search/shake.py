"""Looks among orders of about equal pressure for one that the allocator will pack more tightly.

Small changes of order move the gaps between tuples in ways that no rule predicts, so this
tries many and lets the forecast judge.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.pressure.packed import above, highest, pack, vgprs
from scheduler_core.search.dice import Dice
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import (
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    FILL_STALLS,
    FILL_STALLS_UP,
    HOIST_FREE,
    LOW_PRESSURE,
    MEET_DEADLINES,
    SINK_FREE,
)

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


def shaken(plan: Plan, ceiling: i64, tries: i64, dice: Dice) -> Plan:
    """Stops once the forecast's VGPRs fit those of `ceiling`."""
    for _ in range(tries):
        if vgprs(plan.allocation()) <= vgprs(ceiling):
            break
        index = _pick_region(plan, dice)
        order = plan.orders[index]
        limit = above(ceiling, pack(0, dice.below(vgprs(ceiling) // 3 + 1), 0))
        for _ in range(1 + dice.below(2)):
            order = plan.reschedule(order, _POLICIES[dice.below(len(_POLICIES))], limit)
        if above(order.peak, highest(ceiling, plan.orders[index].peak)):
            continue
        trial = plan.copy()
        trial.orders[index] = order
        if vgprs(trial.allocation()) <= vgprs(plan.allocation()):
            plan = trial
    return plan


def _pick_region(plan: Plan, dice: Dice) -> int:
    """Large regions with high pressure are the likeliest."""
    odds = [min(order.graph.size, 200) * (1 + vgprs(order.peak)) ** 2 for order in plan.orders]
    mark = sum(odds) * int(dice.below(1024)) // 1024
    for index, share in enumerate(odds):
        mark -= share
        if mark < 0:
            return index
    return 0
