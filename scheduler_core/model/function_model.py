"""The machine model of one version of a function. Each part is built when it is first needed."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.model.allocation.first_fit import Allocator
from scheduler_core.model.costs import cost_table
from scheduler_core.model.kernel import KernelModel
from scheduler_core.model.latencies import FAR, PACED, Latencies
from scheduler_core.model.program import Program, program_of
from scheduler_core.model.register_limits import RegisterLimits
from scheduler_core.model.wave import Wave, cases
from scheduler_core.model.workload import Profile


@final
class FunctionModel:
    """A function as the machine model sees it.

    `original` is that of the function as given. Its versions share what no edit changes.
    """

    def __init__(self, analysis: FunctionAnalysis, original: "FunctionModel | None" = None) -> None:
        self.analysis = analysis
        self.table = cost_table(analysis.limits.target)
        self.reg_limits: RegisterLimits = (
            original.reg_limits if original else RegisterLimits(analysis.limits)
        )
        self.fixed_peak = analysis.fixed_peak()
        self._original = original
        self._kernel: KernelModel | None = None
        self._program: Program | None = None
        self._allocator: Allocator | None = None
        self._latencies: list[Latencies | None] = [None] * ((FAR | PACED) + 1)

    def version(self, analysis: FunctionAnalysis) -> "FunctionModel":
        return FunctionModel(analysis, self._original or self)

    def profiled(self, profile: Profile) -> "FunctionModel":
        """The same function, with the work that a run of it has shown."""
        model = FunctionModel(self.analysis)
        model._kernel, model._program = KernelModel(self.analysis, profile), self.program()
        return model

    def kernel(self) -> KernelModel:
        if self._kernel is None:
            self._kernel = self._original.kernel() if self._original else KernelModel(self.analysis)
        return self._kernel

    def program(self) -> Program:
        if self._program is None:
            self._program = program_of(self.analysis.function, self.table)
        return self._program

    def allocator(self) -> Allocator:
        if self._allocator is None:
            self._allocator = Allocator(self.analysis)
        return self._allocator

    def latencies(self, assumed: int) -> Latencies:
        found = self._latencies[assumed]
        if found is None:
            found = Latencies(self.program(), self.table.hardware, assumed)
            self._latencies[assumed] = found
        return found

    def cycles(self, order: vec[i64], assumed: int = FAR) -> tuple[int, int]:
        """The cycles of one wave alone: the sum over blocks, and that weighted by their frequency.

        A block that loops to itself counts its second trip, which waits for the loads of the first.
        """
        loops, turn = self.analysis.loops, self.table.hardware.turn
        wave = Wave(self.program(), self.table, cases(self.table.hardware)[assumed])
        total = weighted = 0
        for index, block in enumerate(self.analysis.function.blocks):
            wave.enter(loops.depth[index] > 0)
            start = wave.now
            for _ in range(2 if index in block.successors else 1):
                start, position = wave.now, block.first
                while position < block.end:
                    position = wave.run(order, position, block.end) + 1
            total += int(wave.now - start)
            weighted += int(wave.now - start) * loops.frequency(index)
        return total // turn, weighted // turn
