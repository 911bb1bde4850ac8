"""`max-occupancy`: as many waves as greedy scheduling can get, then the fewest stalls."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.pressure.packed import fits, vgprs
from scheduler_core.strategies.latency import QUICK, forecast_waves, spend_registers
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import CLUSTER, EXCESS, Policy
from scheduler_core.strategies.rematerialise import rematerialised
from scheduler_core.strategies.stages import (
    Stage,
    keeps_waves,
    least_pressure,
    lowers_pressure,
    run_stage,
)

_WITHIN_LIMIT: Final = Policy((EXCESS, CLUSTER), upward=True)
# Moving defs alone seldom saves more than this many registers, so a wider gap is not tried.
_REMAT_REACH: Final = 8
# A memory-bound function gives up waves only if its waves per cycle rise by this much.
_WORTH_WAVES_PERCENT: Final = 150


def _fit_with_clusters(plan: Plan, order: Order, limit: i64) -> Order:
    return order if fits(order.peak, limit) else plan.reschedule(order, _WITHIN_LIMIT, limit)


def _is_no_worse(plan: Plan, old: Order, new: Order) -> bool:
    return keeps_waves(plan, old, new) and lowers_pressure(plan, old, new)


_PRESSURE_STAGES: Final = (
    Stage("initial", _fit_with_clusters, _is_no_worse),
    Stage("unclustered high pressure", least_pressure, lowers_pressure, settles=True),
)


def schedule(plan: Plan) -> Plan:
    plan = lower_pressure(plan)
    plan = _sink_cheap_defs(plan, forecast_waves(plan))
    # The clustered low-occupancy stage comes last, so it spends only registers that cost no wave.
    return _trade_waves(spend_registers(plan, QUICK, plan.record.get()))


def lower_pressure(plan: Plan) -> Plan:
    for stage in _PRESSURE_STAGES:
        run_stage(plan, stage, plan.record.get())
    return plan


def _sink_cheap_defs(plan: Plan, waves: int) -> Plan:
    """The rematerialisation stage: all or nothing for a wave, and anything for fewer spills."""
    goal, peak = plan.goal, plan.peak()
    spills = goal.excess(peak)
    if len(plan.orders) < 2 or (spills == 0 and waves >= plan.record.initial):
        return plan
    gap = vgprs(plan.allocation()) - vgprs(goal.ceiling(waves + (0 if spills else 1), peak))
    if not 0 < gap <= _REMAT_REACH:
        return plan
    moved = rematerialised(plan, vgprs(peak) - gap, cost_percent=5, moves_only=True)
    if goal.excess(moved.peak()) < spills:
        return moved
    if moved is plan or goal.waves(moved.allocation()) <= waves:
        return plan
    moved.record.increase(waves + 1, "rematerialisation")
    return moved


def _trade_waves(plan: Plan) -> Plan:
    """A function that waits for memory anyway may fall to fewer waves with more loads in flight."""
    waves, fewest = plan.record.get(), plan.record.min_allowed()
    if fewest >= waves:
        return plan
    roomy = spend_registers(plan, QUICK, fewest)
    left = forecast_waves(roomy.copy())
    gain = 100 * left * plan.weighted_cycles()
    if left == waves or gain < _WORTH_WAVES_PERCENT * waves * roomy.weighted_cycles():
        return plan
    roomy.record.limit(left, "memory-bound: more loads in flight are worth more than waves")
    return roomy
