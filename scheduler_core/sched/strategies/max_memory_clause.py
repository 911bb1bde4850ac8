"""`max-memory-clause`, after GCNMaxMemoryClauseSchedStrategy: clauses stay whole, even if slow."""

from typing import Final

from scheduler_core.sched.latency import LatencyPasses, forecast_waves, spend_registers
from scheduler_core.sched.policy import CLUSTER, DEADLINE, STALL, Policy
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.stages import LEAST_PRESSURE, run_stage

_PASSES: Final = LatencyPasses(
    (
        Policy((CLUSTER, DEADLINE), bottom_up=False, guarded=True),
        Policy((CLUSTER, STALL, DEADLINE), bottom_up=False, guarded=True),
    ),
    attempts=3,
    keeps_slower=True,
)


def run(schedule: FunctionSchedule) -> FunctionSchedule:
    run_stage(schedule, LEAST_PRESSURE, schedule.record.min_allowed())
    return spend_registers(schedule, _PASSES, forecast_waves(schedule))
