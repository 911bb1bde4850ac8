"""Chooses a function's best schedule: by forecast alone, or by what the allocator reports.

The caller compiles each `candidate` and gives its real figures to `report`. If allocation overshot,
the next candidate is tighter or aims at one wave less, until one holds or the rounds are spent.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import vgprs
from scheduler_core.model.objective import Cost, cost
from scheduler_core.results import Allocated
from scheduler_core.sched.latency import FORECAST_MARGIN, LatencyPasses, spend_registers
from scheduler_core.sched.policy import (
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    FILL_STALLS,
    FILL_STALLS_UP,
    MEET_DEADLINES,
    SINK_FREE,
)
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.base import Search
from scheduler_core.sched.search.occupancy import OccupancySearch
from scheduler_core.sched.strategies.max_ilp import fastest

_THOROUGH: Final = LatencyPasses(
    (MEET_DEADLINES, FILL_STALLS),
    (FILL_STALLS_UP, FILL_STALLS),
    (CRITICAL_PATH,),
    (CRITICAL_PATH_UP, FILL_STALLS),
    (SINK_FREE, MEET_DEADLINES, FILL_STALLS),
    attempts=5,
)
_TRIES_PER_STEP: Final = 3


@final
class AllocatorFeedbackSearch(Search):
    def __init__(self, schedule: FunctionSchedule, objective: str, effort: i64) -> None:
        self._occupancy = OccupancySearch(schedule, effort)
        self._objective = objective
        self._for_latency = objective == "latency"
        self._rounds_left = 2 + effort // 3
        self._waves = self._occupancy.most_waves  # what the candidates aim at
        self._base = self._occupancy.by_waves[self._waves]
        self._margin: i64 = FORECAST_MARGIN
        self._overshoots = 0
        self._tried_alternatives = False
        self._least: Cost | None = None
        super().__init__(self._finish())
        self._queue = [self.best]
        if self._occupancy.near_miss is not None and not self._for_latency:
            self._queue.insert(0, _aimed_at(self._occupancy.near_miss, self._waves + 1))

    def candidate(self) -> FunctionSchedule | None:
        return self._queue[0] if self._queue and self._rounds_left else None

    def report(self, figures: Allocated) -> None:
        schedule = self._queue.pop(0)
        self._rounds_left -= 1
        limits = schedule.reg_limits.limits
        waves = min(schedule.reg_limits.allocated_waves(figures), limits.cap)
        spills = figures.vgpr_spills or 0
        reported = cost(spills, waves, schedule.weighted_cycles(), self._objective)
        if self._least is None or reported < self._least:
            self._least, self.best, self.figures = reported, schedule, figures
        if spills == 0 and (waves >= schedule.record.get() or self._for_latency):
            self._queue.clear()
        elif self._rounds_left and not self._queue:
            self._queue_next(schedule, figures.vgpr or 0, spills)

    def _queue_next(self, schedule: FunctionSchedule, vgpr: i64, spills: i64) -> None:
        if schedule.reg_limits.excess(self._base.peak()):
            if not self._tried_alternatives:
                self._tried_alternatives = True
                others = self._occupancy.alternatives(self._base)
                self._queue = [_aimed_at(other, self._waves) for other in others]
            return
        self._overshoots += 1
        if self._overshoots >= _TRIES_PER_STEP and spills == 0 and self._waves > 1:
            self._waves, self._overshoots, self._margin = self._waves - 1, 0, FORECAST_MARGIN
        else:
            ceiling = vgprs(schedule.reg_limits.ceiling(self._waves, schedule.allocation()))
            slack = max(self._margin, ceiling - vgprs(schedule.allocation()))
            self._margin = slack + max(vgpr - ceiling, min(spills, 16), 1) + 1
            self._base = self._occupancy.reach(self._base, self._waves, self._margin)
        self._queue.append(self._finish())

    def _finish(self) -> FunctionSchedule:
        schedule = _aimed_at(self._base, self._waves)
        if self._for_latency and self._overshoots == 0:
            return fastest(schedule, _THOROUGH, 1)
        return spend_registers(schedule, _THOROUGH, self._waves, self._margin)


def _aimed_at(schedule: FunctionSchedule, waves: int) -> FunctionSchedule:
    aimed = schedule.copy()
    aimed.record.limit(waves, "the most waves that the search reached")
    return aimed
