"""The iterative strategies. Each starts with a min-reg trial, highest pressure first."""

from typing import Final

from scheduler_core.pressure.packed import pack, sgprs
from scheduler_core.strategies.latency import QUICK, Recipe, forecast_waves, spend_registers
from scheduler_core.strategies.plan import Plan
from scheduler_core.strategies.policy import CRITICAL_PATH, CRITICAL_PATH_UP
from scheduler_core.strategies.stages import LEAST_PRESSURE, least_pressure_thoroughly, run_stage

_ILP: Final = Recipe((CRITICAL_PATH_UP,), (CRITICAL_PATH,), attempts=3)


def max_occupancy(plan: Plan) -> Plan:
    run_stage(plan, LEAST_PRESSURE, plan.record.get())
    return spend_registers(plan, QUICK, forecast_waves(plan))


def ilp(plan: Plan) -> Plan:
    run_stage(plan, LEAST_PRESSURE, plan.record.get())
    return spend_registers(plan, _ILP, forecast_waves(plan))


def min_registers(plan: Plan) -> Plan:
    """The fewest vector registers in every region, whatever the cycles. It leaves the record."""
    limit = pack(sgprs(plan.goal.aim(plan.record.get(), plan.peak())), 0, 0)
    plan.orders = [least_pressure_thoroughly(plan, order, limit) for order in plan.orders]
    return plan
