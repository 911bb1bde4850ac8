"""Runs one wave of a kernel after another, each from its first instruction to its last.

A wave never learns what another has stored, except through LDS where that is asked for. Its work
is counted and not timed, so that every run gives the same trace.
"""

from typing import Final, final

from librt.vecs import append
from mypy_extensions import i64

from scheduler_core.execution.code import ALWAYS, BY_SCC, BY_VCC, ON_SET, Code, DecodedBlock
from scheduler_core.execution.dispatch import Dispatch
from scheduler_core.execution.earlier_runs import EarlierRuns
from scheduler_core.execution.local_memory import State
from scheduler_core.execution.loop_run import LoopRun
from scheduler_core.execution.memory_unit import MemoryUnit
from scheduler_core.execution.operands import EXEC, SCC, VCC, Operand
from scheduler_core.execution.origins import Origins
from scheduler_core.execution.scalar_unit import run_scalar
from scheduler_core.execution.steps import FIRST_ACCESS, FIRST_SCALAR, FORGET
from scheduler_core.execution.trace import ANGLES, BRANCHES, CALLS, TRIPS, UNFINISHED, Trace
from scheduler_core.execution.vector_unit import VectorUnit
from scheduler_core.model.hardware import hardware_of
from scheduler_core.target.module_target import Shape

_WINDOW_SHARE: Final = 16  # of a wave's budget, for one window of one loop
# Past its budget a wave hurries. At these multiples of it, any earlier run of an inner loop will do
# for a later one; it leaves every loop; and it stops.
_DESPAIRS: Final = 8
_LEAVES: Final = 16
_STOPS: Final = 24


