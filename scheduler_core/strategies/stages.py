"""The stage driver, and the proposals and rules that strategies share.

A stage proposes a new order for a region, and the driver keeps or drops it: nothing is undone.
"""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.pressure.packed import fits, highest
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import HOIST_FREE, LOW_PRESSURE, SINK_FREE

_QUICK_POLICIES: Final = 3

Propose = Callable[[Plan, Order, i64], Order]
Accept = Callable[[Plan, Order, Order], bool]


@final
class Stage:
    """`propose` gets the packed limit for the record's waves; `accept` the old and new order."""

    def __init__(
        self, name: str, propose: Propose, accept: Accept, *, settles: bool = False
    ) -> None:
        self.name = name
        self.propose = propose
        self.accept = accept
        self.settles = settles  # a region that stays over the limit lowers the record


def run_stage(plan: Plan, stage: Stage, most_waves: int) -> None:
    """Highest pressure first: once one region has lowered the record, the rest have more room."""
    goal, record = plan.goal, plan.record
    peak = plan.peak()
    if stage.settles:
        record.limit(goal.waves(plan.fixed_peak), f"{stage.name}: pressure between regions")
    ranks = [(-int(goal.rank(order.peak)), index) for index, order in enumerate(plan.orders)]
    for _, index in sorted(ranks):
        old = plan.orders[index]
        new = stage.propose(plan, old, goal.aim(min(record.get(), most_waves), peak))
        if new is not old and stage.accept(plan, old, new):
            plan.orders[index] = new
        if stage.settles:
            block = plan.analysis.function.blocks[old.graph.region.block].number
            record.limit(
                goal.waves(plan.orders[index].peak), f"{stage.name}: pressure in bb.{block}"
            )
    if stage.settles:
        record.limit(goal.waves(plan.peak()), f"{stage.name}: VGPRs and AGPRs peak apart")


def least_pressure(plan: Plan, order: Order, limit: i64) -> Order:
    """The best of a few greedy orders; it stops at the first that fits `limit`."""
    best = tightened(plan, order, limit)
    raw = order
    for policy in LOW_PRESSURE[:_QUICK_POLICIES]:
        if fits(best.peak, limit) or fits(raw.peak, limit):
            break
        raw = _lower(plan, raw, plan.reschedule(order, policy, limit))
    return best if raw is order else _lower(plan, best, tightened(plan, raw, limit))


def least_pressure_thoroughly(plan: Plan, order: Order, limit: i64) -> Order:
    best = tightened(plan, order, limit)
    for policy in LOW_PRESSURE:
        if not fits(best.peak, limit):
            best = _lower(plan, best, tightened(plan, plan.reschedule(order, policy, limit), limit))
    return best


def _lower(plan: Plan, old: Order, new: Order) -> Order:
    return new if lowers_pressure(plan, old, new) else old


def tightened(plan: Plan, order: Order, limit: i64) -> Order:
    for policy in (HOIST_FREE, SINK_FREE):
        if not fits(order.peak, limit):
            order = plan.reschedule(order, policy, limit)
    return order


def lowers_pressure(plan: Plan, old: Order, new: Order) -> bool:
    return plan.goal.rank(new.peak) < plan.goal.rank(old.peak)


def keeps_waves(plan: Plan, old: Order, new: Order) -> bool:
    """The revert rule: no order may cost a wave below the record, or spill more."""
    goal = plan.goal
    if goal.excess(new.peak) > goal.excess(old.peak):
        return False
    peak = highest(plan.fixed_peak, new.peak)
    return goal.waves(peak) >= min(
        plan.record.get(), goal.waves(highest(plan.fixed_peak, old.peak))
    )


LEAST_PRESSURE: Final = Stage(
    "min-reg trial", least_pressure_thoroughly, lowers_pressure, settles=True
)
