"""Says how far from optimal a schedule can be.

The bound holds for every order of the schedule's own instructions that keeps its regions and
dependences. More rematerialisation, or better alias analysis, could go below it.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.results import Allocated, Outcome, Verdict
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.bound import pressure_bound
from scheduler_core.sched.search.exact import IMPOSSIBLE, LARGEST_REGION, ExactSearch
from scheduler_core.sched.search.weights import Weights

_PROBES: Final = 8
_EXACT_WORK: Final = 400_000


def judge(schedule: FunctionSchedule, ours: Allocated, improved: bool, reached: int = 0) -> Verdict:
    """The verdict on our registers.

    `reached` is the most waves that any other schedule of this function is known to run.
    """
    reg_limits, bound = schedule.reg_limits, lower_bound(schedule)
    limits, waves = reg_limits.limits, reg_limits.allocated_waves(ours)
    registers = limits.vector_registers(ours.vgpr or 0, ours.agpr or 0)
    spills = bool(ours.vgpr_spills)
    outcome: Outcome = "open"
    step = limits.max_vgprs(waves + 1) if waves < limits.cap else None
    if improved:
        outcome = "improved"
    elif step is None and not spills:
        outcome = "at-ceiling"
    elif step is not None and bound > step and reached <= waves and not _packs_halves(schedule):
        outcome = "unreachable"
    needed = max(registers, int(reg_limits.vector(schedule.peak()))) if spills else registers
    scalars = (ours.sgpr or 0) - limits.extra_sgprs
    has_scalar_gap = step is not None and limits.waves_for(scalars, 0, 0) <= waves
    return Verdict(
        outcome=outcome,
        bound=bound,
        registers=registers,
        next_wave_at=step,
        gap=max(needed - (step or limits.vgpr_budget), 0) if step or spills else 0,
        scalar_gap=max(scalars - limits.max_sgprs(waves + 1), 0) if has_scalar_gap else 0,
    )


def lower_bound(schedule: FunctionSchedule) -> int:
    """A bound, for any order, on the count of vector registers that decides waves."""
    files = (
        [(True, True)]
        if schedule.reg_limits.limits.target.unified_file
        else [(True, False), (False, True)]
    )
    bound: i64 = 0
    ranks = [
        (-int(schedule.reg_limits.vector(order.peak)), at)
        for at, order in enumerate(schedule.regions)
    ]
    for _, index in sorted(ranks):
        order = schedule.regions[index]
        for count_vgprs, count_agprs in files:
            if schedule.reg_limits.vector(order.peak) > bound:
                bound = region_bound(order, Weights(order.graph, count_vgprs, count_agprs), bound)
    return int(bound)


def region_bound(order: RegionSchedule, weights: Weights, known: i64) -> i64:
    """A region's bound, at least `known`. In a small one it rises while exact search refutes it."""
    graph, peak = order.graph, weights.count(order.peak)
    if peak <= known:
        return known
    bound = max(known, pressure_bound(graph, weights, order.nodes, _PROBES))
    while bound < peak and graph.size <= LARGEST_REGION:
        if ExactSearch(graph, weights, order.nodes, bound).run(_EXACT_WORK) != IMPOSSIBLE:
            break
        bound += 1
    return bound


def _packs_halves(schedule: FunctionSchedule) -> bool:
    """Whether it has 16-bit values. Pressure counts a register for each, yet two can share one."""
    return any(each.is_half for each in schedule.analysis.function.register_classes)
