"""Takes one wave along a walk, for what it needs of each unit in each of the cases."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.model.costs import LOAD, MEMORY, CostTable
from scheduler_core.model.speed import weighted_log
from scheduler_core.model.throughput import Usage
from scheduler_core.model.walk import Walk
from scheduler_core.model.wave import Case, Wave, cases
from scheduler_core.results import Time

_RELOADS_PER_WAIT: Final = 4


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


def usages_of(
    walk: Walk, table: CostTable, in_step: int, memory_bytes: float, most_waves: int
) -> Usages:
    """`memory_bytes` are those that a wave moves to and from memory, apart from `walk.spilled`."""
    hardware = table.hardware
    near, far, unqueued = cases(hardware)
    memory = usage_of(walk, table, far, in_step)
    if walk.spilled:
        for visit in walk.path:
            memory_bytes += 2 * visit.times * walk.spilled.get(visit.block, 0) * table.word_bytes
    memory.busy[MEMORY] = memory_bytes * hardware.simds / hardware.memory_bytes
    # The case of latency alone is a cross-check, so it assumes nothing about work-groups.
    latency_only = usage_of(walk, table, unqueued, 1)
    cached = usage_of(walk, table, near, in_step)
    return Usages(cached, memory, latency_only, most_waves, tuple(walk.trips))


def usage_of(walk: Walk, table: CostTable, case: Case, in_step: int) -> Usage:
    usage, wave = Usage(in_step), Wave(walk.program, table, case)
    start: i64 = 0
    times = 1.0
    for visit in walk.path:
        if visit.times != times:  # the blocks in between count alike, and are summed at once
            _account(wave, start, times, usage)
            start, times = wave.now, visit.times
        block = walk.program.blocks[visit.block]
        wave.enter(walk.nest.loops.depth[visit.block] > 0)
        if walk.spilled:
            _spill(wave, table, walk.spilled.get(visit.block, 0))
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
    return usage


def _spill(wave: Wave, table: CostTable, registers: int) -> None:
    """Charges the wave for spills.

    The allocator reloads a value just before its use, so the wave waits for it.
    """
    for number in range(registers):
        wave.access(table.of_mnemonic("scratch_store_dword"))
        wave.access(table.of_mnemonic("scratch_load_dword"))
        if number % _RELOADS_PER_WAIT == 0:
            wave.wait(LOAD, 0)


def _account(wave: Wave, start: i64, times: float, usage: Usage) -> None:
    usage.alone += times * float(wave.now - start)
    for unit in range(len(wave.busy)):
        if wave.busy[unit]:
            usage.busy[unit] += times * float(wave.busy[unit])
            wave.busy[unit] = 0
