"""The last stage of `max-occupancy`: a kernel gives back waves that cost more than they give."""

from typing import Final

from scheduler_core.sched.latency import FORECAST_MARGIN, spend
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.timed_passes import BRIEF, TimedPasses
from scheduler_core.sched.timer import Timer
from scheduler_core.timing.speed import NOISE, speed

REASON: Final = "more waves would cost more modelled time than they give"

_ATTEMPTS: Final = 3
_STEPS_DOWN: Final = 3
# Estimates from before allocation are rough, so a wave goes only for a clear gain.
_WORTH_WAVES: Final = 2 * NOISE


def traded(given: FunctionSchedule, schedule: FunctionSchedule, timer: Timer) -> FunctionSchedule:
    """`given` is in the input order, and `schedule` has the most waves."""
    waves, limits = schedule.record.get(), schedule.analysis.limits
    usages = timer.usages(schedule)
    if usages.badness(waves) - usages.least_badness() < _WORTH_WAVES:
        return schedule
    best = _shortened(schedule, waves, timer)
    if best.reg_limits.excess(best.peak()):
        best = _with_spills_weighed(best, waves, timer)
    least = timer.time(best, waves)
    for _ in range(_STEPS_DOWN):
        registers, waves = limits.max_vgprs(waves), fewer_waves(waves)
        if waves < 1 or limits.max_vgprs(waves) == registers:
            break
        # An order made for low pressure may have lost the input's groups of loads.
        fits = given.reg_limits.waves(given.peak()) >= waves and not given.reg_limits.excess(
            given.peak()
        )
        found = False
        for base in (best, given) if fits else (best,):
            roomy = _shortened(base, waves, timer)
            left = min(roomy.reg_limits.waves(roomy.allocation()), best.record.get())
            time = timer.time(roomy, left)
            gain = timer.usages(best).badness(least.waves) - timer.usages(roomy).badness(left)
            if gain > _WORTH_WAVES and speed(time, least) == "faster":
                roomy.record = best.record.copy()
                roomy.record.limit(left, REASON)
                best, least, found = roomy, time, True
        if not found:
            break
    return best


def fewer_waves(waves: int) -> int:
    """The next step down that frees enough registers to matter."""
    return min(waves - 1, 4 * waves // 5)


def _with_spills_weighed(schedule: FunctionSchedule, waves: int, timer: Timer) -> FunctionSchedule:
    best, least = schedule, timer.usages(schedule).badness(waves) - _WORTH_WAVES
    for roomy in TimedPasses(timer, BRIEF, waves).past_the_budget(schedule):
        badness = timer.usages(roomy).badness(waves)
        if badness < least:
            best, least = roomy, badness
    return best


def _shortened(schedule: FunctionSchedule, waves: int, timer: Timer) -> FunctionSchedule:
    passes = TimedPasses(timer, BRIEF, waves)
    return spend(schedule, passes.shortened, _ATTEMPTS, waves, FORECAST_MARGIN).copy()
