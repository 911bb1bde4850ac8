"""Estimates a function's cycles in LLVM's static machine model.

Blocks follow each other in layout order, and a block that loops to itself counts its second
trip, so that loads for the next trip are charged what they cost in the steady state.
"""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.loops import Loops
from scheduler_core.mir.function import DEF, IMPLICIT, UNDEF, Function
from scheduler_core.model.issue import IssueClock
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId, OperandId
from scheduler_core.target.instructions import FENCE, LOAD, STORE
from scheduler_core.target.registers import UNIT_COUNT


def estimate_cycles(function: Function, loops: Loops, order: vec[i64]) -> tuple[int, int]:
    """The sum over blocks, and the same weighted by block frequency."""
    machine = _Machine(function)
    total = weighted = 0
    for index, block in enumerate(function.blocks):
        cycles: i64 = 0
        for _ in range(2 if index in block.successors else 1):
            start = machine.clock.now
            for position in range(block.first, block.end):
                machine.issue(order[position])
            cycles = machine.clock.now - start
        total += int(cycles)
        weighted += int(cycles) * loops.frequency(index)
    return total, weighted


@final
class _Machine:
    def __init__(self, function: Function) -> None:
        self.clock = IssueClock(False)
        self._function = function
        self._first_slot = filled(len(function.register_file), 0)
        slots: i64 = UNIT_COUNT
        for register, register_class in enumerate(function.register_classes):
            self._first_slot[register] = slots
            slots += register_class.size
        self._ready = filled(
            slots, 0
        )  # by unit of a physical register, then by 32 bits of a virtual one
        self._memory_done: i64 = 0

    def issue(self, instruction: InstructionId) -> None:
        function = self._function
        opcode = function.opcodes[instruction]
        flags = function.flags[instruction]
        ready = self._memory_done if flags & FENCE else i64(0)
        delay = opcode.read_advance
        for operand in function.operands[instruction]:
            role = function.role[operand]
            if role & (DEF | UNDEF) == 0:
                ready = max(ready, self._touch(operand, 0) + (i64(0) if role & IMPLICIT else delay))
                delay = 0
        start = self.clock.issue(ready, opcode.resource, opcode.release_at_cycle, opcode.slots)
        for operand in function.operands[instruction]:
            if function.role[operand] & DEF:
                self._touch(operand, start + opcode.latency)
        if flags & (LOAD | STORE):
            self._memory_done = max(self._memory_done, start + opcode.latency)

    def _touch(self, operand: OperandId, written_at: i64) -> i64:
        """When the operand's lanes are ready; a write, at a time other than 0, resets that."""
        register = self._function.register[operand]
        ready: i64 = 0
        if register < 0:
            for unit in self._function.physical[~register].units:
                ready = max(ready, self._touch_slot(unit, written_at))
            return ready
        slot, lanes = self._first_slot[register], self._function.lanes[operand]
        while lanes:
            if lanes & 3:
                ready = max(ready, self._touch_slot(slot, written_at))
            lanes = lanes >> 2 & 0x3FFFFFFFFFFFFFFF
            slot += 1
        return ready

    def _touch_slot(self, slot: i64, written_at: i64) -> i64:
        if written_at:
            self._ready[slot] = written_at
        return self._ready[slot]
