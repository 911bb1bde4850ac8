"""Rematerialisation as a step of a strategy."""

from mypy_extensions import i64

from scheduler_core.remat.relief import relieve
from scheduler_core.strategies.plan import Plan, plan_as_written


def rematerialised(plan: Plan, most_vgprs: i64, *, cost_percent: int, moves_only: bool) -> Plan:
    """A plan of the rewritten function, in the same order; `plan` itself if nothing helps.

    The copies may add `cost_percent` to the function's weighted cycles.
    """
    scheduled = plan.analysis.of_text(plan.checked().text())
    most_cost = plan.weighted_cycles() * cost_percent // 100
    analysis, count = relieve(scheduled, most_vgprs, most_cost, moves_only)
    if count == 0:
        return plan
    result = plan_as_written(analysis, plan.record.copy(), plan.probing)
    result.rematerialised = plan.rematerialised + count
    return result
