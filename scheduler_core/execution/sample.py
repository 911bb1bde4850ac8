"""Chooses the waves that stand for a launch, and runs them.

Those are the first waves of one work-group, usually that in the middle of the grid. One wave of
its neighbour on each axis shows how addresses move from group to group.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.execution.code import Code
from scheduler_core.execution.grid import moved
from scheduler_core.execution.groups import Groups
from scheduler_core.execution.guesses import Guesser
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.loop_run import MOST_TRIPS
from scheduler_core.execution.main_loops import MainLoops
from scheduler_core.execution.probes import Probes
from scheduler_core.execution.trace import Trace
from scheduler_core.model.assembly import Assembly
from scheduler_core.model.path import Visit
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import Subtarget

# Work is counted in steps on one value. The budget grows with the code, as a compile's time does.
_LEAST_BUDGET: Final = 60_000
_BUDGET_FOR_INSTRUCTION: Final = 40


@final
class Sample:
    def __init__(
        self,
        assembly: Assembly,
        target: Subtarget,
        abi: KernelAbi,
        launch: Launch,
        live: LiveMemory | None = None,
    ) -> None:
        self.budget: i64 = _LEAST_BUDGET + _BUDGET_FOR_INSTRUCTION * len(assembly.program.costs)
        self.code = Code(assembly, target)
        if live is not None:
            live.symbols = self.code.symbols
        guesser = Guesser(self.code, target, abi, launch, live, self.budget)
        attempt = guesser.best_attempt()
        self.executor = attempt.executor
        self.dispatch = attempt.executor.dispatch
        self.origins = guesser.origins
        self.skipped_block = guesser.skipped_block(attempt)
        has_memory = bool(live.wanted if live else launch.data and launch.data.memory)
        heavy = launch.data.heavy_groups if launch.data else ()
        self.probes = Probes(attempt, self.budget)
        self.groups = groups = Groups(attempt, self.probes, has_memory, heavy)
        self.group = groups.sampled
        self.busy_grid = groups.busy_grid
        self.idle = groups.idle
        self.fullness = groups.fullness.work
        self.longest = groups.longest
        self.traces = self._waves(guesser.main_loops)
        # By axis, and then by instruction: the bytes by which the next group's address differs.
        self.strides = [self._strides(groups, axis) for axis in range(3)]
        self.presumed: i64 = 0
        self.counts = vec[float]([0.0] * len(self.code.blocks))  # of each block, in the mean wave
        for trace in self.traces:
            self.presumed |= trace.presumed
            for visit in range(len(trace.blocks)):
                self.counts[trace.blocks[visit]] += trace.weights[visit] / len(self.traces)

    def instructions(self, trace: Trace) -> float:
        return self.code.instructions_run(trace)

    def path(self) -> list[Visit]:
        """The way of the wave with most to do, with each block counted as in the mean wave.

        The blocks that only waves with other roles run follow it.
        """
        path: list[Visit] = []
        covered: set[int] = set()
        for trace in sorted(self.traces, key=lambda each: -self.instructions(each)):
            if visited := trace.visited() - covered:
                own = trace.counts(len(self.code.blocks))
                for visit, block in enumerate(trace.blocks):
                    if block in visited:
                        path.append(
                            Visit(block, trace.weights[visit] * self.counts[block] / own[block])
                        )
                covered |= visited
        return path

    def trips(self) -> list[int]:
        """The mean trips of each loop of the nest; 0 for one that no wave has entered."""
        entries: dict[int, float] = {}
        for trace in self.traces:
            for visit in trace.entries:
                header = int(trace.blocks[visit])
                entries[header] = entries.get(header, 0.0) + trace.weights[visit]
            for header, surplus in trace.surplus_entries.items():
                entries[header] -= surplus
        waves = len(self.traces)
        return [
            min(round(waves * self.counts[header] / entries[header]), MOST_TRIPS)
            if header in entries
            else 0
            for header in self.code.nest.headers
        ]

    def _waves(self, main_loops: MainLoops) -> list[Trace]:
        """The first waves of the group, as far as the budget goes; all, if they differ in roles."""
        count, first = self.dispatch.waves, self.probes.trace(self.group, 0)
        traces, spent = [first], first.work
        for wave in range(1, count):
            may_stop = wave > 1 and wave & wave - 1 == 0 and spent + first.work > 2 * self.budget
            if may_stop and not (
                main_loops.leaves_work(first)
                and self.probes.trace(self.group, count - 1).visited() != traces[-1].visited()
            ):
                break
            traces.append(self.probes.trace(self.group, wave))
            spent += traces[-1].work
        return traces

    def _strides(self, groups: Groups, axis: int) -> dict[int, int]:
        strides: dict[int, int] = {}
        seen: set[int] = set()
        step = groups.step_to_neighbour(axis)
        for wave, trace in enumerate(self.traces if self.busy_grid[axis] > 1 else []):
            own: dict[int, int] = {}  # the first address of each access that no earlier wave made
            for access in trace.accesses:
                if access.step.position not in seen:
                    seen.add(access.step.position)
                    own[access.step.position] = access.address
            for access in (
                self.probes.trace(moved(self.group, axis, step), wave).accesses if own else []
            ):
                if access.step.position in own:
                    distance = access.address - own.pop(access.step.position)
                    strides[access.step.position] = distance // step
        return strides
