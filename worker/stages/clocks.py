"""Adds to a kernel's figures what llc does not say: its times, findings and whether it launches."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from scheduler_core.asm.metadata import KernelWithArguments
from scheduler_core.errors import InputError
from scheduler_core.launch.execution import Execution
from scheduler_core.model.workload import Profile
from scheduler_core.results import Allocated, Listing, RecordedTime
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch
from scheduler_core.text import symbol_of
from worker.compilers.interface import Compiled
from worker.listings import listing_of
from worker.llvm.assembly import CompiledFunction, kernel_metadata
from worker.protocol import RecordedLaunches
from worker.stages.launch_mix import LaunchMix, RunnableCode, mix_of, weigh_launches
from worker.stages.timed_text import timed_text


class KernelClocks:
    def __init__(self, launches: Mapping[str, Launch], usual_lds_bytes: int = 0) -> None:
        """`usual_lds_bytes` are given to a launch that does not say how many it has."""
        self._mixes = {name: LaunchMix(launch) for name, launch in launches.items()}
        self._usual_lds_bytes = usual_lds_bytes
        self._limits: dict[str, FunctionLimits] = {}
        self._metadata: dict[str, KernelWithArguments] | None = None  # no schedule changes it
        self._profiled: dict[str, Execution] = {}
        self._timed: dict[tuple[str, CompiledFunction, str], Allocated] = {}  # see `_key`
        self._listed: dict[str, Listing] = {}

    @property
    def launches(self) -> dict[str, Launch]:
        """By kernel, the launch with the most time."""
        return {name: mix.main for name, mix in self._mixes.items()}

    def for_other_limits(self) -> "KernelClocks":
        """Clocks with the same launches, to which no kernel has been added."""
        other = KernelClocks({}, self._usual_lds_bytes)
        other._mixes = self._mixes
        return other

    def weigh(
        self, direct: Compiled, name: str, limits: FunctionLimits, recorded: RecordedLaunches
    ) -> None:
        """Runs LLVM's code on a kernel's recorded launches, to choose those that count."""
        function = direct.function(name)
        if function and function.figures.waves:
            code, given = self._code(direct, function, name, limits), self._mix(name).main
            self._mixes[name], figures = weigh_launches(given, recorded, code)
            self._timed[_key(direct, name, function)] = figures

    def adopt(self, name: str, recorded: RecordedLaunches, weighed: RecordedTime) -> None:
        """Takes the launches that count from an earlier task, so that the two can be compared."""
        self._mixes[name] = mix_of(recorded, weighed)

    def add(self, name: str, limits: FunctionLimits) -> None:
        self._limits[name] = limits

    def is_timed(self, name: str) -> bool:
        return name in self._limits

    def profile(self, direct: Compiled, name: str) -> Profile | None:
        """Runs LLVM's code, for a search and for all of its candidates."""
        execution = self.execute(direct, name)
        if execution is None or (function := direct.function(name)) is None:
            return None
        if (key := _key(direct, name, function)) not in self._timed:
            self._timed[key] = execution.figures()
        if self._timed[key].no_time:
            return None
        self._profiled[name] = execution
        return execution.profile()

    def figures(self, compiled: Compiled, name: str) -> Allocated:
        function = compiled.function(name)
        if function is None:
            return Allocated()
        if (key := _key(compiled, name, function)) not in self._timed:
            code = self._runnable(compiled, name)
            self._timed[key] = self._mix(name).figures(code) if code else function.figures
        return self._timed[key]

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
        time = profiled.time_of_version(timed_text(compiled, name), function.figures)
        return replace(function.figures, time=time) if time else self.for_search(compiled, name)

    def for_search(self, compiled: Compiled, name: str) -> Allocated:
        """Its figures, with a wave's time as candidates have it: among the waves of its launch."""
        figures, profiled = self.figures(compiled, name), self._profiled.get(name)
        if not (figures.time and profiled and profiled.most_waves() < figures.time.waves):
            return figures
        execution = self.execute(compiled, name)
        return replace(figures, time=execution.time_in_launch()) if execution else figures

    def execute(self, compiled: Compiled, name: str) -> Execution | None:
        """A run of the main launch. None for what is no kernel, or cannot be timed on it."""
        code, mix = self._runnable(compiled, name), self._mix(name)
        return code.execute(mix.main) if code and not mix.no_time else None

    def _mix(self, name: str) -> LaunchMix:
        return self._mixes.get(name, LaunchMix(Launch()))

    def _runnable(self, compiled: Compiled, name: str) -> RunnableCode | None:
        """None for what is no kernel, or has no waves."""
        function, limits = compiled.function(name), self._limits.get(name)
        if function is None or limits is None or not function.figures.waves:
            return None
        return self._code(compiled, function, name, limits)

    def _code(
        self, compiled: Compiled, function: CompiledFunction, name: str, limits: FunctionLimits
    ) -> RunnableCode:
        """`limits` are those of the main launch."""
        figures, main = function.figures, self._mix(name).main

        def limits_at(launch: Launch) -> FunctionLimits:
            return limits if launch == main else _relaunched(limits, launch, self._usual_lds_bytes)

        def figures_within(own: FunctionLimits) -> Allocated:
            return replace(figures, can_launch=own.can_launch(figures.vgpr or 0, figures.agpr or 0))

        abi = self._abi(compiled, function, name, limits)
        return RunnableCode(timed_text(compiled, name), abi, limits_at, figures_within)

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


def _key(
    compiled: Compiled, name: str, function: CompiledFunction
) -> tuple[str, CompiledFunction, str]:
    """Two compiles may give a kernel the same code, and its callees other code."""
    return name, function, timed_text(compiled, name)


def _relaunched(limits: FunctionLimits, launch: Launch, usual_lds_bytes: int) -> FunctionLimits:
    """The limits of the same kernel in another launch."""
    static = limits.lds_bytes - limits.dynamic_lds_bytes
    return FunctionLimits(
        limits.target,
        limits.attributes,
        "amdgpu_kernel",
        static,
        launch.dynamic_lds(static, usual_lds_bytes),
        limits.extra_sgprs,
        launch.workgroup_size,
    )
