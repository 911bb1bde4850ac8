"""How two modelled times compare."""

from math import log
from typing import Final

from scheduler_core.results import Allocated, LaunchTime, Speed, Time

# Smaller differences come and go with register allocation alone.
NOISE: Final = 0.02


def speed(ours: Time, theirs: Time) -> Speed:
    """A gain counts only if neither case loses, and if it does not rest on a saturated unit."""
    if sorted(ours.trips) != sorted(theirs.trips):  # they were not timed on the same work
        return "depends"
    ratios = [_ratio(ours.cached, theirs.cached), _ratio(ours.memory, theirs.memory)]
    if min(ratios) >= 1 - NOISE:
        return "slower" if max(ratios) > 1 + NOISE else "same"
    hides_less = _ratio(ours.latency_only, theirs.latency_only) > 1 + NOISE
    return "depends" if max(ratios) > 1 or hides_less else "faster"


def speed_between(ours: Allocated, theirs: Allocated) -> Speed | None:
    """The verdict on two compiles of one kernel. None unless both have a time."""
    if ours.time is None or theirs.time is None:
        return None
    found = speed(ours.time, theirs.time)
    if ours.launch and theirs.launch:
        return _confirm_with_launch_time(found, ours.launch, theirs.launch)
    return found


def _confirm_with_launch_time(found: Speed, ours: LaunchTime, theirs: LaunchTime) -> Speed:
    """Holds a verdict on one wave against the launch, where memory may be kinder or harsher."""
    times = zip((ours.seconds, *ours.range), (theirs.seconds, *theirs.range), strict=True)
    ratios = [one / other for one, other in times]
    if found == "faster" and (ratios[0] >= 1 - NOISE or max(ratios) > 1 - NOISE / 2):
        return "same" if min(ratios) >= 1 - NOISE and max(ratios) <= 1 + NOISE else "depends"
    return "depends" if found == "same" and max(ratios) > 1 + NOISE else found


def weighted_log_time(time: Time) -> float:
    return weighted_log(time.cached, time.memory, time.latency_only)


def weighted_log(cached: float, memory: float, latency_only: float) -> float:
    """One figure for all cases. A difference of 0.01 is about 1% in each."""
    return 0.4 * log(1 + cached) + 0.4 * log(1 + memory) + 0.2 * log(1 + latency_only)


def rank(time: Time, theirs: Time | None) -> tuple[bool, float]:
    """Less is better. What can ship goes before what cannot."""
    return theirs is None or speed(time, theirs) != "faster", weighted_log_time(time)


def _ratio(ours: int, theirs: int) -> float:
    return max(ours, 1) / max(theirs, 1)
