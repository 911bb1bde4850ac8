"""`max-ilp`, after GCNMaxILPSchedStrategy: it gives up only the waves that buy cycles."""

from typing import Final

from scheduler_core.sched.latency import LatencyPasses, forecast_waves, spend_registers
from scheduler_core.sched.policy import CRITICAL_PATH_UP, FILL_STALLS, MEET_DEADLINES
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.stages import LEAST_PRESSURE, run_stage

_PASSES: Final = LatencyPasses((MEET_DEADLINES, FILL_STALLS), (CRITICAL_PATH_UP,), attempts=3)
_TOLERANCE_PERCENT: Final = 5


def run(schedule: FunctionSchedule) -> FunctionSchedule:
    run_stage(schedule, LEAST_PRESSURE, schedule.record.get())
    return fastest(schedule, _PASSES, _TOLERANCE_PERCENT)


def fastest(
    schedule: FunctionSchedule, passes: LatencyPasses, tolerance_percent: int
) -> FunctionSchedule:
    """The schedule with the most waves among those within the tolerance of the shortest."""
    most = forecast_waves(schedule)
    fewest = min(schedule.analysis.limits.min_waves, most)
    best = spend_registers(schedule, passes, fewest)
    enough = best.weighted_cycles() * (100 + tolerance_percent) // 100
    fewest = forecast_waves(best.copy())
    while fewest < most:
        waves = (fewest + most + 1) // 2
        candidate = spend_registers(schedule, passes, waves)
        if candidate.weighted_cycles() <= enough:
            best, fewest = candidate, waves
        else:
            most = waves - 1
    best.record.limit(fewest, "more registers make the schedule shorter")
    return best
