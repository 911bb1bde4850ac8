"""Spends the registers that cost no wave on a shorter schedule."""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import (
    agprs,
    fits,
    highest,
    pack,
    saturating_sub,
    sgprs,
    vgprs,
)
from scheduler_core.sched.policy import FILL_STALLS, MEET_DEADLINES, Policy
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.support.kinds import Pressure

_SCALAR_MARGIN: Final = 6
# The forecast of allocation is seldom short by more than this.
FORECAST_MARGIN: Final = 1


@final
class LatencyPasses:
    """Chains of passes. Each chain starts from the best order so far, and is kept if shorter."""

    def __init__(
        self, *chains: tuple[Policy, ...], attempts: int, keeps_slower: bool = False
    ) -> None:
        self.chains = chains
        self.attempts = attempts  # at finding a limit whose allocation fits
        self.keeps_slower = keeps_slower


QUICK: Final = LatencyPasses((MEET_DEADLINES, FILL_STALLS), attempts=3)


def shortened(
    schedule: FunctionSchedule, passes: LatencyPasses, limit: Pressure
) -> FunctionSchedule:
    """No position that was within `limit` ends above it, and none above it rises."""
    result = schedule.copy()
    result.regions = [_shortest(schedule, order, passes, limit) for order in schedule.regions]
    return result


def spend_registers(
    schedule: FunctionSchedule, passes: LatencyPasses, waves: int, margin: i64 = FORECAST_MARGIN
) -> FunctionSchedule:
    def shorten(base: FunctionSchedule, limit: Pressure) -> FunctionSchedule:
        return shortened(base, passes, limit)

    return spend(schedule, shorten, passes.attempts, waves, margin)


def spend(
    schedule: FunctionSchedule,
    shorten: Callable[[FunctionSchedule, Pressure], FunctionSchedule],
    attempts: int,
    waves: int,
    margin: i64,
) -> FunctionSchedule:
    """The shortest schedule found whose forecast allocation stays `margin` clear of losing `waves`.

    Where the schedule itself is closer than that, no closer than it is.
    """
    peak = schedule.peak()
    ceiling = schedule.reg_limits.ceiling(waves, peak)
    limit = allowed = saturating_sub(ceiling, pack(_SCALAR_MARGIN, margin, 0))
    for attempt in range(attempts):
        candidate = shorten(schedule, limit)
        if candidate.regions == schedule.regions or has_room_to_spare(candidate.peak(), ceiling):
            return candidate
        allocation = candidate.allocation()
        if attempt == 0 and not fits(allocation, allowed):
            allowed = highest(allowed, schedule.allocation())
        over = saturating_sub(allocation, allowed)
        if vgprs(over) + agprs(over) == 0:
            return candidate
        reached = candidate.peak()
        used = pack(
            sgprs(limit), min(vgprs(limit), vgprs(reached)), min(agprs(limit), agprs(reached))
        )
        limit = saturating_sub(
            used, pack(0, vgprs(over) + attempt * (1 + vgprs(used) // 32), agprs(over))
        )
    return schedule


def has_room_to_spare(pressure: Pressure, ceiling: Pressure) -> bool:
    """Whether no allocation of this pressure comes near the ceiling, so none need be forecast."""
    return agprs(pressure) == 0 and 3 * vgprs(pressure) // 2 + 6 <= vgprs(ceiling)


def forecast_waves(schedule: FunctionSchedule) -> int:
    """Lowers the record to the waves that the schedule is forecast to keep, and returns them."""
    peak, record = schedule.peak(), schedule.record
    record.limit(schedule.reg_limits.waves(peak), "pressure")
    if not has_room_to_spare(peak, schedule.reg_limits.ceiling(record.get(), peak)):
        record.limit(
            schedule.reg_limits.waves(schedule.allocation()), "gaps that allocation will leave"
        )
    return record.get()


def _shortest(
    schedule: FunctionSchedule, order: RegionSchedule, passes: LatencyPasses, limit: Pressure
) -> RegionSchedule:
    best = order
    for chain in passes.chains:
        if best.cycles() <= best.graph.fewest_cycles() and not passes.keeps_slower:
            break
        current = best
        for policy in chain:
            current = schedule.reschedule(current, policy, limit)
        if current.cycles() < best.cycles() or passes.keeps_slower:
            best = current
    return best
