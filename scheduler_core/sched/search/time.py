"""Searches for a kernel's least modelled time, at each count of waves that it can run.

The caller compiles each `candidate`, and gives its figures and its time to `report`.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import fits, vgprs
from scheduler_core.mir.function import Function
from scheduler_core.results import Allocated, Time
from scheduler_core.sched.latency import FORECAST_MARGIN, spend
from scheduler_core.sched.pins import pinned
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.base import Search
from scheduler_core.sched.search.occupancy import OccupancySearch
from scheduler_core.sched.search.seed import in_order_of
from scheduler_core.sched.strategies.trade import fewer_waves
from scheduler_core.sched.timed_passes import BRIEF, THOROUGH, Chain, TimedPasses, random_chains
from scheduler_core.sched.timer import Timer
from scheduler_core.support.rng import Rng
from scheduler_core.timing.speed import NOISE, rank, speed

_ATTEMPTS: Final = 4
_STEPS_DOWN: Final = 4
_POLISHED: Final = 2
_WORTH_TRYING: Final = NOISE / 4
# An estimate from before allocation can be this far from the time of the final code.
_DOUBT: Final = 0.03


@final
class _Candidate:
    def __init__(self, schedule: FunctionSchedule, base: FunctionSchedule, waves: int) -> None:
        self.schedule = schedule
        self.base = base
        self.waves = waves  # that it is expected to run
        self.margin: i64 = FORECAST_MARGIN
        self.badness = 0.0
        self.floor = 0.0  # its badness if it never stalled
        self.is_polished = False
        self.sent: FunctionSchedule | None = None  # to llc, with its pins


@final
class TimeSearch(Search):
    def __init__(self, schedule: FunctionSchedule, timer: Timer, effort: i64) -> None:
        self._given = schedule
        self._timer = timer
        self._rounds_left = 2 + effort // 3
        self._chains = THOROUGH + random_chains(2 * effort, Rng(3))
        self._pool: list[_Candidate] = []
        self._compiled: list[_Candidate] = []
        self._theirs: Time | None = None
        self._to_beat: float | None = None  # an estimate of code whose real time is known
        self._known: list[tuple[FunctionSchedule, int]] = []  # with the waves that llc gave them
        self._occupancy = OccupancySearch(schedule, effort)
        self._explore_own()
        super().__init__(self._leader().schedule)

    def seed(self, theirs: Function, figures: Allocated) -> None:
        schedule = in_order_of(self._given, theirs)
        waves = self._waves_of(figures)
        self._theirs = figures.time
        self._known.append((schedule, waves))
        self._to_beat = self._add(schedule, schedule, waves).badness
        self._descend(schedule, waves)
        self.best = self._leader().schedule

    def candidate(self) -> FunctionSchedule | None:
        if not (self._pool and self._rounds_left):
            return None
        leader = self._pool[0]
        if self._compiled and self._to_beat is not None:
            doubt = _DOUBT if self._spills(leader.schedule) == 0 else 10 * _DOUBT
            if leader.badness > self._to_beat + doubt or leader.floor > self._to_beat - NOISE / 2:
                return None
        if leader.sent is None:
            leader.sent = pinned(leader.schedule)
        return leader.sent

    def report(self, figures: Allocated) -> None:
        tried = self._pool.pop(0)
        self._compiled.append(tried)
        self._rounds_left -= 1
        old, new = self.figures.time if self.figures else None, figures.time
        if old is None or (new and rank(new, self._theirs) < rank(old, self._theirs)):
            self.best, self.figures = tried.sent or tried.schedule, figures
        spills: i64 = figures.vgpr_spills or 0
        if self._waves_of(figures) < tried.waves or (spills and not self._spills(tried.schedule)):
            self._tighten(tried, figures.vgpr or 0, spills)
        elif spills == 0 and self._to_beat is not None and self._could_ship(new):
            self._to_beat = min(self._to_beat, tried.badness)

    def _could_ship(self, time: Time | None) -> bool:
        """A schedule that trades one case for the other must not end the search."""
        theirs = self._theirs
        return time is None or theirs is None or speed(time, theirs) != "depends"

    def _explore_own(self) -> None:
        occupancy = self._occupancy
        most = occupancy.most_waves
        lowest = occupancy.by_waves[most]
        self._descend(lowest, most)
        for waves, base in occupancy.by_waves.items():
            if waves < most:  # it has fewer copies, and is nearer to the input
                self._try(base, waves, BRIEF, FORECAST_MARGIN)
        if occupancy.near_miss is not None:
            self._add(occupancy.near_miss, occupancy.near_miss, most + 1)
        if self._spills(lowest):
            for roomy in TimedPasses(self._timer, BRIEF, most).past_the_budget(lowest):
                self._add(roomy, lowest, most)
            for other in occupancy.alternatives(lowest):
                self._try(other, most, BRIEF, FORECAST_MARGIN)
        if self._given.regions != lowest.regions:
            self._descend(self._given, self._expected_waves(self._given))

    def _descend(self, base: FunctionSchedule, waves: int) -> None:
        """Gives up one step of waves after another, for as long as the registers buy time."""
        limits = base.reg_limits.limits
        last = self._try(base, waves, BRIEF, FORECAST_MARGIN)
        for _ in range(_STEPS_DOWN):
            registers, waves = limits.max_vgprs(waves), fewer_waves(waves)
            if waves < 1 or limits.max_vgprs(waves) == registers:
                return
            if last.badness - last.floor < _WORTH_TRYING:
                return
            lower = self._try(base, waves, BRIEF, FORECAST_MARGIN)
            if lower.waves > waves or lower.badness > last.badness + _DOUBT:
                return
            last = lower

    def _leader(self) -> _Candidate:
        for each in self._pool[:_POLISHED]:
            if not each.is_polished and each.badness - each.floor >= _WORTH_TRYING:
                each.is_polished = True
                polished = self._try(each.schedule, each.waves, self._chains, each.margin)
                polished.base, polished.is_polished = each.base, True
        return self._pool[0]

    def _tighten(self, tried: _Candidate, vgpr: i64, spills: i64) -> None:
        """Allocation overshot, so the same is tried further below the ceiling."""
        if not self._rounds_left:
            return
        allocation = tried.schedule.allocation()
        ceiling = vgprs(tried.schedule.reg_limits.ceiling(tried.waves, allocation))
        slack = max(tried.margin, ceiling - vgprs(allocation))
        margin = slack + max(vgpr - ceiling, min(spills, 16), 1) + 1
        base = self._occupancy.reach(tried.base, tried.waves, margin)
        self._try(base, tried.waves, self._chains, margin)

    def _try(
        self, base: FunctionSchedule, waves: int, chains: tuple[Chain, ...], margin: i64
    ) -> _Candidate:
        passes = TimedPasses(self._timer, chains, waves)
        schedule = spend(base, passes.shortened, _ATTEMPTS, waves, margin)
        candidate = self._add(schedule, base, self._expected_waves(schedule))
        candidate.margin = margin
        return candidate

    def _add(self, schedule: FunctionSchedule, base: FunctionSchedule, waves: int) -> _Candidate:
        for known in self._pool + self._compiled:
            if known.waves >= waves and known.schedule.has_order_of(schedule):
                return known
        aimed = schedule.copy()
        aimed.record.limit(waves, "the waves at which the modelled time is least")
        candidate, usages = _Candidate(aimed, base, waves), self._timer.usages(schedule)
        candidate.badness, candidate.floor = usages.badness(waves), usages.least_badness()
        self._pool.append(candidate)
        self._pool.sort(key=lambda each: (each.badness, -each.waves))
        return candidate

    def _expected_waves(self, schedule: FunctionSchedule) -> int:
        """The forecast may be too cautious, as it is where llc has done better with as much."""
        waves = schedule.reg_limits.waves(schedule.allocation())
        for known, real in self._known:
            if fits(schedule.allocation(), known.allocation()):
                waves = max(waves, real)
        return waves

    def _waves_of(self, figures: Allocated) -> int:
        reg_limits = self._given.reg_limits
        return min(reg_limits.allocated_waves(figures), reg_limits.limits.cap)

    def _spills(self, schedule: FunctionSchedule) -> i64:
        return schedule.reg_limits.excess(schedule.peak())
