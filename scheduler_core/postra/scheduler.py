"""Schedules a function whose registers are allocated, as llc has it before `postmisched`.

The graphs, the list scheduler and the legality check are those used before allocation. With no
virtual register there is no pressure to weigh, and the reuse of physical ones shows as edges.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis import Analysis
from scheduler_core.arrays import counting
from scheduler_core.dag.graph import Graph
from scheduler_core.mir.function import Function
from scheduler_core.mir.module import Document
from scheduler_core.postra.fill import fill_shadows
from scheduler_core.postra.hazards import with_wait_states
from scheduler_core.postra.shadow import ShadowCount
from scheduler_core.pressure.probe import Probing
from scheduler_core.results import Hints
from scheduler_core.strategies.plan import Order, Plan
from scheduler_core.strategies.policy import CLUSTER, DEADLINE, STALL, Policy
from scheduler_core.target.record import OccupancyRecord

_FEWEST_STALLS: Final = Policy((STALL, CLUSTER, DEADLINE), upward=False)
# Fuller shadows may cost a region a 32nd of its cycles, and a few more.
_SLOWDOWN_DIVISOR: Final = 32
_SLOWDOWN_CYCLES: Final = 16


@final
class Shadows:
    """An allocated function, and how full the shadows of its MFMAs are."""

    def __init__(self, function: Function, order: vec[i64], text: str) -> None:
        self.document = Document(function.name, text)
        self.slots = 0
        self.scalars = 0
        for block in function.blocks:
            count = ShadowCount(function)
            for instruction in order[block.first : block.end]:
                count.issue(instruction)
            self.slots += count.slots
            self.scalars += count.scalars


def as_written(function: Function) -> Shadows:
    return Shadows(function, counting(function.size()), function.text)


def schedule_allocated(analysis: Analysis) -> Shadows:
    """Raises IllegalScheduleError rather than return an order that fails the check."""
    function = analysis.function
    record = OccupancyRecord(analysis.limits, Hints())
    plan = Plan(analysis, [], record, Probing("full", expensive_checks=False))
    count = ShadowCount(function)  # a shadow outlasts its region, but not its block
    issued: i64 = 0
    for graph in analysis.graphs():
        region = graph.region
        if issued <= function.blocks[region.block].first:
            count, issued = ShadowCount(function), function.blocks[region.block].first
        for boundary in range(issued, region.first):
            count.issue(boundary)
        order = _fullest(plan, _fastest(plan, graph), count.left)
        plan.orders.append(order)
        for node in order.nodes:
            count.issue(region.first + node)
        issued = region.end
    checked = plan.checked()
    return Shadows(function, checked.trace.order, checked.text())


def _fastest(plan: Plan, graph: Graph) -> Order:
    analysis = plan.analysis
    timed = with_wait_states(analysis.function, graph, analysis.limits.target)
    order = Order(timed, timed.input_order)
    proposed = plan.reschedule(order, _FEWEST_STALLS, 0)
    return proposed if proposed.cycles() < order.cycles() else order


def _fullest(plan: Plan, order: Order, open_slots: i64) -> Order:
    function = plan.analysis.function
    count = _count(function, order, open_slots)
    if order.graph.region.has_pipelines or count.slots + open_slots == 0:
        return order
    most_cycles = order.cycles() + order.cycles() // _SLOWDOWN_DIVISOR + _SLOWDOWN_CYCLES
    best, most_scalars = order, count.scalars
    for delay_memory in (False, True):
        graph, nodes = fill_shadows(
            function, order.graph, order.nodes, open_slots, delay_memory=delay_memory
        )
        full = Order(graph, nodes)
        for candidate in (full, plan.reschedule(full, _FEWEST_STALLS, 0)):
            scalars, cycles = _count(function, candidate, open_slots).scalars, candidate.cycles()
            faster = scalars == most_scalars and cycles < best.cycles()
            if faster or (scalars > most_scalars and cycles <= most_cycles):
                best, most_scalars = candidate, scalars
    return best


def _count(function: Function, order: Order, open_slots: i64) -> ShadowCount:
    count = ShadowCount(function, open_slots)
    for node in order.nodes:
        count.issue(order.graph.region.first + node)
    return count
