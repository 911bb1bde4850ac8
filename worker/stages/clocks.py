"""Adds to a kernel's figures what llc does not say: its times, findings and whether it launches."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from scheduler_core.asm.metadata import KernelWithArguments
from scheduler_core.errors import InputError
from scheduler_core.launch.execution import Execution
from scheduler_core.model.workload import Profile
from scheduler_core.results import Allocated, Listing
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.text import symbol_of
from worker.compilers.interface import Compiled
from worker.listings import listing_of
from worker.llvm.assembly import CompiledFunction, kernel_metadata


class KernelClocks:
    def __init__(self, launches: Mapping[str, Launch]) -> None:
        self._launches = launches
        self._limits: dict[str, FunctionLimits] = {}
        self._metadata: dict[str, KernelWithArguments] | None = None  # no schedule changes it
        self._profiled: dict[str, Execution] = {}
        self._timed: dict[tuple[str, CompiledFunction], Allocated] = {}
        self._listed: dict[str, Listing] = {}

    def add(self, name: str, limits: FunctionLimits) -> None:
        self._limits[name] = limits

    def is_timed(self, name: str) -> bool:
        return name in self._limits

    def profile(self, direct: Compiled, name: str) -> Profile | None:
        """Runs LLVM's code, for a search and for all of its candidates."""
        execution = self.execute(direct, name)
        if execution is None or (function := direct.function(name)) is None:
            return None
        self._profiled[name], self._timed[name, function] = execution, execution.figures()
        return execution.profile()

    def figures(self, compiled: Compiled, name: str) -> Allocated:
        function = compiled.function(name)
        if function is None:
            return Allocated()
        if (name, function) not in self._timed:
            execution = self.execute(compiled, name)
            self._timed[name, function] = execution.figures() if execution else function.figures
        return self._timed[name, function]

    def listing(self, compiled: Compiled, name: str) -> Listing | None:
        """None for what is no kernel."""
        function, limits = compiled.function(name), self._limits.get(name)
        if function is None or limits is None:
            return None
        if function.assembly not in self._listed:
            self._listed[function.assembly] = listing_of(function.assembly, limits.target.wave_size)
        return self._listed[function.assembly]

    def of_candidate(self, compiled: Compiled, name: str) -> Allocated:
        """Its figures, with the time for a wave that goes the way that LLVM's code went."""
        function, profiled = compiled.function(name), self._profiled.get(name)
        if not (function and function.figures.waves and profiled):
            return self.figures(compiled, name)
        time = profiled.time_of_version(function.assembly, function.figures)
        return replace(function.figures, time=time) if time else self.figures(compiled, name)

    def execute(self, compiled: Compiled, name: str) -> Execution | None:
        """None for what is no kernel, or has no waves."""
        function, limits = compiled.function(name), self._limits.get(name)
        if function is None or limits is None or not function.figures.waves:
            return None
        figures, abi = function.figures, self._abi(compiled, function, name, limits)
        figures = replace(
            figures, can_launch=limits.can_launch(figures.vgpr or 0, figures.agpr or 0)
        )
        return Execution(
            function.assembly, figures, limits, abi, self._launches.get(name, Launch())
        )

    def _abi(
        self, compiled: Compiled, function: CompiledFunction, name: str, limits: FunctionLimits
    ) -> KernelAbi:
        if self._metadata is None:
            self._metadata = {}
            with suppress(InputError):  # the launch then says how much was assumed
                self._metadata = kernel_metadata(compiled.assembly)
        metadata = self._metadata.get(symbol_of(name))
        if metadata is None or function.descriptor is None:
            return KernelAbi(largest_size=limits.workgroup_size[1])
        return metadata.abi_with(function.descriptor)
