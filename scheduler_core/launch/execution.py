"""One kernel's final code, run for one launch: its times, its findings and its profile."""

from math import prod
from typing import Final, final

from msgspec.structs import replace

from scheduler_core.asm.calls import CALLEE_LABEL
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.sample import Sample
from scheduler_core.execution.steps import READS, SCALAR_ACCESS, WRITES
from scheduler_core.execution.trace import ADDRESSES, ANGLES, BRANCHES, CALLS, TRIPS, UNFINISHED
from scheduler_core.launch.caches import demands_of
from scheduler_core.launch.constants import USUAL, Conditions
from scheduler_core.launch.estimate import estimate, extremes
from scheduler_core.launch.findings import Inspection
from scheduler_core.launch.hot_loop import hot_loop
from scheduler_core.launch.more_waves import Timed, more_waves
from scheduler_core.launch.no_time import reason_for_no_time
from scheduler_core.launch.prices import Pricing
from scheduler_core.launch.profile import Profiler
from scheduler_core.launch.residency import Residency, Resources
from scheduler_core.launch.timing import LaunchTimer
from scheduler_core.model.assembly import Assembly
from scheduler_core.model.costs import CACHE, cost_table
from scheduler_core.model.path import bounded
from scheduler_core.model.usages import Usages, usages_of
from scheduler_core.model.walk import Walk
from scheduler_core.model.workload import Profile
from scheduler_core.results import Allocated, Assumption, LaunchTime, Time
from scheduler_core.support.arrays import counting
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch

_PRESUMED: Final[dict[int, Assumption]] = {
    BRANCHES: "branches",
    ANGLES: "angles",
    TRIPS: "trips",
    ADDRESSES: "addresses",
    CALLS: "calls",
    UNFINISHED: "unfinished",
}


