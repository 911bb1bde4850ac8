"""Which registers can be computed again, and from what.

A register is *stable* if no lane of it is written twice and all its defs dominate all its reads.
Wherever a stable register is read, the stable inputs of its defs still hold what they held then,
so running those defs again gives the same value.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis import Analysis
from scheduler_core.arrays import Buckets, filled
from scheduler_core.mir.dominators import Dominators
from scheduler_core.mir.function import DEF, IMPLICIT, SUBREGISTER, UNDEF, Function
from scheduler_core.target.instructions import (
    BOUNDARY,
    CALL,
    CONVERGENT,
    COPY,
    DS,
    FP_EXCEPTION,
    LOAD,
    MAI,
    MATRIX,
    SALU,
    SIDE_EFFECTS,
    STORE,
    VALU,
)
from scheduler_core.target.registers import SGPR

_NOT_CHEAP: Final = (
    BOUNDARY | CONVERGENT | FP_EXCEPTION | LOAD | MAI | MATRIX | SIDE_EFFECTS | STORE
)
_MOST_DEFS: Final = 4


@final
class Recipes:
    def __init__(self, analysis: Analysis) -> None:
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
        self._mode_is_fixed = not _may_change_mode(function)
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
            if (flags & CONVERGENT and flags & DS == 0) or use in self.function.bundle_members:
                return False
            if flags & BOUNDARY:  # nothing may be put between two terminators
                return False
        return True

    def _find_inputs(self, register: int) -> list[int] | None:
        function = self.function
        if self.defs.count(register) > _MOST_DEFS or not self._is_stable(register):
            return None
        inputs: list[int] = []
        own: list[int] = []
        for instruction in self.defs.of(register):
            if not self._is_cheap(instruction) or self._escapes_loop(instruction, register):
                return None
            for operand in range(
                function.first_operand[instruction], function.first_operand[instruction + 1]
            ):
                other, role = int(function.register[operand]), function.role[operand]
                if other < 0 or other == register:
                    continue
                if role & UNDEF or not self._is_stable(other):
                    return None
                if role & DEF and (role & SUBREGISTER or self.defs.count(other) > 1):
                    return None
                if role & DEF:
                    own.append(other)  # such as the carry between the halves of a pointer
                elif other not in own and other not in inputs:
                    inputs.append(other)
        return inputs

    def _is_cheap(self, instruction: i64) -> bool:
        function = self.function
        flags, opcode = function.flags[instruction], function.opcodes[instruction]
        if flags & _NOT_CHEAP or flags & (SALU | VALU | COPY) == 0 or opcode.latency > 6:
            return False
        # Other scalar opcodes may read the program counter or the state of the wave.
        if flags & SALU and not opcode.name.startswith("S_MOV"):
            return False
        for operand in range(
            function.first_operand[instruction], function.first_operand[instruction + 1]
        ):
            if function.register[operand] < 0:
                physical = function.physical[~function.register[operand]]
                ambient = (physical.is_exec and function.role[operand] == IMPLICIT) or (
                    physical.name == "mode" and self._mode_is_fixed
                )
                if len(physical.units) and not (ambient and self._writes_vector(instruction)):
                    return False
        return instruction not in function.bundle_members

    def _writes_vector(self, instruction: i64) -> bool:
        """A scalar result of a vector instruction is a lane mask, which depends on EXEC."""
        function = self.function
        register = function.register[function.first_operand[instruction]]
        return register >= 0 and function.register_file[register] != SGPR

    def _escapes_loop(self, instruction: i64, register: int) -> bool:
        """Lanes leave a loop on different trips, and a scalar input keeps only its last value."""
        block_of = self.dominators.block_of
        for use in self.uses.of(register):
            if self._loops.leaves_loop(block_of[instruction], block_of[use]):
                return True
        return False

    def _is_stable(self, register: int) -> bool:
        if register not in self._stable:
            self._stable[register] = self._written_once(register) and all(
                self.dominators.dominates(definition, use)
                for definition in self.defs.of(register)
                for use in self.uses.of(register)
            )
        return self._stable[register]

    def _written_once(self, register: int) -> bool:
        function = self.function
        defs = self.defs.of(register)
        written: i64 = 0
        for instruction in defs:
            for operand in range(
                function.first_operand[instruction], function.first_operand[instruction + 1]
            ):
                if function.register[operand] == register and function.role[operand] & DEF:
                    if written & function.lanes[operand] or (
                        written and function.role[operand] & UNDEF
                    ):
                        return False
                    written |= function.lanes[operand]
        block_of = self.dominators.block_of
        return len(defs) > 0 and block_of[defs[0]] == block_of[defs[len(defs) - 1]]


def _instructions_by_register(function: Function, role: i64) -> Buckets:
    registers, instructions = vec[i64](), vec[i64]()
    for instruction in range(function.size()):
        for operand in range(
            function.first_operand[instruction], function.first_operand[instruction + 1]
        ):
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
