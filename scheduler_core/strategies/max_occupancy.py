"""`max-occupancy`: as many waves as greedy scheduling can get, then the fewest stalls."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.pressure.packed import fits
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import CLUSTER, EXCESS, Policy
from scheduler_core.strategies.stages import (
    Stage,
    hide_latency,
    is_faster,
    keeps_waves,
    least_pressure,
    lowers_pressure,
    run_stage,
)

_WITHIN_LIMIT: Final = Policy((EXCESS, CLUSTER), upward=True)


def _fit_with_clusters(plan: Plan, order: Order, limit: i64) -> Order:
    return order if fits(order.peak, limit) else plan.reschedule(order, _WITHIN_LIMIT, limit)


def _is_no_worse(plan: Plan, old: Order, new: Order) -> bool:
    return keeps_waves(plan, old, new) and lowers_pressure(plan, old, new)


STAGES: Final = (
    Stage("initial", _fit_with_clusters, _is_no_worse),
    Stage("unclustered high pressure", least_pressure, lowers_pressure, settles=True),
    # Last, so that it spends only registers that cost no wave.
    Stage("clustered low occupancy", hide_latency, is_faster),
)


def schedule(plan: Plan) -> Plan:
    for stage in STAGES:
        run_stage(plan, stage)
    return plan
