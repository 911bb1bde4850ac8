"""A function's schedule while a strategy works on it: one order for each region."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.hints.attributes import hint_fields
from scheduler_core.analysis.pressure import fits, highest
from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.dag.pressure_query import PressureQuery, QueryRouting
from scheduler_core.mir.function_info import with_fields
from scheduler_core.mir.module import Document
from scheduler_core.model.function_model import FunctionModel
from scheduler_core.model.kernel import KernelModel
from scheduler_core.model.latencies import FAR
from scheduler_core.model.usages import Usages
from scheduler_core.model.walk import Walk
from scheduler_core.sched.issue_clock import region_stalls
from scheduler_core.sched.list_scheduler import list_schedule
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.sched.policy import Policy
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.support.arrays import counting
from scheduler_core.support.kinds import Pressure


@final
class Figures:
    """What has been worked out for one set of orders. Each is -1 or None until it is asked for."""

    def __init__(self) -> None:
        self.peak: Pressure = -1
        self.allocation: Pressure = -1
        self.weighted_cycles = -1
        self.usages: Usages | None = None


@final
class FunctionSchedule:
    """An order for each region of a function, with its occupancy record.

    Its orders never change. A stage changes the record only of a copy that it has made.
    """

    def __init__(
        self,
        model: FunctionModel,
        regions: list[RegionSchedule],
        record: OccupancyRecord,
        routing: QueryRouting,
    ) -> None:
        self.model = model
        self.analysis = model.analysis
        self.reg_limits = model.reg_limits
        self.regions = regions
        self.record = record
        self.routing = routing
        self.figures = Figures()
        self.given: FunctionSchedule | None = None  # in the input order, if this is another
        self.rematerialised = 0
        # The indices of the regions that more registers might shorten; None if any might.
        self.confined: list[int] | None = None
        self.pins: frozenset[int] = frozenset()
        self._verified: VerifiedSchedule | None = None

    def with_regions(self, regions: list[RegionSchedule]) -> "FunctionSchedule":
        other = FunctionSchedule(self.model, regions, self.record.copy(), self.routing)
        other.given, other.rematerialised = self.given or self, self.rematerialised
        if regions == self.regions:
            other.figures, other.confined = self.figures, self.confined
        return other

    def with_region(self, index: int, order: RegionSchedule) -> "FunctionSchedule":
        return self.with_regions([*self.regions[:index], order, *self.regions[index + 1 :]])

    def copy(self) -> "FunctionSchedule":
        return self.with_regions(self.regions)

    def limited(self, waves: int, reason: str) -> "FunctionSchedule":
        """A copy whose record is at most `waves`."""
        other = self.copy()
        other.record.limit(waves, reason)
        return other

    def reschedule(
        self, order: RegionSchedule, policy: Policy, limit: Pressure, assumed: int = FAR
    ) -> RegionSchedule:
        query = PressureQuery(self.analysis, order.graph, policy.bottom_up, self.routing)
        return list_schedule(order, self.model.latencies(assumed), policy, limit, query)

    def stalls(self, order: RegionSchedule, assumed: int = FAR) -> i64:
        return region_stalls(order.graph, self.model.latencies(assumed), order.nodes)

    def instructions(self) -> vec[i64]:
        instructions = counting(self.analysis.function.size())
        for order in self.regions:
            order.write(instructions)
        return instructions

    def has_order_of(self, other: "FunctionSchedule") -> bool:
        return self.analysis is other.analysis and self.instructions() == other.instructions()

    def over_limit(self, limit: Pressure) -> list[int]:
        """The indices of the regions that do not fit, by falling pressure."""
        over = [at for at, order in enumerate(self.regions) if not fits(order.peak, limit)]
        ranks = {at: self.reg_limits.rank(self.regions[at].peak) for at in over}
        return sorted(over, key=ranks.__getitem__, reverse=True)

    def peak(self) -> Pressure:
        if self.figures.peak < 0:
            peak = self.model.fixed_peak if self.regions else self.analysis.profile.peak
            for order in self.regions:
                peak = highest(peak, order.peak)
            self.figures.peak = peak
        return self.figures.peak

    def allocation(self) -> Pressure:
        """The packed registers that LLVM's allocator is forecast to use."""
        if self.figures.allocation < 0:
            peaks = self.analysis.profile.at[:]
            for order in self.regions:
                position = order.graph.region.first
                for pressure in order.peaks():
                    peaks[position] = pressure
                    position += 1
            self.figures.allocation = self.model.allocator().forecast(
                self.instructions(), peaks, self.peak(), self.record.min_allowed()
            )
        return self.figures.allocation

    def weighted_cycles(self) -> int:
        if self.figures.weighted_cycles < 0:
            self.figures.weighted_cycles = self.model.cycles(self.instructions())[1]
        return self.figures.weighted_cycles

    def walk(self, kernel: KernelModel | None = None) -> Walk:
        walk = (kernel or self.model.kernel()).walk(self.model.program(), self.instructions())
        for order in self.regions if self.reg_limits.excess(self.peak()) else []:
            if over := int(self.reg_limits.spilled(order.peak)):
                block = order.graph.region.block
                walk.spilled[block] = max(walk.spilled.get(block, 0), over)
        return walk

    def usages(self) -> Usages:
        """What it needs of each unit, from which its time at any count of waves follows."""
        usages = self.figures.usages
        if usages is None:
            usages = self.figures.usages = self.model.kernel().usages(self.walk())
        return usages

    def verified(self) -> VerifiedSchedule:
        """This schedule, once it has passed the legality check. Raises IllegalScheduleError."""
        if self._verified is None:
            self._verified = VerifiedSchedule(self.analysis, self.instructions(), self.pins)
        return self._verified

    def document(self) -> Document:
        """Its checked MIR, with our hints and occupancy record for the passes after us."""
        fields = hint_fields(self.record.hints) | {"occupancy": str(self.record.get())}
        return Document(self.analysis.function.name, with_fields(self.verified().text(), fields))


def input_schedule(
    model: FunctionModel, record: OccupancyRecord, routing: QueryRouting
) -> FunctionSchedule:
    regions = [RegionSchedule(graph, graph.input_order) for graph in model.analysis.graphs()]
    return FunctionSchedule(model, regions, record, routing)
