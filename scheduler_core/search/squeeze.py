"""Pushes a function's pressure towards a limit: by reordering first, then by rematerialising."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.pressure.packed import above, agprs, fits, highest, sgprs, vgprs
from scheduler_core.search.dice import Dice
from scheduler_core.search.exact import FOUND, LARGEST_REGION, ExactSearch
from scheduler_core.search.local import LocalSearch
from scheduler_core.search.weights import Weights
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import Policy
from scheduler_core.strategies.rematerialise import rematerialised
from scheduler_core.strategies.stages import least_pressure_thoroughly, tightened

# Work for each unit of effort: positions evaluated, for each node of a region.
_WORK_PER_SEARCH: Final = 60
_WORK_PER_FUNCTION: Final = 900
# The cycles that rematerialisation may add.
_REMAT_PERCENT: Final = 15
_REMAT_PERCENT_AGAINST_SPILLS: Final = 40


@final
class Squeezer:
    """Holds one function's budget of work, so that results do not depend on the clock."""

    def __init__(self, plan: Plan, effort: i64) -> None:
        self._dice = Dice(1)
        self._effort = effort
        self._work_left = effort * _WORK_PER_FUNCTION * (plan.analysis.function.size() + 100)

    def is_spent(self) -> bool:
        return self._work_left <= 0

    def squeeze(self, plan: Plan, limit: i64) -> Plan:
        """A plan as near `limit` as was found, and never worse than `plan`."""
        plan = self.reorder(plan, limit)
        if vgprs(plan.peak()) <= vgprs(limit):
            return plan
        spills = plan.goal.excess(plan.peak()) > 0
        percent = _REMAT_PERCENT_AGAINST_SPILLS if spills else _REMAT_PERCENT
        lighter = rematerialised(plan, vgprs(limit), cost_percent=percent, moves_only=False)
        if lighter is plan:
            return plan
        lighter = self.reorder(lighter, limit)
        is_lower = plan.goal.rank(lighter.peak()) < plan.goal.rank(plan.peak())
        return lighter if is_lower or (spills and fits(lighter.peak(), plan.peak())) else plan

    def reorder(self, plan: Plan, limit: i64) -> Plan:
        result = plan.copy()
        ranks = [(-int(plan.goal.rank(order.peak)), at) for at, order in enumerate(plan.orders)]
        for _, index in sorted(ranks):
            result.orders[index] = self._reorder_region(plan, plan.orders[index], limit)
        return result

    def restart(self, plan: Plan, limit: i64, policy: Policy) -> Plan:
        """The regions over `limit`, searched again from another greedy order, better or worse."""
        result = plan.copy()
        for index, order in enumerate(plan.orders):
            if not fits(order.peak, limit):
                start = tightened(plan, plan.reschedule(order, policy, limit), limit)
                result.orders[index] = self._search_locally(start, limit)
        return result

    def _reorder_region(self, plan: Plan, order: Order, limit: i64) -> Order:
        values = order.graph.values
        limit = highest(limit, highest(values.top, values.bottom))
        if fits(order.peak, limit) or self.is_spent():
            return order
        best = _better(limit, order, self._search_exactly(order, limit))
        if not fits(best.peak, limit):
            best = _better(limit, best, least_pressure_thoroughly(plan, best, limit))
        if not fits(best.peak, limit):
            best = _better(limit, best, self._search_locally(best, limit))
        return best

    def _search_exactly(self, order: Order, limit: i64) -> Order:
        graph = order.graph
        if graph.size > LARGEST_REGION:
            return order
        search = ExactSearch(graph, Weights(graph, True, False), order.nodes, vgprs(limit))
        found = search.run(self._effort * _WORK_PER_SEARCH * graph.size) == FOUND
        return Order(graph, search.order) if found else order

    def _search_locally(self, order: Order, limit: i64) -> Order:
        search = LocalSearch(order.graph, order.nodes, limit, self._dice)
        search.run(self._effort * _WORK_PER_SEARCH * (order.graph.size + 100))
        self._work_left -= search.work
        return Order(order.graph, search.order)


def _better(limit: i64, old: Order, new: Order) -> Order:
    return new if _overshoot(new, limit) < _overshoot(old, limit) else old


def _overshoot(order: Order, limit: i64) -> tuple[int, int]:
    """At the peak, then over all positions: where spills are certain, each hump costs its own."""
    area: i64 = 0
    for pressure in order.graph.values.profile(order.nodes):
        area += _registers(above(pressure, limit))
    return _registers(above(order.peak, limit)), area


def _registers(pressure: i64) -> i64:
    return vgprs(pressure) + agprs(pressure) + sgprs(pressure)
