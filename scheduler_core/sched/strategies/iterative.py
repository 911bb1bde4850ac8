"""The strategies of LLVM's GCNIterativeScheduler. Each starts with a min-reg trial."""

from typing import Final

from scheduler_core.analysis.pressure import pack, sgprs
from scheduler_core.sched.latency import QUICK, LatencyPasses, forecast_waves, spend_registers
from scheduler_core.sched.policy import CRITICAL_PATH, CRITICAL_PATH_UP
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.stages import LEAST_PRESSURE, least_pressure_thoroughly, run_stage

_ILP: Final = LatencyPasses((CRITICAL_PATH_UP,), (CRITICAL_PATH,), attempts=3)


def max_occupancy(schedule: FunctionSchedule) -> FunctionSchedule:
    run_stage(schedule, LEAST_PRESSURE, schedule.record.get())
    return spend_registers(schedule, QUICK, forecast_waves(schedule))


def ilp(schedule: FunctionSchedule) -> FunctionSchedule:
    run_stage(schedule, LEAST_PRESSURE, schedule.record.get())
    return spend_registers(schedule, _ILP, forecast_waves(schedule))


def min_registers(schedule: FunctionSchedule) -> FunctionSchedule:
    """The fewest vector registers in every region, whatever the cycles. It leaves the record."""
    limit = pack(sgprs(schedule.reg_limits.aim(schedule.record.get(), schedule.peak())), 0, 0)
    schedule.regions = [
        least_pressure_thoroughly(schedule, order, limit) for order in schedule.regions
    ]
    return schedule
