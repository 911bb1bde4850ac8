"""A function's schedule while a strategy works on it: one order for each region."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.hints.attributes import hint_fields
from scheduler_core.analysis.pressure import highest
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.function_analysis import FunctionAnalysis, VerifiedSchedule
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.pressure_query import PressureQuery, QueryRouting
from scheduler_core.mir.function_info import with_fields
from scheduler_core.mir.module import Document
from scheduler_core.model.allocation.first_fit import forecast
from scheduler_core.model.issue import region_cycles
from scheduler_core.model.register_limits import RegisterLimits
from scheduler_core.sched.list_scheduler import list_schedule
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.sched.policy import Policy
from scheduler_core.support.arrays import counting
from scheduler_core.support.kinds import Pressure


@final
class RegionSchedule:
    """One order of one region. It is never changed: a stage proposes a new one."""

    def __init__(self, graph: Graph, nodes: vec[i64]) -> None:
        self.graph = graph
        self.nodes = nodes
        peak: Pressure = 0
        for pressure in graph.values.profile(nodes):
            peak = highest(peak, pressure)
        self.peak = peak
        self._cycles: i64 = -1

    def cycles(self) -> i64:
        if self._cycles < 0:
            self._cycles = region_cycles(self.graph, self.nodes)
        return self._cycles

    def is_changed(self) -> bool:
        for position in range(len(self.nodes)):
            if self.nodes[position] != position:
                return True
        return False


@final
class FunctionSchedule:
    def __init__(
        self,
        analysis: FunctionAnalysis,
        regions: list[RegionSchedule],
        record: OccupancyRecord,
        routing: QueryRouting,
    ) -> None:
        self.analysis = analysis
        self.regions = regions
        self.record = record
        self.routing = routing
        self.reg_limits = RegisterLimits(analysis.limits)
        self.fixed_peak = analysis.fixed_peak()
        self.rematerialised = 0
        self.pins: frozenset[int] = frozenset()  # a copy has none, since its order may change
        self._verified: VerifiedSchedule | None = None
        self._verified_regions: list[RegionSchedule] = []
        self._forecast: i64 = -1
        self._forecast_regions: list[RegionSchedule] = []

    def copy(self) -> "FunctionSchedule":
        twin = FunctionSchedule(
            self.analysis, self.regions.copy(), self.record.copy(), self.routing
        )
        twin.rematerialised = self.rematerialised
        twin._forecast, twin._forecast_regions = self._forecast, self._forecast_regions
        return twin

    def peak(self) -> Pressure:
        peak = self.fixed_peak
        for order in self.regions:
            peak = highest(peak, order.peak)
        return peak

    def has_order_of(self, other: "FunctionSchedule") -> bool:
        return self.analysis is other.analysis and self.instructions() == other.instructions()

    def highest_first(self) -> list[int]:
        """The indices of the regions, by falling pressure."""
        ranks = [self.reg_limits.rank(order.peak) for order in self.regions]
        return sorted(range(len(ranks)), key=ranks.__getitem__, reverse=True)

    def weighted_cycles(self) -> int:
        loops = self.analysis.loops
        return sum(
            [
                int(order.cycles()) * loops.frequency(order.graph.region.block)
                for order in self.regions
            ]
        )

    def reschedule(self, order: RegionSchedule, policy: Policy, limit: Pressure) -> RegionSchedule:
        analysis, graph = self.analysis, order.graph
        query = PressureQuery(
            analysis.function,
            analysis.liveness.reads,
            analysis.profile.live_after,
            graph,
            policy.bottom_up,
            self.routing,
        )
        return RegionSchedule(graph, list_schedule(graph, order.nodes, policy, limit, query))

    def instructions(self) -> vec[i64]:
        instructions = counting(self.analysis.function.size())
        for order in self.regions:
            first = order.graph.region.first
            for position in range(len(order.nodes)):
                instructions[first + position] = first + order.nodes[position]
        return instructions

    def verified(self) -> VerifiedSchedule:
        """Raises IllegalScheduleError."""
        if self._verified is None or self._verified_regions != self.regions:
            self._verified = VerifiedSchedule(self.analysis, self.instructions(), self.pins)
            self._verified_regions = self.regions.copy()
        return self._verified

    def document(self) -> Document:
        """Verified, and with our hints and occupancy record for the passes after us."""
        fields = hint_fields(self.record.hints) | {"occupancy": str(self.record.get())}
        return Document(self.analysis.function.name, with_fields(self.verified().text(), fields))

    def allocation(self) -> Pressure:
        """The packed registers that LLVM's allocator is forecast to use."""
        if self._forecast_regions != self.regions or self._forecast < 0:
            analysis = self.analysis
            profile = PressureProfile(analysis.function, analysis.liveness, self.instructions())
            self._forecast = forecast(analysis, profile, self.record.min_allowed())
            self._forecast_regions = self.regions.copy()
        return self._forecast


def input_schedule(
    analysis: FunctionAnalysis, record: OccupancyRecord, routing: QueryRouting
) -> FunctionSchedule:
    regions = [RegionSchedule(graph, graph.input_order) for graph in analysis.graphs()]
    return FunctionSchedule(analysis, regions, record, routing)
