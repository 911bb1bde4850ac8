"""Climbs the occupancy steps: a plan for each count of waves that the search can reach."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.pressure.packed import above, agprs, pack, sgprs, vgprs
from scheduler_core.search.dice import Dice
from scheduler_core.search.shake import shaken
from scheduler_core.search.squeeze import Squeezer
from scheduler_core.strategies.max_occupancy import lower_pressure
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import LOW_PRESSURE

_ROUNDS: Final = 4
_SCALAR_MARGIN: Final = 2
# A forecast this close to a step is worth asking the real allocator about.
_NEAR_MISS: Final = 2


@final
class Ladder:
    def __init__(self, plan: Plan, effort: i64) -> None:
        self._squeezer = Squeezer(plan, effort)
        self._shakes = 2 * effort
        self._dice = Dice(2)
        start = plan.record.copy()
        plan = lower_pressure(plan.copy())
        plan.record = start  # the greedy stages gave up on waves that the search may yet reach
        if plan.goal.excess(plan.allocation()):
            plan = self.reach(plan, plan.goal.waves(plan.allocation()), 0)
        self.top = plan.goal.waves(plan.allocation())
        self.rungs = {self.top: plan}  # by waves; each is forecast to allow them
        self.near_miss: Plan | None = None  # for one wave more than `top`
        if plan.goal.excess(plan.allocation()) == 0:
            self._climb()

    def reach(self, plan: Plan, waves: int, margin: i64) -> Plan:
        """The plan whose forecast came nearest to staying `margin` below the step for `waves`."""
        best = plan
        for _ in range(_ROUNDS):
            missing = shortfall(plan, waves, margin)
            if missing == 0 or self._squeezer.is_spent():
                break
            peak, ceiling = plan.peak(), plan.goal.ceiling(waves, plan.peak())
            vector = min(vgprs(peak) - missing, vgprs(ceiling) - margin)
            limit = pack(max(sgprs(ceiling) - _SCALAR_MARGIN, 0), max(vector, 0), agprs(ceiling))
            squeezed = self._squeezer.squeeze(plan, limit)
            if squeezed.peak() == peak:
                break
            plan = squeezed
            if shortfall(plan, waves, margin) < shortfall(best, waves, margin):
                best = plan
        for each in (best, plan) if plan is not best else (best,):
            ceiling = above(each.goal.ceiling(waves, each.peak()), pack(0, margin, 0))
            if (
                shortfall(best, waves, margin)
                and each.orders
                and vgprs(each.peak()) <= vgprs(ceiling)
            ):
                tighter = shaken(each, ceiling, self._shakes, self._dice)
                if shortfall(tighter, waves, margin) < shortfall(best, waves, margin):
                    best = tighter
        return best

    def alternatives(self, plan: Plan) -> list[Plan]:
        """For a plan that must spill: others with other humps, those with least excess first."""
        limit = plan.goal.aim(self.top, plan.peak())
        plans = [self._squeezer.restart(plan, limit, policy) for policy in LOW_PRESSURE[:4]]
        return sorted(plans, key=lambda other: plan.goal.excess(other.peak()))

    def _climb(self) -> None:
        plan = self.rungs[self.top]
        while self.top < plan.record.get():
            plan = self.reach(plan, self.top + 1, 0)
            waves = plan.goal.waves(plan.allocation())
            if waves <= self.top:
                if shortfall(plan, self.top + 1, 0) <= _NEAR_MISS:
                    self.near_miss = plan
                return
            self.top = waves
            self.rungs[waves] = plan


def shortfall(plan: Plan, waves: int, margin: i64) -> i64:
    """The registers that the forecast has too many."""
    allocation = plan.allocation()
    over = above(allocation + pack(0, margin, 0), plan.goal.ceiling(waves, allocation))
    return vgprs(over) + agprs(over) + sgprs(over)
