"""All that is known of a function before scheduling. Every strategy of a run shares it."""

from collections.abc import Callable
from functools import partial
from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.liveness import Liveness
from scheduler_core.analysis.loops import Loops
from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.analysis.pressure import highest
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.check.rematerialisation import check_rematerialisation
from scheduler_core.check.schedule import ScheduleChecker
from scheduler_core.dag.asm_spacing import spacing
from scheduler_core.dag.builder import GraphBuilder
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.regions import find_regions
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.edit import Reordering, reordered
from scheduler_core.mir.function import Function
from scheduler_core.mir.printer import print_function
from scheduler_core.mir.steps import print_steps
from scheduler_core.support.arrays import counting
from scheduler_core.support.kinds import Position, Pressure
from scheduler_core.target.limits import FunctionLimits


@final
class FunctionAnalysis:
    def __init__(
        self,
        function: Function,
        module: IrModule,
        limits: FunctionLimits,
        memory: MemoryFacts,
        loops: Loops,
    ) -> None:
        self.function = function
        self.module = module
        self.limits = limits
        self.memory = memory
        source = module.function(function.name)
        is_marked = not source and function.document.field("isEntryFunction") == "true"
        self.is_kernel = source.is_entry if source else is_marked
        self.loops = loops
        self.liveness = Liveness(function)
        self.profile = PressureProfile(function, self.liveness, counting(function.size()))
        self.checker = ScheduleChecker(function, memory)
        self.regions = find_regions(function)
        self._graphs: list[Graph] = []
        # Most versions are dropped again, so edits are checked when a schedule of one is.
        self._unchecked: list[Callable[[], None]] = []

    def in_order(self, order: vec[i64]) -> "FunctionAnalysis":
        """The version that has this order as its own."""
        reordering = PressureProfile(self.function, self.liveness, order).reordering()
        check = partial(self.checker.check, reordering)
        return self._version(reordered(self.function, reordering), check)

    def rematerialised(self, function: Function, origins: list[int]) -> "FunctionAnalysis":
        """The version with recomputed values. `origins` are as the check of those takes them."""
        check = partial(check_rematerialisation, self.function, function, origins)
        return self._version(function, check)

    def check(self, reordering: Reordering) -> None:
        """Raises IllegalScheduleError unless this order, and every edit before it, is legal."""
        while self._unchecked:
            self._unchecked[0]()
            del self._unchecked[0]
        self.checker.check(reordering)

    def graphs(self) -> list[Graph]:
        """One for each region."""
        if self.regions and not self._graphs:
            builder = GraphBuilder(
                self.function, self.liveness, self.profile, self.memory, self.limits.target
            )
            self._graphs = [builder.build(region) for region in self.regions]
        return self._graphs

    def fixed_peak(self) -> Pressure:
        """The packed peak at the instructions that belong to no region."""
        peak: Pressure = 0
        position: Position = 0
        for region in self.regions:
            for outside in range(position, region.first):
                peak = highest(peak, self.profile.at[outside])
            position = region.end
        for outside in range(position, self.function.size()):
            peak = highest(peak, self.profile.at[outside])
        return peak

    def _version(self, function: Function, check: Callable[[], None]) -> "FunctionAnalysis":
        version = FunctionAnalysis(function, self.module, self.limits, self.memory, self.loops)
        version._unchecked = [*self._unchecked, check]
        return version


@final
class VerifiedSchedule:
    """An order of a whole function that has passed the legality check. Only this gets printed."""

    def __init__(
        self, analysis: FunctionAnalysis, order: vec[i64], pins: frozenset[int] = frozenset()
    ) -> None:
        self.analysis = analysis
        self.profile = analysis.profile
        if order != self.profile.order:
            self.profile = PressureProfile(analysis.function, analysis.liveness, order)
        self._reordering = self.profile.reordering()
        analysis.check(self._reordering)
        self._reordering.pins = pins
        self._reordering.gaps = spacing(analysis.function, order, analysis.limits.target)

    def text(self) -> str:
        return print_function(self.analysis.function, self._reordering)

    def steps(self) -> str:
        return print_steps(self.analysis.function, self._reordering)
