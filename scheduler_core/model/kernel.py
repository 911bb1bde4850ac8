"""Times one kernel: in any order before allocation, or as the assembly that llc made of it."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.loops import Loops
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.model.assembly import Assembly
from scheduler_core.model.costs import LOAD, MEMORY, cost_table
from scheduler_core.model.path import LoopNest, Visit
from scheduler_core.model.program import Program
from scheduler_core.model.speed import weighted_log
from scheduler_core.model.throughput import Usage
from scheduler_core.model.wave import Case, Wave, cases
from scheduler_core.model.workload import Workload
from scheduler_core.results import Allocated, Time
from scheduler_core.support.arrays import counting, filled

_RELOADS_PER_WAIT: Final = 4
_HORIZON: Final = 400  # instructions, within which a load from memory ends


@final
class Usages:
    """One for each of the cases, from which the time at any count of waves follows."""

    def __init__(
        self,
        cached: Usage,
        memory: Usage,
        latency_only: Usage,
        most_waves: int,
        trips: tuple[int, ...],
    ) -> None:
        self.cached = cached
        self.memory = memory
        self.latency_only = latency_only
        self._trips = trips
        self._most_waves = most_waves

    def time(self, waves: int) -> Time:
        cached, memory = self.cached, self.memory
        waves, counts = min(waves, self._most_waves), range(1, self._most_waves + 1)
        return Time(
            cached=round(cached.clocks(waves)),
            memory=round(memory.clocks(waves)),
            latency_only=round(self.latency_only.clocks(waves)),
            bound=cached.bound(waves),
            bound_from_memory=memory.bound(waves),
            waves=waves,
            trips=self._trips,
            by_waves=tuple([(round(cached.clocks(n)), round(memory.clocks(n))) for n in counts]),
        )

    def weighted_log_time(self, waves: int) -> float:
        waves = min(waves, self._most_waves)
        cached, memory = self.cached.clocks(waves), self.memory.clocks(waves)
        return weighted_log(cached, memory, self.latency_only.clocks(waves))

    def floor(self) -> float:
        """The weighted log time with every stall hidden."""
        cached, memory = self.cached.busiest(), self.memory.busiest()
        return weighted_log(cached, memory, self.latency_only.busiest())

    def stalls(self, waves: int) -> float:
        """About the share of the time that a better order could save."""
        return self.weighted_log_time(waves) - self.floor()

    def exchanged(self, old: "Usages", new: "Usages") -> "Usages":
        """What they would be if a part of the path that needs `old` needed `new`."""
        return Usages(
            self.cached.exchanged(old.cached, new.cached),
            self.memory.exchanged(old.memory, new.memory),
            self.latency_only.exchanged(old.latency_only, new.latency_only),
            self._most_waves,
            self._trips,
        )


@final
class Walk:
    """A program, and the way through it."""

    def __init__(
        self, program: Program, order: vec[i64], nest: LoopNest, trips: list[int], path: list[Visit]
    ) -> None:
        self.program = program
        self.order = order
        self.nest = nest
        self.trips = trips
        self.path = path
        self.spilled: dict[int, int] = {}  # by block, the registers that allocation will spill
        self._visited, self._sizes = vec[i64](), vec[i64]()  # the block of each visit, and its size

    def around(self, block: i64) -> "Walk":
        """The part whose time a new order of one block can change; itself if that is most of it.

        The part shares this walk's order and spills.
        """
        blocks, path = self.program.blocks, self.path
        if len(self._visited) == 0:
            self._visited = vec[i64]([visit.block for visit in path])
            self._sizes = vec[i64]([blocks[at].end - blocks[at].first for at in self._visited])
        visited, sizes, count = self._visited, self._sizes, len(self._visited)
        is_near = filled(count, 0)
        for is_forward in (True, False):
            distance: i64 = _HORIZON
            for step in range(count):
                at = step if is_forward else count - 1 - step
                if visited[at] == block or distance < _HORIZON:
                    is_near[at] = 1
                distance = i64(0) if visited[at] == block else distance + sizes[at]
        saved: i64 = 0
        for at in range(count):
            saved += -2 * sizes[at] if is_near[at] else sizes[at]
        if saved <= 0:
            return self
        near = [path[at] for at in range(count) if is_near[at]]
        part = Walk(self.program, self.order, self.nest, self.trips, near)
        part.spilled = self.spilled
        return part


@final
class KernelModel:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        self.limits = analysis.limits
        self.table = cost_table(analysis.limits.target)
        self.cases = cases(self.table.hardware)
        self.workload = Workload(analysis)
        self._most_waves = analysis.limits.hardware_cap()

    def walk(self, program: Program, order: vec[i64]) -> Walk:
        """The walk of this function before allocation, or of a version with the same blocks."""
        workload = self.workload
        return Walk(program, order, workload.nest, workload.own_trips, workload.path)

    def walk_compiled(self, program: Program) -> Walk:
        nest = LoopNest(program.blocks, Loops(program.blocks))
        trips = self.workload.trips(nest)
        return Walk(program, counting(len(program.costs)), nest, trips, nest.path(trips))

    def compiled(self, assembly: str) -> Usages:
        return self.usages(self.walk_compiled(Assembly(assembly, self.table).program))

    def time_of(self, assembly: str, figures: Allocated) -> Time:
        """The time of compiled code, at the waves that the hardware runs.

        llc must have given some.
        """
        waves = self.limits.running_waves(figures.waves or 1, figures.sgpr or 0)
        return self.compiled(assembly).time(waves)

    def usages(self, walk: Walk) -> Usages:
        cached, memory, latency_only = [self._usage(walk, case) for case in self.cases]
        return Usages(cached, memory, latency_only, self._most_waves, tuple(walk.trips))

    def _usage(self, walk: Walk, case: Case) -> Usage:
        # The case of latency alone is a cross-check, so it assumes nothing about work-groups.
        usage = Usage(self.workload.in_step if case.queues else 1)
        wave = Wave(walk.program, self.table, case)
        start: i64 = 0
        times = 1.0
        for visit in walk.path:
            if visit.times != times:  # the blocks in between count alike, and are summed at once
                _account(wave, start, times, usage)
                start, times = wave.now, visit.times
            block = walk.program.blocks[visit.block]
            wave.enter(walk.nest.loops.depth[visit.block] > 0)
            if walk.spilled:
                self._spill(wave, walk.spilled.get(visit.block, 0))
            position = wave.run(walk.order, block.first, block.end)
            while position < block.end:
                _account(wave, start, times, usage)
                start = wave.now
                usage.close_phase()
                usage.has_barriers = True
                position = wave.run(walk.order, position + 1, block.end)
        _account(wave, start, times, usage)
        start = wave.now
        wave.finish()
        _account(wave, start, 1.0, usage)
        usage.close_phase()
        if case.fetches:
            hardware = self.table.hardware
            usage.busy[MEMORY] = self.workload.memory_bytes * hardware.simds / hardware.memory_bytes
        return usage

    def _spill(self, wave: Wave, registers: int) -> None:
        """Charges the wave for spills.

        The allocator reloads a value just before its use, so the wave waits for it.
        """
        for number in range(registers):
            wave.access(self.table.of_mnemonic("scratch_store_dword"))
            wave.access(self.table.of_mnemonic("scratch_load_dword"))
            if number % _RELOADS_PER_WAIT == 0:
                wave.wait(LOAD, 0)


def _account(wave: Wave, start: i64, times: float, usage: Usage) -> None:
    usage.alone += times * float(wave.now - start)
    for unit in range(len(wave.busy)):
        if wave.busy[unit]:
            usage.busy[unit] += times * float(wave.busy[unit])
            wave.busy[unit] = 0
