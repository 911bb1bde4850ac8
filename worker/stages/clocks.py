"""Adds what llc does not say of a kernel to its figures: its time, and whether it can launch."""

from msgspec.structs import replace

from scheduler_core.model.kernel import KernelModel
from scheduler_core.results import Allocated
from worker.compilers.interface import Compiled
from worker.llvm.assembly import CompiledFunction


class KernelClocks:
    def __init__(self) -> None:
        self._models: dict[str, KernelModel] = {}
        self._timed: dict[tuple[str, CompiledFunction], Allocated] = {}

    def add(self, name: str, model: KernelModel) -> None:
        self._models[name] = model

    def figures(self, compiled: Compiled, name: str) -> Allocated:
        function, model = compiled.function(name), self._models.get(name)
        if function is None or model is None or not function.figures.waves:
            return compiled.figures(name)
        if (name, function) not in self._timed:
            time = model.time_of(function.assembly, function.figures)
            counts = function.figures.vgpr or 0, function.figures.agpr or 0
            launches = model.limits.can_launch(*counts)
            self._timed[name, function] = replace(function.figures, time=time, can_launch=launches)
        return self._timed[name, function]
