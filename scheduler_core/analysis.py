"""All that is known of a function before scheduling. Every strategy of a run shares it."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.arrays import counting
from scheduler_core.check.schedule import ScheduleChecker
from scheduler_core.dag.builder import GraphBuilder
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.regions import find_regions
from scheduler_core.ir.module import IrModule
from scheduler_core.memory_facts import MemoryFacts
from scheduler_core.mir.function import Function
from scheduler_core.mir.loops import Loops
from scheduler_core.mir.module import Document
from scheduler_core.mir.parser import parse_function
from scheduler_core.mir.printer import print_function
from scheduler_core.pressure.liveness import Liveness
from scheduler_core.pressure.packed import highest
from scheduler_core.pressure.trace import Trace
from scheduler_core.target.instructions import instruction_set
from scheduler_core.target.limits import FunctionLimits


@final
class Analysis:
    def __init__(self, function: Function, module: IrModule, limits: FunctionLimits) -> None:
        self.function = function
        self.module = module
        self.limits = limits
        self.liveness = Liveness(function)
        self.loops = Loops(function)
        self.trace = Trace(function, self.liveness, counting(function.size()))
        self.memory = MemoryFacts(function, module)
        self.checker = ScheduleChecker(function, self.memory)
        self.regions = find_regions(function)
        self._graphs: list[Graph] = []

    def of_text(self, text: str) -> "Analysis":
        """The analysis of another version of this function."""
        document = Document(self.function.name, text)
        function = parse_function(document, instruction_set(self.limits.target.name))
        return Analysis(function, self.module, self.limits)

    def graphs(self) -> list[Graph]:
        """One for each region."""
        if self.regions and not self._graphs:
            cluster_stores = self.limits.target.generation >= 11
            builder = GraphBuilder(
                self.function, self.liveness, self.trace, self.memory, cluster_stores
            )
            self._graphs = [builder.build(region) for region in self.regions]
        return self._graphs

    def fixed_peak(self) -> i64:
        """The packed peak at the instructions that belong to no region."""
        peak: i64 = 0
        position: i64 = 0
        for region in self.regions:
            for outside in range(position, region.first):
                peak = highest(peak, self.trace.at[outside])
            position = region.end
        for outside in range(position, self.function.size()):
            peak = highest(peak, self.trace.at[outside])
        return peak


@final
class CheckedOrder:
    """An order of a whole function that has passed the legality check. Only this gets printed."""

    def __init__(self, analysis: Analysis, order: vec[i64]) -> None:
        self.analysis = analysis
        self.trace = Trace(analysis.function, analysis.liveness, order)
        self._layout = self.trace.layout()
        analysis.checker.check(self._layout)

    def text(self) -> str:
        return print_function(self.analysis.function, self._layout)
