"""The stages that lower pressure. Each proposes an order for a region, and keeps or drops it."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import fits, highest, pack, sgprs
from scheduler_core.sched.policy import CLUSTER, EXCESS, HOIST_FREE, LOW_PRESSURE, SINK_FREE, Policy
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.support.kinds import Pressure

_QUICK_POLICIES: Final = 3
_WITHIN_LIMIT: Final = Policy((EXCESS, CLUSTER), bottom_up=True)

# It gets the packed limit, and gives the old order unless it has a better one.
_Improve = Callable[[FunctionSchedule, RegionSchedule, i64], RegionSchedule]


def fit_with_clusters(schedule: FunctionSchedule) -> FunctionSchedule:
    limit = schedule.reg_limits.aim(schedule.record.get(), schedule.peak())
    regions = schedule.regions.copy()
    for index in schedule.over_limit(limit):
        new = schedule.reschedule(regions[index], _WITHIN_LIMIT, limit)
        if _keeps_waves(schedule, regions[index], new):
            regions[index] = _lower(schedule, regions[index], new)
    return schedule.with_regions(regions)


def fit_without_clusters(schedule: FunctionSchedule) -> FunctionSchedule:
    return _settled(schedule, "unclustered high pressure", _least_pressure, schedule.record.get())


def min_reg_trial(schedule: FunctionSchedule) -> FunctionSchedule:
    return _settled(schedule, "min-reg trial", least_pressure_thoroughly, schedule.record.get())


def min_reg_trial_for_fewest_waves(schedule: FunctionSchedule) -> FunctionSchedule:
    waves = schedule.record.min_allowed()
    return _settled(schedule, "min-reg trial", least_pressure_thoroughly, waves)


def fewest_registers(schedule: FunctionSchedule) -> FunctionSchedule:
    """The fewest vector registers in every region, whatever the cycles. It leaves the record."""
    limit = pack(sgprs(schedule.reg_limits.aim(schedule.record.get(), schedule.peak())), 0, 0)
    orders = [least_pressure_thoroughly(schedule, order, limit) for order in schedule.regions]
    return schedule.with_regions(orders)


def _settled(
    schedule: FunctionSchedule, name: str, improve: _Improve, aim: int
) -> FunctionSchedule:
    """Aims each region at so many waves. One that stays over the limit lowers the record.

    The highest goes first: once it has lowered the record, the rest have more room.
    """
    reg_limits, peak, regions = schedule.reg_limits, schedule.peak(), schedule.regions.copy()
    record = schedule.record.copy()
    record.limit(reg_limits.waves(schedule.model.fixed_peak), f"{name}: pressure between regions")
    for index in schedule.over_limit(reg_limits.aim(record.get(), peak)):
        order = improve(schedule, regions[index], reg_limits.aim(min(record.get(), aim), peak))
        block = schedule.analysis.function.blocks[order.graph.region.block].number
        record.limit(reg_limits.waves(order.peak), f"{name}: pressure in bb.{block}")
        regions[index] = order
    result = schedule.with_regions(regions)
    record.limit(reg_limits.waves(result.peak()), f"{name}: VGPRs and AGPRs peak apart")
    result.record = record
    return result


def _least_pressure(
    schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
) -> RegionSchedule:
    """The best of a few greedy orders; it stops at the first that fits `limit`."""
    best = tightened(schedule, order, limit)
    raw = order
    for policy in LOW_PRESSURE[:_QUICK_POLICIES]:
        if fits(best.peak, limit) or fits(raw.peak, limit):
            break
        raw = _lower(schedule, raw, schedule.reschedule(order, policy, limit))
    if raw is not order:
        best = _lower(schedule, best, tightened(schedule, raw, limit))
    return _lower(schedule, order, best)


def least_pressure_thoroughly(
    schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
) -> RegionSchedule:
    best = tightened(schedule, order, limit)
    for policy in LOW_PRESSURE:
        if not fits(best.peak, limit):
            proposed = tightened(schedule, schedule.reschedule(order, policy, limit), limit)
            best = _lower(schedule, best, proposed)
    return _lower(schedule, order, best)


def _lower(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> RegionSchedule:
    limits = schedule.reg_limits
    return new if new is not old and limits.rank(new.peak) < limits.rank(old.peak) else old


def tightened(schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure) -> RegionSchedule:
    for policy in (HOIST_FREE, SINK_FREE):
        if not fits(order.peak, limit):
            order = schedule.reschedule(order, policy, limit)
    return order


def _keeps_waves(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> bool:
    """Whether the new order costs no wave below the record."""
    reg_limits, fixed = schedule.reg_limits, schedule.model.fixed_peak
    waves = min(schedule.record.get(), reg_limits.waves(highest(fixed, old.peak)))
    return reg_limits.waves(highest(fixed, new.peak)) >= waves
