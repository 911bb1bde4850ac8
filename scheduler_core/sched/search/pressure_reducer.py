"""Pushes a function's pressure towards a limit: by reordering first, then by rematerialising."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import (
    fits,
    highest,
    registers_over,
    vgprs,
)
from scheduler_core.sched.policy import Policy
from scheduler_core.sched.pressure_stages import least_pressure_thoroughly, tightened
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.remat.stage import rematerialised
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.exact import FOUND, LARGEST_REGION, ExactSearch
from scheduler_core.sched.search.local import LocalSearch
from scheduler_core.sched.search.weights import Weights
from scheduler_core.support.kinds import Pressure
from scheduler_core.support.rng import Rng

# Work for each unit of effort: positions evaluated, for each node of a region.
_WORK_PER_SEARCH: Final = 60
_WORK_PER_FUNCTION: Final = 900
# The cycles that rematerialisation may add.
_REMAT_PERCENT: Final = 15
_REMAT_PERCENT_AGAINST_SPILLS: Final = 40


@final
class PressureReducer:
    """Holds one function's budget of work, so that results do not depend on the clock."""

    def __init__(self, schedule: FunctionSchedule, effort: i64) -> None:
        self._rng = Rng(1)
        self._effort = effort
        self._work_left = effort * _WORK_PER_FUNCTION * (schedule.analysis.function.size() + 100)

    def is_spent(self) -> bool:
        return self._work_left <= 0

    def reduce(self, schedule: FunctionSchedule, limit: Pressure) -> FunctionSchedule:
        """A schedule as near `limit` as was found, and never worse than `schedule`."""
        schedule = self.reorder(schedule, limit)
        if vgprs(schedule.peak()) <= vgprs(limit):
            return schedule
        spills = schedule.reg_limits.excess(schedule.peak()) > 0
        percent = _REMAT_PERCENT_AGAINST_SPILLS if spills else _REMAT_PERCENT
        lighter = rematerialised(schedule, vgprs(limit), cost_percent=percent, moves_only=False)
        if lighter is schedule:
            return schedule
        lighter = self.reorder(lighter, limit)
        old, new = schedule.peak(), lighter.peak()
        is_lower = schedule.reg_limits.rank(new) < schedule.reg_limits.rank(old)
        return lighter if is_lower or (spills and fits(new, old)) else schedule

    def reorder(self, schedule: FunctionSchedule, limit: Pressure) -> FunctionSchedule:
        regions = schedule.regions.copy()
        for index in schedule.over_limit(limit):
            regions[index] = self._reorder_region(schedule, regions[index], limit)
        return schedule.with_regions(regions)

    def restart(
        self, schedule: FunctionSchedule, limit: Pressure, policy: Policy
    ) -> FunctionSchedule:
        """The regions over `limit`, searched again from another greedy order, better or worse."""
        regions = schedule.regions.copy()
        for index, order in enumerate(schedule.regions):
            if not fits(order.peak, limit):
                start = tightened(schedule, schedule.reschedule(order, policy, limit), limit)
                regions[index] = self._search_locally(start, limit)
        return schedule.with_regions(regions)

    def _reorder_region(
        self, schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
    ) -> RegionSchedule:
        values = order.graph.values
        limit = highest(limit, highest(values.top, values.bottom))
        if fits(order.peak, limit) or self.is_spent():
            return order
        best = _better(limit, order, self._search_exactly(order, limit))
        if not fits(best.peak, limit):
            best = _better(limit, best, least_pressure_thoroughly(schedule, best, limit))
        if not fits(best.peak, limit):
            best = _better(limit, best, self._search_locally(best, limit))
        return best

    def _search_exactly(self, order: RegionSchedule, limit: Pressure) -> RegionSchedule:
        graph = order.graph
        if graph.size > LARGEST_REGION:
            return order
        search = ExactSearch(graph, Weights(graph, True, False), order.nodes, vgprs(limit))
        found = search.run(self._effort * _WORK_PER_SEARCH * graph.size) == FOUND
        return RegionSchedule(graph, search.order) if found else order

    def _search_locally(self, order: RegionSchedule, limit: Pressure) -> RegionSchedule:
        search = LocalSearch(order.graph, order.nodes, limit, self._rng)
        search.run(self._effort * _WORK_PER_SEARCH * (order.graph.size + 100))
        self._work_left -= search.work
        return RegionSchedule(order.graph, search.order)


def _better(limit: Pressure, old: RegionSchedule, new: RegionSchedule) -> RegionSchedule:
    return new if _overshoot(new, limit) < _overshoot(old, limit) else old


def _overshoot(order: RegionSchedule, limit: Pressure) -> tuple[int, int]:
    """The excess at the peak, then its sum over positions, since each local peak adds spills."""
    area: i64 = 0
    for pressure in order.peaks():
        area += registers_over(pressure, limit)
    return registers_over(order.peak, limit), area
