"""Stages, as LLVM's GCNSchedStage: each proposes an order, and keeps or reverts it.

A stage proposes a new order for a region, and the driver keeps or drops it: nothing is undone.
"""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import fits, highest
from scheduler_core.sched.policy import HOIST_FREE, LOW_PRESSURE, SINK_FREE
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.support.kinds import Pressure

_QUICK_POLICIES: Final = 3

Propose = Callable[[FunctionSchedule, RegionSchedule, i64], RegionSchedule]
Accept = Callable[[FunctionSchedule, RegionSchedule, RegionSchedule], bool]


@final
class Stage:
    """`propose` gets the packed limit for the record's waves; `accept` the old and new order."""

    def __init__(
        self, name: str, propose: Propose, accept: Accept, *, settles: bool = False
    ) -> None:
        self.name = name
        self.propose = propose
        self.accept = accept
        self.settles = settles  # a region that stays over the limit lowers the record


def run_stage(schedule: FunctionSchedule, stage: Stage, most_waves: int) -> None:
    """Highest pressure first: once one region has lowered the record, the rest have more room."""
    reg_limits, record = schedule.reg_limits, schedule.record
    peak = schedule.peak()
    if stage.settles:
        record.limit(
            reg_limits.waves(schedule.fixed_peak), f"{stage.name}: pressure between regions"
        )
    for index in schedule.highest_first():
        old = schedule.regions[index]
        new = stage.propose(schedule, old, reg_limits.aim(min(record.get(), most_waves), peak))
        if new is not old and stage.accept(schedule, old, new):
            schedule.regions[index] = new
        if stage.settles:
            block = schedule.analysis.function.blocks[old.graph.region.block].number
            waves = reg_limits.waves(schedule.regions[index].peak)
            record.limit(waves, f"{stage.name}: pressure in bb.{block}")
    if stage.settles:
        record.limit(reg_limits.waves(schedule.peak()), f"{stage.name}: VGPRs and AGPRs peak apart")


def least_pressure(
    schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
) -> RegionSchedule:
    """The best of a few greedy orders; it stops at the first that fits `limit`."""
    best = tightened(schedule, order, limit)
    raw = order
    for policy in LOW_PRESSURE[:_QUICK_POLICIES]:
        if fits(best.peak, limit) or fits(raw.peak, limit):
            break
        raw = _lower(schedule, raw, schedule.reschedule(order, policy, limit))
    return best if raw is order else _lower(schedule, best, tightened(schedule, raw, limit))


def least_pressure_thoroughly(
    schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
) -> RegionSchedule:
    best = tightened(schedule, order, limit)
    for policy in LOW_PRESSURE:
        if not fits(best.peak, limit):
            proposed = tightened(schedule, schedule.reschedule(order, policy, limit), limit)
            best = _lower(schedule, best, proposed)
    return best


def _lower(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> RegionSchedule:
    return new if lowers_pressure(schedule, old, new) else old


def tightened(schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure) -> RegionSchedule:
    for policy in (HOIST_FREE, SINK_FREE):
        if not fits(order.peak, limit):
            order = schedule.reschedule(order, policy, limit)
    return order


def lowers_pressure(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> bool:
    return schedule.reg_limits.rank(new.peak) < schedule.reg_limits.rank(old.peak)


def keeps_waves(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> bool:
    """The revert rule: no order may cost a wave below the record, or spill more."""
    reg_limits = schedule.reg_limits
    if reg_limits.excess(new.peak) > reg_limits.excess(old.peak):
        return False
    peak = highest(schedule.fixed_peak, new.peak)
    return reg_limits.waves(peak) >= min(
        schedule.record.get(), reg_limits.waves(highest(schedule.fixed_peak, old.peak))
    )


LEAST_PRESSURE: Final = Stage(
    "min-reg trial", least_pressure_thoroughly, lowers_pressure, settles=True
)
