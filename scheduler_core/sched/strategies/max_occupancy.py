"""`max-occupancy`, after GCNMaxOccupancySchedStrategy: the most waves, then the fewest stalls."""

from typing import Final

from scheduler_core.analysis.pressure import fits, vgprs
from scheduler_core.sched.latency import QUICK, forecast_waves, spend_registers
from scheduler_core.sched.policy import CLUSTER, EXCESS, Policy
from scheduler_core.sched.remat.stage import rematerialised
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.sched.stages import (
    Stage,
    keeps_waves,
    least_pressure,
    lowers_pressure,
    run_stage,
)
from scheduler_core.support.kinds import Pressure

_WITHIN_LIMIT: Final = Policy((EXCESS, CLUSTER), bottom_up=True)
# Moving defs alone seldom saves more than this many registers, so a wider gap is not tried.
_REMAT_REACH: Final = 8
# A memory-bound function gives up waves only if its waves per cycle rise by this much.
_WORTH_WAVES_PERCENT: Final = 150


def _fit_with_clusters(
    schedule: FunctionSchedule, order: RegionSchedule, limit: Pressure
) -> RegionSchedule:
    return order if fits(order.peak, limit) else schedule.reschedule(order, _WITHIN_LIMIT, limit)


def _is_no_worse(schedule: FunctionSchedule, old: RegionSchedule, new: RegionSchedule) -> bool:
    return keeps_waves(schedule, old, new) and lowers_pressure(schedule, old, new)


_PRESSURE_STAGES: Final = (
    Stage("initial", _fit_with_clusters, _is_no_worse),
    Stage("unclustered high pressure", least_pressure, lowers_pressure, settles=True),
)


def run(schedule: FunctionSchedule) -> FunctionSchedule:
    schedule = lower_pressure(schedule)
    schedule = _sink_cheap_defs(schedule, forecast_waves(schedule))
    # The clustered low-occupancy stage comes last, so it spends only registers that cost no wave.
    return _trade_waves(spend_registers(schedule, QUICK, schedule.record.get()))


def lower_pressure(schedule: FunctionSchedule) -> FunctionSchedule:
    for stage in _PRESSURE_STAGES:
        run_stage(schedule, stage, schedule.record.get())
    return schedule


def _sink_cheap_defs(schedule: FunctionSchedule, waves: int) -> FunctionSchedule:
    """The rematerialisation stage: all or nothing for a wave, and anything for fewer spills."""
    reg_limits, peak = schedule.reg_limits, schedule.peak()
    spills = reg_limits.excess(peak)
    if len(schedule.regions) < 2 or (spills == 0 and waves >= schedule.record.initial):
        return schedule
    gap = vgprs(schedule.allocation()) - vgprs(
        reg_limits.ceiling(waves + (0 if spills else 1), peak)
    )
    if not 0 < gap <= _REMAT_REACH:
        return schedule
    moved = rematerialised(schedule, vgprs(peak) - gap, cost_percent=5, moves_only=True)
    if reg_limits.excess(moved.peak()) < spills:
        return moved
    if moved is schedule or reg_limits.waves(moved.allocation()) <= waves:
        return schedule
    moved.record.increase(waves + 1, "rematerialisation")
    return moved


def _trade_waves(schedule: FunctionSchedule) -> FunctionSchedule:
    """A function that waits for memory anyway may fall to fewer waves with more loads in flight."""
    waves, fewest = schedule.record.get(), schedule.record.min_allowed()
    if fewest >= waves:
        return schedule
    roomy = spend_registers(schedule, QUICK, fewest)
    left = forecast_waves(roomy.copy())
    gain = 100 * left * schedule.weighted_cycles()
    if left == waves or gain < _WORTH_WAVES_PERCENT * waves * roomy.weighted_cycles():
        return schedule
    roomy.record.limit(left, "memory-bound: more loads in flight are worth more than waves")
    return roomy
