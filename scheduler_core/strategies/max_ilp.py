"""`max-ilp`: the fewest cycles without spilling. It gives up only the waves that buy cycles."""

from typing import Final

from scheduler_core.strategies.latency import Recipe, forecast_waves, spend_registers
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import CRITICAL_PATH_UP, FILL_STALLS, MEET_DEADLINES
from scheduler_core.strategies.stages import LEAST_PRESSURE, run_stage

_RECIPE: Final = Recipe((MEET_DEADLINES, FILL_STALLS), (CRITICAL_PATH_UP,), attempts=3)
_TOLERANCE_PERCENT: Final = 5


def schedule(plan: Plan) -> Plan:
    run_stage(plan, LEAST_PRESSURE, plan.record.get())
    return fastest(plan, _RECIPE, _TOLERANCE_PERCENT)


def fastest(plan: Plan, recipe: Recipe, tolerance_percent: int) -> Plan:
    """The plan with the most waves among those within the tolerance of the shortest."""
    most = forecast_waves(plan)
    fewest = min(plan.analysis.limits.min_waves, most)
    best = spend_registers(plan, recipe, fewest)
    enough = best.weighted_cycles() * (100 + tolerance_percent) // 100
    fewest = forecast_waves(best.copy())
    while fewest < most:
        waves = (fewest + most + 1) // 2
        candidate = spend_registers(plan, recipe, waves)
        if candidate.weighted_cycles() <= enough:
            best, fewest = candidate, waves
        else:
            most = waves - 1
    best.record.limit(fewest, "more registers make the schedule shorter")
    return best