@final
class Execution:
    def __init__(
        self,
        text: str,
        figures: Allocated,
        limits: FunctionLimits,
        abi: KernelAbi,
        launch: Launch,
        live: LiveMemory | None = None,
    ) -> None:
        """`text` is the kernel's code with that of its callees, and `figures` are its registers."""
        target = limits.target
        self.table = table = cost_table(target)
        self.assembly = Assembly(text, table)
        self.sample = sample = Sample(self.assembly, target, abi, launch, live)
        self.no_time = reason_for_no_time(sample)
        used = limits.vector_registers(figures.vgpr or 0, figures.agpr or 0)
        lds_bytes = (figures.lds_bytes or 0) + limits.dynamic_lds_bytes
        resources = Resources(max(used, abi.vector_registers), figures.sgpr or 0, lds_bytes)
        self.residency = Residency(target, resources, sample.dispatch.waves, sample.busy_grid)
        self.demands = demands_of(sample, self.residency, table.hardware.line_bytes)
        program, nest = self.assembly.program, sample.code.nest
        self.walk = Walk(program, counting(len(program.costs)), nest, sample.trips(), sample.path())
        self._figures = figures
        self._limits = limits
        self._scratch_bytes = self._fetched_bytes = 0.0
        for demand in self.demands.values():
            if demand.is_scratch:
                self._scratch_bytes += demand.moved_bytes
            else:
                self._fetched_bytes += demand.unavoidable_bytes(table.hardware.line_bytes)

    def figures(self, usual: Conditions = USUAL) -> Allocated:
        """Its figures, with its time, its launch and its findings, or with why it has none."""
        if self.no_time:
            return replace(self._figures, no_time=self.no_time)
        sample, residency, dispatch = self.sample, self.residency, self.sample.dispatch
        pricing = Pricing(sample, self.demands, self.table, residency, usual)
        timer, prices = LaunchTimer(sample, self.walk, self.table, residency), pricing.prices(usual)
        seconds, bound, (kind, harsh) = estimate(timer, pricing)
        cached, uncached = extremes(timer, pricing)
        lines = sum([each.lines for each in self.demands.values()])
        lengths = [sample.instructions(trace) for trace in sample.traces]
        fullness = sample.groups.fullness
        launch = LaunchTime(
            seconds=_rounded(seconds),
            bound=bound,
            assumed=(
                *dispatch.assumed,
                *[name for bit, name in _PRESUMED.items() if sample.presumed & bit],
            ),
            range=(_rounded(kind), _rounded(harsh)),
            extremes=(_rounded(cached), _rounded(uncached)),
            device=residency.device.name,
            workgroup_size=dispatch.group,
            grid=dispatch.grid,
            resident_waves=residency.simd_waves,
            instructions=self._of_launch(sum(lengths) / len(lengths), fullness.instructions),
            asked_bytes=self._of_launch(lines * self.table.hardware.line_bytes, fullness.work),
            lds_clocks=self._of_launch(pricing.lds_clocks(), fullness.instructions),
            read_bytes=self._bytes_of_launch(writes=False),
            written_bytes=self._bytes_of_launch(writes=True),
            output_strides=self._output_strides(),
            hot_loop=hot_loop(sample, self.demands, prices),
        )
        findings = Inspection(sample, self.demands, pricing, self.table).findings(timer, seconds)
        time = self.usages().time(self._running_waves(self._figures))
        profiler = Profiler(sample, self.demands, pricing, timer, self.table)
        profile = profiler.profile(self._of_launch(1.0, fullness.work))
        more = more_waves(
            launch, Timed(timer, pricing), residency, lambda each: self._timed_at(each, usual)
        )
        return replace(
            self._figures,
            time=time,
            launch=launch,
            findings=findings,
            profile=profile,
            more_waves=more and replace(more, seconds=_rounded(more.seconds)),
        )

    def _timed_at(self, residency: Residency, usual: Conditions) -> Timed:
        sample, table = self.sample, self.table
        demands = demands_of(sample, residency, table.hardware.line_bytes)
        pricing = Pricing(sample, demands, table, residency, usual)
        return Timed(LaunchTimer(sample, self.walk, table, residency), pricing)

    def usages(self) -> Usages:
        return self._usages(self.assembly, self._scratch_bytes)

    def profile(self) -> Profile | None:
        """What a search needs. It sees only the kernel's own loops, and not its callees'."""
        if self.no_time:
            return None
        nest, labels = self.walk.nest, self.assembly.labels
        own = [
            at
            for at, header in enumerate(nest.headers)
            if not labels[header].startswith(CALLEE_LABEL)
        ]
        shape, trips = tuple([nest.shape[at] for at in own]), [self.walk.trips[at] for at in own]
        return Profile(shape, trips, self.residency.in_step, self._fetched_bytes, self.most_waves())

    def most_waves(self) -> int:
        """That a SIMD can get. A small grid has too few to fill it, unless that grid is a guess."""
        most = self._limits.hardware_cap()
        is_guessed = "grid" in self.sample.dispatch.assumed
        return most if is_guessed else max(min(most, self.residency.offered_waves), 1)

    def time_in_launch(self) -> Time:
        """A wave's time, if only the waves that this launch has hide each other's latency."""
        return self.usages().time(min(self._running_waves(self._figures), self.most_waves()))

    def time_of_version(self, text: str, figures: Allocated) -> Time | None:
        """`time_in_launch` for another schedule of the kernel, on the way that this one went.

        None if it has other blocks, and so must run itself, or if this one has no time.
        """
        if self.no_time:
            return None
        other = Assembly(text, self.table)
        blocks, costs = other.program.blocks, other.program.costs
        own = self.assembly.program.blocks
        if [block.successors for block in blocks] != [block.successors for block in own]:
            return None
        scratch_bytes, hardware = 0.0, self.table.hardware
        for index, block in enumerate(blocks if figures.scratch_bytes else []):
            for at in range(block.first, block.end):
                if costs[at].unit == CACHE and other.is_scratch_access(at):
                    size = float(costs[at].busy) * hardware.first_level_bytes / hardware.simds
                    scratch_bytes += self.sample.counts[index] * size
        waves = min(self._running_waves(figures), self.most_waves())
        return self._usages(other, scratch_bytes).time(waves)

    def _usages(self, assembly: Assembly, scratch_bytes: float) -> Usages:
        program, walk = assembly.program, self.walk
        path = bounded(walk.path)
        moved = (self._fetched_bytes + scratch_bytes) * path[0].times / walk.path[0].times
        walk = Walk(program, counting(len(program.costs)), walk.nest, walk.trips, path)
        most_waves = self._limits.hardware_cap()
        return usages_of(walk, self.table, self.residency.in_step, moved, most_waves)

    def _running_waves(self, figures: Allocated) -> int:
        return self._limits.running_waves(figures.waves or 1, figures.sgpr or 0)

    def _bytes_of_launch(self, *, writes: bool) -> float:
        each = [
            demand.new_bytes
            for demand in self.demands.values()
            if (demand.step.code != READS) == writes
            and not (demand.is_scratch or demand.step.action == SCALAR_ACCESS)
        ]
        fullness, mean = self.sample.groups.fullness, self.sample.groups.mean
        scale = fullness.written if writes else fullness.read
        if mean and not scale:  # Only other groups than the sampled one move any.
            lines = mean.written if writes else mean.read
            return self._of_launch(lines * self.table.hardware.line_bytes, 1.0)
        return self._of_launch(sum(each), scale)

    def _of_launch(self, of_wave: float, fullness: float) -> float:
        waves = prod(self.sample.busy_grid) * self.sample.dispatch.waves
        return _rounded(of_wave * waves * fullness)

    def _output_strides(self) -> tuple[int, ...]:
        stores = [
            (demand.new_bytes, position)
            for position, demand in self.demands.items()
            if demand.step.code & WRITES and not (demand.is_scratch or demand.is_guessed)
        ]
        return tuple([abs(each.get(max(stores)[1], 0)) for each in self.sample.strides if stores])


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
