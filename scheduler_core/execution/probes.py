"""Runs one wave of any work-group of a launch, to see how much that group has to do."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.execution.code import Code
from scheduler_core.execution.effort import Effort, effort_of
from scheduler_core.execution.grid import FIRST_GROUP, moved
from scheduler_core.execution.guesses import Attempt
from scheduler_core.execution.trace import Trace
from scheduler_core.target.module_target import Shape

_IDLE: Final = 4  # a group is idle if it runs fewer instructions than the first by this factor
_SHORT_RUN: Final = 100  # instructions, which are cheap enough for any probe


@final
class Probes:
    """It keeps each whole run. Groups are compared with the one on which the guess was tried."""

    def __init__(self, attempt: Attempt, budget: i64) -> None:
        self.wave = attempt.guess.wave
        self._executor = attempt.executor
        self._budget = budget
        self._first = attempt.trace
        self._landmark = _landmark_of(attempt.executor.code, attempt.trace)
        self._traces = {(attempt.guess.group, self.wave): attempt.trace}
        self._efforts: dict[Shape, Effort] = {}

    def trace(self, group: Shape, wave: int) -> Trace:
        if (group, wave) not in self._traces:
            self._traces[group, wave] = self._executor.run(group, wave, self._budget)
        return self._traces[group, wave]

    def work_of(self, group: Shape) -> float:
        return self.effort(group).work

    def effort(self, group: Shape) -> Effort:
        if group not in self._efforts:
            self._efforts[group] = effort_of(self._executor.code, self.trace(group, self.wave))
        return self._efforts[group]

    def busy_count(self, axis: int) -> tuple[int, Trace | None]:
        """How many groups along an axis have work, and the trace of a surplus one, if any."""
        executor = self._executor
        busy, idle = 0, executor.dispatch.grid[axis]
        probe, most = idle - 1, max(len(executor.code.blocks), len(self._first.blocks) // _IDLE)
        surplus: Trace | None = None
        while busy + 1 < idle:
            trace = executor.run(moved(FIRST_GROUP, axis, probe), self.wave, self._budget, most)
            if len(trace.blocks) < most and self.does_little(trace):
                idle, surplus = probe, trace
            else:
                busy = probe
            probe = (busy + idle) // 2
        return idle, surplus

    def is_idle(self, group: Shape) -> bool:
        """This is cheap enough to ask of many groups, since a busy one stops at the landmark."""
        trace = self._traces.get((group, self.wave))
        if trace is None:
            trace = self._executor.run(group, self.wave, self._budget, until=self._landmark)
            if trace.is_cut_short:
                return False
            self._traces[group, self.wave] = trace
        return self.does_little(trace)

    def does_little(self, trace: Trace) -> bool:
        if trace.stores():
            return False
        code, first = self._executor.code, self._first
        is_short = _IDLE * code.instructions_run(trace) < code.instructions_run(first)
        return is_short or (first.stores() and len(trace.entries) == 0)


def _landmark_of(code: Code, trace: Trace) -> int:
    """The block in which a wave has done too much to be idle; -1 if the whole run is short."""
    left = max(code.instructions_run(trace) / _IDLE, _SHORT_RUN)
    for visit in range(len(trace.blocks)):
        block = code.blocks[trace.blocks[visit]]
        left -= trace.weights[visit] * float(block.end - block.first)
        if left < 0:
            return trace.blocks[visit]
    return -1
