"""The timing model as schedulers use it: to time a schedule, and to retime a region's graph."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.dag.edges import Edges
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.dag.graph import Graph
from scheduler_core.results import Time
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.support.arrays import filled
from scheduler_core.timing.costs import COUNTERS, FENCE, LOAD, STORE
from scheduler_core.timing.model import KernelModel, Usages
from scheduler_core.timing.program import Program, program_of

# What a retimed graph assumes, as bits.
NEAR: Final = 0  # loads hit the cache
FAR: Final = 1  # they go to memory
PACED: Final = 2  # accesses issue no faster than their unit serves them

_REMEMBERED: Final = 32  # a schedule is timed as it is made, and again when it is chosen


@final
class Timer:
    """Serves one function, and the versions that rematerialisation makes of it."""

    def __init__(self, analysis: FunctionAnalysis) -> None:
        self.model = KernelModel(analysis)
        self._programs: dict[FunctionAnalysis, Program] = {}
        self._graphs: dict[tuple[Graph, int], Graph] = {}
        self._recent: list[tuple[FunctionAnalysis, list[RegionSchedule], Usages]] = []

    def usages(self, schedule: FunctionSchedule) -> Usages:
        for analysis, regions, usages in self._recent:
            if analysis is schedule.analysis and regions == schedule.regions:
                return usages
        usages = self._walk(schedule)
        self._recent.insert(0, (schedule.analysis, schedule.regions.copy(), usages))
        del self._recent[_REMEMBERED:]
        return usages

    def _walk(self, schedule: FunctionSchedule) -> Usages:
        walk = self.model.walk(self._program(schedule), schedule.instructions())
        for order in schedule.regions:
            if over := int(schedule.reg_limits.spilled(order.peak)):
                block = order.graph.region.block
                walk.spilled[block] = max(walk.spilled.get(block, 0), over)
        return self.model.usages(walk)

    def time(self, schedule: FunctionSchedule, waves: int) -> Time:
        return self.usages(schedule).time(waves)

    def retimed(self, schedule: FunctionSchedule, index: int, mode: int) -> RegionSchedule:
        """A region's order, on a graph that has the model's latencies."""
        graph = schedule.analysis.graphs()[index]
        retimed = self._graphs.get((graph, mode))
        if retimed is None:
            retimed = self._graphs[graph, mode] = self._retime(schedule, graph, mode)
        return RegionSchedule(retimed, schedule.regions[index].nodes)

    def _program(self, schedule: FunctionSchedule) -> Program:
        program = self._programs.get(schedule.analysis)
        if program is None:
            function = schedule.analysis.function
            program = self._programs[schedule.analysis] = program_of(function, self.model.table)
        return program

    def _retime(self, schedule: FunctionSchedule, graph: Graph, mode: int) -> Graph:
        """Graphs count in turns of issue."""
        table, costs = self.model.table, self._program(schedule).costs
        turn: i64 = table.hardware.turn
        load: i64 = self.model.cases[mode & FAR].load
        first, successors = graph.region.first, graph.successors
        latency, edges = filled(graph.size, 0), Edges(graph.size)
        for node in range(graph.size):
            cost = costs[first + node]
            clocks = cost.latency
            if cost.kind < COUNTERS:
                clocks = cost.busy + (load if cost.kind <= STORE else i64(table.hardware.lds))
            latency[node] = (clocks + turn - 1) // turn
            passes_fences = cost.kind in (LOAD, STORE) and not table.fences_wait_for_loads()
            for edge in range(successors.start[node], successors.start[node + 1]):
                later = successors.node[edge]
                waits = successors.latency[edge] > 0
                if passes_fences and costs[first + later].kind == FENCE:
                    waits = False
                edges.add(node, later, latency[node] if waits else i64(0))
        retimed = Graph(
            schedule.analysis.function, graph.region, edges, graph.values, graph.cluster
        )
        for node in range(graph.size):
            cost = costs[first + node]
            holds = cost.busy // turn if cost.kind >= COUNTERS or mode & PACED else i64(0)
            retimed.set_timing(node, cost.issue // turn, latency[node], cost.unit, holds)
        return retimed
