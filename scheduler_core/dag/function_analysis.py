"""All that is known of a function before scheduling. Every strategy of a run shares it."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.compiler_aliasing import CompilerAliasing
from scheduler_core.analysis.liveness import Liveness
from scheduler_core.analysis.loops import Loops
from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.analysis.pressure import highest
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.check.schedule import ScheduleChecker
from scheduler_core.dag.builder import GraphBuilder
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.regions import find_regions
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function import Function
from scheduler_core.mir.module import Document
from scheduler_core.mir.parser import parse_function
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
        aliasing: CompilerAliasing,
        origins: list[int] | None = None,
    ) -> None:
        self.function = function
        self.module = module
        self.limits = limits
        self.liveness = Liveness(function)
        self.loops = Loops(function.blocks)
        self.profile = PressureProfile(function, self.liveness, counting(function.size()))
        self.memory = MemoryFacts(function, module, aliasing, origins)
        self.checker = ScheduleChecker(function, self.memory)
        self.regions = find_regions(function)
        self.given = function  # as it came from LLVM, before any rematerialisation
        self._origins = origins
        self._graphs: list[Graph] = []

    def origins(self) -> list[int]:
        """By instruction: the one of `given` that it is, or the complement of that for a copy."""
        return self._origins or list(range(self.function.size()))

    def of_text(self, text: str, origins: list[int]) -> "FunctionAnalysis":
        """The analysis of another version of this function, whose `origins` are in this one."""
        document = Document(self.function.name, text)
        function = parse_function(document, self.function.instruction_set)
        ours = self.origins()
        in_given = [ours[at] if at >= 0 else min(ours[~at], ~ours[~at]) for at in origins]
        version = FunctionAnalysis(
            function, self.module, self.limits, self.memory.compiler, in_given
        )
        version.given = self.given
        return version

    def graphs(self) -> list[Graph]:
        """One for each region."""
        if self.regions and not self._graphs:
            cluster_stores = self.limits.target.generation >= 11
            builder = GraphBuilder(
                self.function, self.liveness, self.profile, self.memory, cluster_stores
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


@final
class VerifiedSchedule:
    """An order of a whole function that has passed the legality check. Only this gets printed."""

    def __init__(
        self, analysis: FunctionAnalysis, order: vec[i64], pins: frozenset[int] = frozenset()
    ) -> None:
        self.analysis = analysis
        self.profile = PressureProfile(analysis.function, analysis.liveness, order)
        self._reordering = self.profile.reordering()
        analysis.checker.check(self._reordering)
        self._reordering.pins = pins

    def text(self) -> str:
        return print_function(self.analysis.function, self._reordering)

    def steps(self) -> str:
        analysis = self.analysis
        return print_steps(analysis.given, analysis.function, analysis.origins(), self._reordering)

    def reanalysed(self) -> FunctionAnalysis:
        """The function as it stands in this order."""
        return self.analysis.of_text(self.text(), [int(each) for each in self.profile.order])
