"""Raises occupancy a wave at a time, and keeps a schedule for each count that it reaches."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import (
    agprs,
    pack,
    registers_over,
    saturating_sub,
    sgprs,
    vgprs,
)
from scheduler_core.sched.policy import LOW_PRESSURE
from scheduler_core.sched.pressure_stages import fit_with_clusters, fit_without_clusters
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.perturbation import perturb
from scheduler_core.sched.search.pressure_reducer import PressureReducer
from scheduler_core.support.rng import Rng

_ROUNDS: Final = 4
_SCALAR_MARGIN: Final = 2
# A forecast this close to a step is worth asking the real allocator about.
_NEAR_MISS: Final = 2


@final
class OccupancySearch:
    def __init__(self, schedule: FunctionSchedule, effort: i64) -> None:
        self._reducer = PressureReducer(schedule, effort)
        self._perturbations = 2 * effort
        self._rng = Rng(2)
        start = schedule.record.copy()
        schedule = fit_without_clusters(fit_with_clusters(schedule))
        schedule.record = start  # the greedy stages gave up on waves that the search may yet reach
        if schedule.reg_limits.excess(schedule.allocation()):
            schedule = self.reach(schedule, schedule.reg_limits.waves(schedule.allocation()), 0)
        self.most_waves = schedule.reg_limits.waves(schedule.allocation())
        self.by_waves = {self.most_waves: schedule}  # each is forecast to allow its key
        self.near_miss: FunctionSchedule | None = None  # for one wave more than `most_waves`
        if schedule.reg_limits.excess(schedule.allocation()) == 0:
            self._raise_occupancy()

    def reach(self, schedule: FunctionSchedule, waves: int, margin: i64) -> FunctionSchedule:
        """The schedule whose forecast is nearest to allowing `waves`, with `margin` to spare."""
        best, reg_limits = schedule, schedule.reg_limits
        for _ in range(_ROUNDS):
            missing = shortfall(schedule, waves, margin)
            if missing == 0 or self._reducer.is_spent():
                break
            peak, ceiling = schedule.peak(), reg_limits.ceiling(waves, schedule.peak())
            vector = min(vgprs(peak) - missing, vgprs(ceiling) - margin)
            limit = pack(max(sgprs(ceiling) - _SCALAR_MARGIN, 0), max(vector, 0), agprs(ceiling))
            reduced = self._reducer.reduce(schedule, limit)
            if reduced.peak() == peak:
                break
            schedule = reduced
            if shortfall(schedule, waves, margin) < shortfall(best, waves, margin):
                best = schedule
        for each in (best, schedule) if schedule is not best else (best,):
            ceiling = saturating_sub(reg_limits.ceiling(waves, each.peak()), pack(0, margin, 0))
            could_fit = bool(each.regions) and vgprs(each.peak()) <= vgprs(ceiling)
            if could_fit and shortfall(best, waves, margin):
                tighter = perturb(each, ceiling, self._perturbations, self._rng)
                if shortfall(tighter, waves, margin) < shortfall(best, waves, margin):
                    best = tighter
        return best

    def alternatives(self, schedule: FunctionSchedule) -> list[FunctionSchedule]:
        """Schedules from other greedy starts, which may spill less. The least excess is first."""
        limit = schedule.reg_limits.aim(self.most_waves, schedule.peak())
        schedules = [self._reducer.restart(schedule, limit, policy) for policy in LOW_PRESSURE[:4]]
        return sorted(schedules, key=lambda other: schedule.reg_limits.excess(other.peak()))

    def _raise_occupancy(self) -> None:
        schedule = self.by_waves[self.most_waves]
        while self.most_waves < schedule.record.get():
            schedule = self.reach(schedule, self.most_waves + 1, 0)
            waves = schedule.reg_limits.waves(schedule.allocation())
            if waves <= self.most_waves:
                if shortfall(schedule, self.most_waves + 1, 0) <= _NEAR_MISS:
                    self.near_miss = schedule
                return
            self.most_waves = waves
            self.by_waves[waves] = schedule


def shortfall(schedule: FunctionSchedule, waves: int, margin: i64) -> i64:
    """The registers that the forecast has too many."""
    allocation = schedule.allocation()
    ceiling = schedule.reg_limits.ceiling(waves, allocation)
    return registers_over(allocation + pack(0, margin, 0), ceiling)
