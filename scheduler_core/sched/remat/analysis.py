"""Which registers can be computed again, and from what.

A register is *stable* if no lane of it is written twice and all its defs dominate all its reads.
Wherever a stable register is read, the stable inputs of its defs still hold what they held then,
so running those defs again gives the same value.

A copy may run under a narrower EXEC than its original, and then leaves the other threads'
values undefined. So neither the copy nor any reader of it may look into another thread.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.dominators import Dominators
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF, IMPLICIT, UNDEF, Function
from scheduler_core.support.arrays import Buckets, filled
from scheduler_core.support.kinds import InstructionId, OperandId, RegisterId
from scheduler_core.target.instructions import (
    BOUNDARY,
    CALL,
    CONVERGENT,
    FP_EXCEPTION,
    LANEWISE,
    MAI,
    OWN_LANE,
    READS_CARRY,
    VALU,
    WAVE_MODE,
)
from scheduler_core.target.registers import SGPR

_MOST_DEFS: Final = 4
_LONGEST_LATENCY: Final = 6


@final
class RematAnalysis:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        function = analysis.function
        self.function = function
        self.dominators = Dominators(function)
        self.defs = _instructions_by_register(function, DEF)
        self.uses = _instructions_by_register(function, 0)
        self.boundaries_above = filled(function.size() + 1, 0)  # by instruction
        for instruction in range(function.size()):
            step = 1 if function.flags[instruction] & BOUNDARY else 0
            self.boundaries_above[instruction + 1] = self.boundaries_above[instruction] + step
        self._loops = analysis.loops
        self._mode_may_change = _may_change_mode(function)
        self._has_wave_modes = function.count(WAVE_MODE) > 0
        self._stable: dict[int, bool] = {}
        self._inputs: dict[int, list[int] | None] = {}

    def inputs(self, register: int) -> list[int] | None:
        """The registers that its defs read; None if it cannot be computed again."""
        if register not in self._inputs:
            self._inputs[register] = self._find_inputs(register)
        return self._inputs[register]

    def first_def(self, register: int) -> int:
        return int(self.defs.items[self.defs.start[register]])

    def can_serve_all_uses(self, register: int) -> bool:
        """A reader of other lanes of the wave could see lanes that a later copy leaves out."""
        for use in self.uses.of(register):
            flags = self.function.flags[use]
            if flags & OWN_LANE == 0 or flags & CONVERGENT or use in self.function.bundle_members:
                return False
            if flags & BOUNDARY:  # nothing may be put between two terminators
                return False
        return True

    def _find_inputs(self, register: int) -> list[int] | None:
        function = self.function
        if self._has_wave_modes or not self._is_stable(register):
            return None
        inputs: list[int] = []
        own: list[int] = []
        for instruction in self.defs.of(register):
            if not self._is_cheap(instruction, register) or not self._is_pure(instruction):
                return None
            if self._escapes_loop(instruction, register):
                return None
            for operand in function.operands(instruction):
                other, role = int(function.register[operand]), function.role[operand]
                if other < 0 or other == register:
                    continue
                if role & UNDEF or not self._is_stable(other):
                    return None
                if role & DEF and self.defs.count(other) > 1:
                    return None  # a copy would define only a part of it
                if role & DEF:
                    own.append(other)  # such as the carry between the halves of a pointer
                elif other not in own and other not in inputs:
                    inputs.append(other)
        return inputs

    def _is_cheap(self, instruction: InstructionId, register: int) -> bool:
        opcode = self.function.opcodes[instruction]
        few = self.defs.count(register) <= _MOST_DEFS
        return few and opcode.flags & MAI == 0 and opcode.latency <= _LONGEST_LATENCY

    def _is_pure(self, instruction: InstructionId) -> bool:
        """Whether its results follow from its virtual operands, thread by thread."""
        function = self.function
        flags = function.flags[instruction]
        if flags & LANEWISE == 0 or flags & FP_EXCEPTION or instruction in function.bundle_members:
            return False
        for operand in function.operands(instruction):
            register = function.register[operand]
            if register < 0 and not self._is_ambient(operand):
                return False
            if _writes_mask(function, flags, operand) and not self._is_only_a_carry(register):
                return False
        return True

    def _is_ambient(self, operand: OperandId) -> bool:
        """Whether a copy may have this physical operand wherever it stands."""
        function = self.function
        physical = function.physical[~function.register[operand]]
        if physical.name == "mode" and self._mode_may_change:
            return False
        is_state = physical.is_exec or physical.name == "mode"
        return physical.is_constant or (is_state and function.role[operand] == IMPLICIT)

    def _is_only_a_carry(self, register: RegisterId) -> bool:
        """Whether a lane mask is read only as a carry.

        A lane mask depends on EXEC, so only a thread's own bit of a copy is right.
        """
        function = self.function
        for use in self.uses.of(register):
            sources = _explicit_sources(function, use)
            if function.flags[use] & READS_CARRY == 0 or register in sources[:-1]:
                return False
        return True

    def _escapes_loop(self, instruction: InstructionId, register: int) -> bool:
        """Whether the register is read outside the instruction's loop.

        Lanes leave a loop on different trips, and a scalar input keeps only its last value.
        """
        block_of = self.dominators.block_of
        for use in self.uses.of(register):
            if self._loops.leaves_loop(block_of[instruction], block_of[use]):
                return True
        return False

    def _is_stable(self, register: int) -> bool:
        if register not in self._stable:
            self._stable[register] = self._written_once(register) and self._dominates(register)
        return self._stable[register]

    def _dominates(self, register: int) -> bool:
        for definition in self.defs.of(register):
            for use in self.uses.of(register):
                if not self.dominators.dominates(definition, use):
                    return False
        return True

    def _written_once(self, register: int) -> bool:
        function = self.function
        defs = self.defs.of(register)
        written: i64 = 0
        for instruction in defs:
            if self.dominators.block_of[instruction] != self.dominators.block_of[defs[0]]:
                return False
            for operand in function.operands(instruction):
                if function.register[operand] == register and function.role[operand] & DEF:
                    discards = written != 0 and function.role[operand] & UNDEF != 0
                    if discards or written & function.lanes[operand]:
                        return False
                    written |= function.lanes[operand]
        return len(defs) > 0


def _writes_mask(function: Function, flags: i64, operand: OperandId) -> bool:
    """Whether it is a scalar result of a vector instruction, which has a bit for each thread."""
    register = function.register[operand]
    is_result = register >= 0 and function.role[operand] & DEF != 0
    return is_result and flags & VALU != 0 and function.register_file[register] == SGPR


def _explicit_sources(function: Function, instruction: InstructionId) -> list[int]:
    return [
        int(function.register[operand])
        for operand in function.operands(instruction)
        if function.role[operand] & (DEF | IMPLICIT) == 0
    ]


def _instructions_by_register(function: Function, role: i64) -> Buckets:
    registers, instructions = vec[i64](), vec[i64]()
    for instruction in range(function.size()):
        for operand in function.operands(instruction):
            if function.register[operand] >= 0 and function.role[operand] & DEF == role:
                registers = append(registers, function.register[operand])
                instructions = append(instructions, instruction)
    return Buckets(len(function.register_file), registers, instructions)


def _may_change_mode(function: Function) -> bool:
    for operand in range(len(function.register)):
        register = function.register[operand]
        writes = register < 0 and function.role[operand] & DEF != 0
        if writes and function.physical[~register].name == "mode":
            return True
    return function.count(CALL) > 0
