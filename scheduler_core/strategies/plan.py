"""A function's schedule while a strategy works on it: one order for each region."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.allocation.first_fit import forecast
from scheduler_core.analysis import Analysis, CheckedOrder
from scheduler_core.arrays import counting
from scheduler_core.dag.graph import Graph
from scheduler_core.pressure.packed import highest
from scheduler_core.pressure.probe import Probe, Probing
from scheduler_core.pressure.trace import Trace
from scheduler_core.strategies.goal import Goal
from scheduler_core.strategies.list_scheduler import list_schedule
from scheduler_core.strategies.policy import Policy
from scheduler_core.target.record import OccupancyRecord


@final
class Order:
    """One order of one region. It is never changed: a stage proposes a new one."""

    def __init__(self, graph: Graph, nodes: vec[i64]) -> None:
        self.graph = graph
        self.nodes = nodes
        peak: i64 = 0
        for pressure in graph.values.profile(nodes):
            peak = highest(peak, pressure)
        self.peak = peak
        self._cycles: i64 = -1

    def cycles(self) -> i64:
        if self._cycles < 0:
            self._cycles = self.graph.cycles(self.nodes)
        return self._cycles

    def is_changed(self) -> bool:
        for position in range(len(self.nodes)):
            if self.nodes[position] != position:
                return True
        return False


@final
class Plan:
    def __init__(
        self, analysis: Analysis, orders: list[Order], record: OccupancyRecord, probing: Probing
    ) -> None:
        self.analysis = analysis
        self.orders = orders
        self.record = record
        self.probing = probing
        self.goal = Goal(analysis.limits)
        self.fixed_peak = analysis.fixed_peak()
        self.rematerialised = 0
        self._forecast: i64 = -1
        self._forecast_orders: list[Order] = []

    def copy(self) -> "Plan":
        twin = Plan(self.analysis, self.orders.copy(), self.record.copy(), self.probing)
        twin.rematerialised = self.rematerialised
        twin._forecast, twin._forecast_orders = self._forecast, self._forecast_orders
        return twin

    def peak(self) -> i64:
        peak = self.fixed_peak
        for order in self.orders:
            peak = highest(peak, order.peak)
        return peak

    def weighted_cycles(self) -> int:
        loops = self.analysis.loops
        return sum(
            [
                int(order.cycles()) * loops.frequency(order.graph.region.block)
                for order in self.orders
            ]
        )

    def reschedule(self, order: Order, policy: Policy, limit: i64) -> Order:
        analysis, graph = self.analysis, order.graph
        probe = Probe(
            analysis.function,
            analysis.liveness.reads,
            analysis.trace.live_after,
            graph,
            policy.upward,
            self.probing,
        )
        return Order(graph, list_schedule(graph, order.nodes, policy, limit, probe))

    def instructions(self) -> vec[i64]:
        instructions = counting(self.analysis.function.size())
        for order in self.orders:
            first = order.graph.region.first
            for position in range(len(order.nodes)):
                instructions[first + position] = first + order.nodes[position]
        return instructions

    def checked(self) -> CheckedOrder:
        return CheckedOrder(self.analysis, self.instructions())

    def allocation(self) -> i64:
        """The packed registers that LLVM's allocator is forecast to use."""
        if self._forecast_orders != self.orders or self._forecast < 0:
            analysis = self.analysis
            trace = Trace(analysis.function, analysis.liveness, self.instructions())
            self._forecast = forecast(analysis, trace, self.record.min_allowed())
            self._forecast_orders = self.orders.copy()
        return self._forecast


def plan_as_written(analysis: Analysis, record: OccupancyRecord, probing: Probing) -> Plan:
    orders = [Order(graph, graph.input_order) for graph in analysis.graphs()]
    return Plan(analysis, orders, record, probing)
