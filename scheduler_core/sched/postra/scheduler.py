"""Schedules a function whose registers are allocated, as llc has it before `postmisched`.

The graphs, the list scheduler and the legality check are those used before allocation. With no
virtual register there is no pressure to weigh, and the reuse of physical ones shows as edges.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.pressure_query import QueryRouting
from scheduler_core.mir.function import Function
from scheduler_core.mir.module import Document
from scheduler_core.model.function_model import FunctionModel
from scheduler_core.model.latencies import NEAR
from scheduler_core.results import Hints
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.sched.policy import CLUSTER, DEADLINE, STALL, Policy
from scheduler_core.sched.postra.fill import fill_shadows
from scheduler_core.sched.postra.hazards import with_wait_states
from scheduler_core.sched.postra.shadow import ShadowCount
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.support.arrays import counting

_FEWEST_STALLS: Final = Policy((STALL, CLUSTER, DEADLINE), bottom_up=False)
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


def schedule_allocated(analysis: FunctionAnalysis) -> Shadows:
    """Fills the shadows of an allocated function.

    Raises IllegalScheduleError if the check fails.
    """
    function = analysis.function
    record = OccupancyRecord(analysis.limits, Hints())
    schedule = FunctionSchedule(FunctionModel(analysis), [], record, QueryRouting("full", False))
    orders: list[RegionSchedule] = []
    count = ShadowCount(function)  # a shadow outlasts its region, but not its block
    issued: i64 = 0
    for graph in analysis.graphs():
        region = graph.region
        if issued <= function.blocks[region.block].first:
            count, issued = ShadowCount(function), function.blocks[region.block].first
        for boundary in range(issued, region.first):
            count.issue(boundary)
        order = _fullest(schedule, _fastest(schedule, graph), count.left)
        orders.append(order)
        for node in order.nodes:
            count.issue(region.first + node)
        issued = region.end
    verified = schedule.with_regions(orders).verified()
    return Shadows(function, verified.profile.order, verified.text())


def _fastest(schedule: FunctionSchedule, graph: Graph) -> RegionSchedule:
    analysis = schedule.analysis
    timed = with_wait_states(analysis.function, graph, analysis.limits.target)
    order = RegionSchedule(timed, timed.input_order)
    proposed = schedule.reschedule(order, _FEWEST_STALLS, 0, NEAR)
    return proposed if schedule.stalls(proposed, NEAR) < schedule.stalls(order, NEAR) else order


def _fullest(schedule: FunctionSchedule, order: RegionSchedule, open_slots: i64) -> RegionSchedule:
    function = schedule.analysis.function
    count = _count(function, order, open_slots)
    if order.graph.region.has_pipelines or count.slots + open_slots == 0:
        return order
    least = schedule.stalls(order, NEAR)
    most_stalls = least + (order.graph.size + least) // _SLOWDOWN_DIVISOR + _SLOWDOWN_CYCLES
    best, most_scalars = order, count.scalars
    for delay_memory in (False, True):
        graph, nodes = fill_shadows(
            function, order.graph, order.nodes, open_slots, delay_memory=delay_memory
        )
        full = RegionSchedule(graph, nodes)
        for candidate in (full, schedule.reschedule(full, _FEWEST_STALLS, 0, NEAR)):
            scalars = _count(function, candidate, open_slots).scalars
            stalls = schedule.stalls(candidate, NEAR)
            faster = scalars == most_scalars and stalls < least
            if faster or (scalars > most_scalars and stalls <= most_stalls):
                best, most_scalars, least = candidate, scalars, stalls
    return best


def _count(function: Function, order: RegionSchedule, open_slots: i64) -> ShadowCount:
    count = ShadowCount(function, open_slots)
    for node in order.nodes:
        count.issue(order.graph.region.first + node)
    return count
