"""Chooses a function's best schedule: by forecast alone, or by what the allocator reports.

`candidate` is the plan to compile next. Each `report` of its real figures leads to a tighter
plan where allocation overshot, or to the next step down, until one holds or the rounds are spent.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.pressure.packed import vgprs
from scheduler_core.results import Allocated
from scheduler_core.search.ladder import Ladder
from scheduler_core.strategies.latency import FORECAST_MARGIN, Recipe, spend_registers
from scheduler_core.strategies.max_ilp import fastest
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import (
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    FILL_STALLS,
    FILL_STALLS_UP,
    MEET_DEADLINES,
    SINK_FREE,
)

_THOROUGH: Final = Recipe(
    (MEET_DEADLINES, FILL_STALLS),
    (FILL_STALLS_UP, FILL_STALLS),
    (CRITICAL_PATH,),
    (CRITICAL_PATH_UP, FILL_STALLS),
    (SINK_FREE, MEET_DEADLINES, FILL_STALLS),
    attempts=5,
)
_TRIES_PER_STEP: Final = 3


@final
class Contest:
    def __init__(self, plan: Plan, objective: str, effort: i64) -> None:
        self._ladder = Ladder(plan, effort)
        self._for_latency = objective == "latency"
        self._rounds_left = 2 + effort // 3
        self._waves = self._ladder.top  # what the candidates aim at
        self._base = self._ladder.rungs[self._waves]
        self._margin: i64 = FORECAST_MARGIN
        self._overshoots = 0
        self._tried_alternatives = False
        self._score: tuple[int, int, int] | None = None
        self.winner = self._finish()
        self.figures: Allocated | None = None  # of the winner, once the allocator has spoken
        self._queue = [self.winner]
        if self._ladder.near_miss is not None and not self._for_latency:
            self._queue.insert(0, _aimed_at(self._ladder.near_miss, self._waves + 1))

    def candidate(self) -> Plan | None:
        """None once the contest is over."""
        return self._queue[0] if self._queue and self._rounds_left else None

    def report(self, figures: Allocated) -> None:
        plan = self._queue.pop(0)
        self._rounds_left -= 1
        limits = plan.goal.limits
        waves = min(limits.allocated_waves(figures), limits.cap)
        spills, cycles = figures.vgpr_spills or 0, plan.weighted_cycles()
        score = (spills, cycles, -waves) if self._for_latency else (spills, -waves, cycles)
        if self._score is None or score < self._score:
            self._score, self.winner, self.figures = score, plan, figures
        if spills == 0 and (waves >= plan.record.get() or self._for_latency):
            self._queue.clear()
        elif self._rounds_left and not self._queue:
            self._plan_next(plan, figures.vgpr or 0, spills)

    def _plan_next(self, plan: Plan, vgpr: i64, spills: i64) -> None:
        if plan.goal.excess(self._base.peak()):
            if not self._tried_alternatives:
                self._tried_alternatives = True
                others = self._ladder.alternatives(self._base)
                self._queue = [_aimed_at(other, self._waves) for other in others]
            return
        self._overshoots += 1
        if self._overshoots >= _TRIES_PER_STEP and spills == 0 and self._waves > 1:
            self._waves, self._overshoots, self._margin = self._waves - 1, 0, FORECAST_MARGIN
        else:
            ceiling = vgprs(plan.goal.ceiling(self._waves, plan.allocation()))
            slack = max(self._margin, ceiling - vgprs(plan.allocation()))
            self._margin = slack + max(vgpr - ceiling, min(spills, 16), 1) + 1
            self._base = self._ladder.reach(self._base, self._waves, self._margin)
        self._queue.append(self._finish())

    def _finish(self) -> Plan:
        plan = _aimed_at(self._base, self._waves)
        if self._for_latency and self._overshoots == 0:
            return fastest(plan, _THOROUGH, 1)
        return spend_registers(plan, _THOROUGH, self._waves, self._margin)


def _aimed_at(plan: Plan, waves: int) -> Plan:
    aimed = plan.copy()
    aimed.record.limit(waves, "the most waves that the search reached")
    return aimed