@final
class Executor:
    def __init__(self, code: Code, dispatch: Dispatch, origins: Origins | None = None) -> None:
        target, size = dispatch.target, len(code.assembly.program.costs)
        hardware = hardware_of(target)
        self.code = code
        self.turned: set[int] = set()  # the blocks whose branch, if in doubt, goes the lighter way
        self.lds_barriers: i64 = -1  # after how many barriers LDS is still followed, if at all
        self._lds_states: dict[Shape, list[State]] = {}  # by group
        self._file = code.registers
        line_bits = hardware.line_bytes.bit_length() - 1
        self.memory = MemoryUnit(self._file, dispatch.image, line_bits, hardware.banks, size)
        self.dispatch = dispatch
        self.origins = origins
        self._vectors = VectorUnit(self._file, 32 if target.generation >= 10 else 64)
        self._vcc = Operand(VCC, target.wave_size // 32)
        self._trace = Trace()
        self._loops: list[LoopRun] = []
        self._earlier_runs = EarlierRuns(code, self._trace)
        self._budget: i64 = 0

    def run(self, group: Shape, wave: int, budget: i64, most: i64 = 0, until: i64 = -1) -> Trace:
        """The trace of one wave of a work-group.

        With `most`, it stops after so many visits, and with `until` before that block.
        """
        if self.lds_barriers >= 0 and group not in self._lds_states:
            self._lds_states[group] = self._find_lds_states(group, budget)
        self.memory.local.start_wave(self._lds_states.get(group, []))
        return self._run_wave(group, wave, budget, most, until, False)

    def _find_lds_states(self, group: Shape, budget: i64) -> list[State]:
        """Runs all the waves of a group to their first barrier, then to their second, and so on."""
        local, states = self.memory.local, [dict[int, int]()]
        while len(states) <= self.lds_barriers:
            following = states[-1].copy()
            for wave in range(self.dispatch.waves):
                local.start_wave(states, following)
                self._run_wave(group, wave, budget, 0, -1, True)
                if local.is_lost:
                    return states
            states.append(following)
        return states

    def _run_wave(
        self, group: Shape, wave: int, budget: i64, most: i64, until: i64, is_for_lds: bool
    ) -> Trace:
        trace = self._trace = Trace()
        self.dispatch.start(self._file, group, wave)
        self.memory.start_wave(trace, wave)
        if self.origins is not None:
            self.origins.start_wave(self.dispatch.preloaded, self.memory.local)
        self._loops, self._earlier_runs, self._budget = [], EarlierRuns(self.code, trace), budget
        index: i64 = 0
        while index >= 0 and index != until and not 0 < most <= len(trace.blocks):
            if trace.work > _LEAVES * budget:
                trace.presumed |= UNFINISHED
                if trace.work > _STOPS * budget:
                    break
            self._enter(index, budget // _WINDOW_SHARE if trace.work < budget else 0)
            if trace.skips or trace.work > budget:
                self.memory.local.lose_track()
            if is_for_lds and not self.memory.local.is_followed:
                break
            trace.visit(index)
            block = self.code.block(index)
            trace.work += self._run_steps(block)
            index = block.following if block.condition == ALWAYS else self._branch(index, block)
            self._file.presumed = 0
        if self._file.has_guessed_an_angle:
            trace.presumed |= ANGLES
        trace.is_cut_short = index == until >= 0
        for loop in reversed(self._loops):
            loop.leave()
        self._earlier_runs.count_trips()
        return trace

    def _run_steps(self, block: DecodedBlock) -> i64:
        file, work, origins = self._file, i64(2), self.origins
        accesses = self._trace.accesses
        for step in block.steps:
            action, active, earlier = step.action, file.active, len(accesses)
            if action == FORGET:
                file.forget(step.result)
                work += 1
            elif action < FIRST_SCALAR:
                work += self._vectors.run(step)
            elif action < FIRST_ACCESS:
                run_scalar(file, step)
                work += 1
            else:
                work += self.memory.run(step)
            if origins is not None:
                origins.follow(
                    step, file, active, accesses[-1] if len(accesses) > earlier else None
                )
        if block.calls:
            self._trace.presumed |= CALLS
        return work

    def _enter(self, index: i64, allowance: i64) -> None:
        loops, trace = self._loops, self._trace
        while loops and index not in loops[-1].members:
            loops.pop().leave()
        if loops and loops[-1].header == index:
            loops[-1].next_trip(allowance)
        elif self.code.loops.header[index] == index:
            if loops:
                loops[-1].is_outer = True
            is_after_guess = bool(
                trace.presumed & (BRANCHES | TRIPS) or self.dispatch.guessed_words
            )
            trace.entries = append(trace.entries, len(trace.blocks))
            loops.append(LoopRun(self.code, index, trace, is_after_guess))

    def _branch(self, index: i64, block: DecodedBlock) -> i64:
        is_set, is_sure = self._condition(block.condition & ~ON_SET)
        if self.origins is not None and (sources := self.origins.of(self._tested(block), -1)):
            self.origins.decide(sources, is_sure)
            self._trace.conditions.append((index, sources))
        chosen = block.taken if is_set == (block.condition & ON_SET != 0) else block.following
        both = block.taken + block.following
        if self._loops:
            loop = self._loops[-1]
            if (block.taken in loop.members) != (block.following in loop.members):
                stay = block.taken if block.taken in loop.members else block.following
                leaves = self._leaves(loop, chosen != stay, is_sure)
                if self._trace.work > self._budget:
                    leaves = self._leaves_in_haste(index, both - stay, leaves)
                return both - stay if leaves else stay
            if loop.must_end or self._trace.presumed & UNFINISHED:
                ways_out = self.code.blocks_before_exit(loop.header)
                if (block.taken in ways_out) != (block.following in ways_out):
                    return block.taken if block.taken in ways_out else block.following
        if is_sure:
            return chosen
        self._trace.presumed |= BRANCHES
        if block.condition & ~ON_SET not in (BY_SCC, BY_VCC):
            return chosen
        self._trace.guessed_branches.append(index)
        busier = self.code.busier(block.taken, block.following)
        return both - busier if index in self.turned else busier

    def _leaves(self, loop: LoopRun, by_condition: bool, is_sure: bool) -> bool:
        if loop.must_end or self._trace.presumed & UNFINISHED:
            return True
        return by_condition if is_sure else loop.guesses_exit()

    def _leaves_in_haste(self, index: i64, outside: i64, leaves: bool) -> bool:
        """Whether to leave a loop by this block's exit, if an earlier run may stand for it."""
        loops = self._loops
        if len(loops) < 2 or outside not in loops[-2].members:
            return leaves
        if leaves:
            self._earlier_runs.remember(loops[-1], index)
        elif loops[-1].trips == 0:
            is_desperate = self._trace.work > _DESPAIRS * self._budget
            return self._earlier_runs.replaces(loops[-1], index, is_desperate)
        return leaves

    def _tested(self, block: DecodedBlock) -> Operand:
        tested = block.condition & ~ON_SET
        if tested == BY_SCC:
            return Operand(SCC, 1)
        return self._vcc if tested == BY_VCC else Operand(EXEC, 1)

    def _condition(self, tested: i64) -> tuple[bool, bool]:
        """Whether what a branch tests is other than zero, and whether that is sure."""
        file = self._file
        if tested == BY_SCC:
            return file.lane(SCC, 0) != 0, file.doubt[SCC] == 0
        if tested == BY_VCC:
            value, doubt = file.scalar(self._vcc), file.bits_in_doubt(self._vcc)
            return value != 0, doubt == 0 or value & ~doubt != 0
        return file.active != 0, file.active == 0 or file.active & ~file.presumed != 0
