"""`max-memory-clause`: keeps neighbouring accesses together, even where that stalls."""

from typing import Final

from scheduler_core.strategies.latency import Recipe, forecast_waves, spend_registers
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import CLUSTER, DEADLINE, STALL, Policy
from scheduler_core.strategies.stages import LEAST_PRESSURE, run_stage

_RECIPE: Final = Recipe(
    (
        Policy((CLUSTER, DEADLINE), upward=False, guarded=True),
        Policy((CLUSTER, STALL, DEADLINE), upward=False, guarded=True),
    ),
    attempts=3,
    keeps_slower=True,
)


def schedule(plan: Plan) -> Plan:
    run_stage(plan, LEAST_PRESSURE, plan.record.min_allowed())
    return spend_registers(plan, _RECIPE, forecast_waves(plan))
