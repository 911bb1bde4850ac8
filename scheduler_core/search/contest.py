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
        self._margin: i64 = 0
        self._tries = 0
        self._waves = self._ladder.top
        self._base = self._ladder.rungs[self._waves]
        self._score: tuple[int, int, int] | None = None
        self.winner = self._finish(self._base, self._waves, FORECAST_MARGIN)
        self.figures: Allocated | None = None  # of the winner, once the allocator has spoken
        self._safe = self.winner
        self._started = False

    def candidate(self) -> Plan | None:
        """None once the contest is over."""
        if self._rounds_left == 0:
            return None
        if not self._started:
            self._started = True
            near_miss = self._ladder.near_miss
            if near_miss is None or self._for_latency:
                return self._safe
            self._base, self._waves = near_miss, self._waves + 1
            self._tries = _TRIES_PER_STEP - 1
        elif self._tries == 0 and self._waves == self._ladder.top:
            return self._safe
        return self._finish(self._base, self._waves, self._margin)

    def report(self, plan: Plan, figures: Allocated) -> None:
        self._rounds_left -= 1
        goal = plan.goal
        vgpr, agpr = figures.vgpr or 0, figures.agpr or 0
        waves = min(figures.waves or goal.limits.waves_for(0, vgpr, agpr), goal.limits.cap)
        spills, cycles = figures.vgpr_spills or 0, plan.weighted_cycles()
        score = (spills, cycles, -waves) if self._for_latency else (spills, -waves, cycles)
        if self._score is None or score < self._score:
            self._score, self.winner, self.figures = score, plan, figures
        if spills == 0 and (waves >= self._waves or self._for_latency):
            self._rounds_left = 0
        elif self._rounds_left:
            over = vgpr - vgprs(goal.ceiling(self._waves, plan.allocation()))
            self._tighten(plan, max(over, min(spills, 16), 1))

    def _tighten(self, plan: Plan, over: i64) -> None:
        self._tries += 1
        spills = self._score is not None and self._score[0] > 0
        if self._tries >= _TRIES_PER_STEP and not spills:
            self._step_down()
            return
        slack = vgprs(plan.goal.ceiling(self._waves, plan.allocation())) - vgprs(plan.allocation())
        self._margin = max(self._margin, slack) + over + 1
        self._base = self._ladder.reach(self._base, self._waves, self._margin)

    def _step_down(self) -> None:
        self._waves = max(self._waves - 1, 1)
        self._tries, self._margin = 0, FORECAST_MARGIN
        rungs = self._ladder.rungs
        self._base = rungs[min([waves for waves in rungs if waves >= self._waves])]

    def _finish(self, base: Plan, waves: int, margin: i64) -> Plan:
        plan = base.copy()
        plan.record.limit(waves, "the most waves that the search reached")
        if self._for_latency and margin <= FORECAST_MARGIN:
            return fastest(plan, _THOROUGH, 1)
        return spend_registers(plan, _THOROUGH, waves, margin)
