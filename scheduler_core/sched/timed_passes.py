"""Latency passes with the timing model's constants, judged by the time of the whole function."""

from typing import Final, final

from scheduler_core.analysis.pressure import highest, pack
from scheduler_core.sched.policy import (
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    FILL_STALLS,
    FILL_STALLS_UP,
    HOIST_FREE,
    MEET_DEADLINES,
    SINK_FREE,
    Policy,
)
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.sched.timer import FAR, NEAR, PACED, Timer
from scheduler_core.support.kinds import Pressure
from scheduler_core.support.rng import Rng

# Each pass is a policy, and what it assumes of accesses.
Chain = tuple[tuple[Policy, int], ...]

BRIEF: Final[tuple[Chain, ...]] = (
    ((MEET_DEADLINES, FAR), (FILL_STALLS, NEAR)),
    ((MEET_DEADLINES, NEAR), (FILL_STALLS, FAR)),
)
THOROUGH: Final[tuple[Chain, ...]] = (
    *BRIEF,
    ((MEET_DEADLINES, FAR), (FILL_STALLS, FAR)),
    ((MEET_DEADLINES, NEAR), (FILL_STALLS, NEAR)),
    ((FILL_STALLS_UP, FAR), (FILL_STALLS, NEAR)),
    ((MEET_DEADLINES, FAR | PACED), (FILL_STALLS, PACED)),
    ((MEET_DEADLINES, PACED), (FILL_STALLS, NEAR)),
    ((CRITICAL_PATH, FAR | PACED),),
    ((CRITICAL_PATH, FAR),),
    ((CRITICAL_PATH, NEAR),),
    ((CRITICAL_PATH_UP, FAR), (FILL_STALLS, NEAR)),
    ((SINK_FREE, NEAR), (MEET_DEADLINES, FAR), (FILL_STALLS, NEAR)),
    ((SINK_FREE, NEAR), (MEET_DEADLINES, NEAR), (FILL_STALLS, FAR)),
)
_POLICIES: Final = (
    MEET_DEADLINES,
    FILL_STALLS,
    FILL_STALLS_UP,
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    SINK_FREE,
    HOIST_FREE,
)
# Timing the whole function for every region would take quadratic work.
_TIMED_REGIONS: Final = 12
_MORE_VGPRS: Final = (0, 24, 64)


def random_chains(count: int, rng: Rng) -> tuple[Chain, ...]:
    """No one policy suits every graph, and a second pass often repairs what the first has left."""

    def any_pass() -> tuple[Policy, int]:
        return _POLICIES[rng.below(len(_POLICIES))], rng.below((FAR | PACED) + 1)

    return tuple([tuple([any_pass() for _ in range(2 + rng.below(2))]) for _ in range(count)])


@final
class TimedPasses:
    def __init__(self, timer: Timer, chains: tuple[Chain, ...], waves: int) -> None:
        self._timer = timer
        self._chains = chains
        self._waves = waves

    def shortened(self, schedule: FunctionSchedule, limit: Pressure) -> FunctionSchedule:
        """No position that was within `limit` ends above it, and none above it rises."""
        result = schedule.copy()
        stalling = self._most_stalls_first(schedule)
        for index in stalling[_TIMED_REGIONS:]:
            old = result.regions[index]
            before = self._timer.retimed(result, index, FAR).cycles()
            self._run(result, index, self._chains[0], limit)
            if self._timer.retimed(result, index, FAR).cycles() > before:
                result.regions[index] = old
        least = self._badness(result) if stalling else 0.0
        for index in stalling[:_TIMED_REGIONS]:
            for chain in self._chains:
                old = result.regions[index]
                self._run(result, index, chain, limit)
                now = self._badness(result) if result.regions[index].nodes != old.nodes else least
                if now < least:
                    least = now
                else:
                    result.regions[index] = old
        return result

    def past_the_budget(self, schedule: FunctionSchedule) -> list[FunctionSchedule]:
        """The fewest spills leave room for one load at a time, and a few more often cost less."""
        peak = schedule.peak()
        ceiling = highest(schedule.reg_limits.ceiling(self._waves, peak), peak)
        return [self.shortened(schedule, ceiling + pack(0, more, 0)) for more in _MORE_VGPRS]

    def _most_stalls_first(self, schedule: FunctionSchedule) -> list[int]:
        times = self._timer.model.workload.times
        stalls: list[tuple[float, int]] = []
        for index in range(len(schedule.regions)):
            order = self._timer.retimed(schedule, index, FAR)
            if cycles := int(order.cycles() - order.graph.fewest_cycles()):
                stalls.append((-cycles * times[order.graph.region.block], index))
        return [index for _, index in sorted(stalls)]

    def _run(self, schedule: FunctionSchedule, index: int, chain: Chain, limit: Pressure) -> None:
        graph = schedule.regions[index].graph
        for policy, mode in chain:
            order = schedule.reschedule(self._timer.retimed(schedule, index, mode), policy, limit)
            schedule.regions[index] = RegionSchedule(graph, order.nodes)

    def _badness(self, schedule: FunctionSchedule) -> float:
        return self._timer.usages(schedule).badness(self._waves)
