"""Checks that a function with recomputed values computes what it did before.

The argument: map each register of the new function to the old one that it stands for. Every
instruction must then be its old self, and the ones that are not copies keep their order. A copy
gives the old value if its instruction is pure and each register in it is written once, by defs
that dominate all reads: then no input can change between the old def and a use without that def
running again. It is written only for the active threads, so EXEC must hold until its last
read. An instruction may go only if it is pure and nothing reads what it wrote.
"""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.check.violation import violation
from scheduler_core.mir.dominators import Dominators
from scheduler_core.mir.function import DEF, IMPLICIT, KILLED, Function
from scheduler_core.target.instructions import (
    BOUNDARY,
    CALL,
    CONVERGENT,
    FP_EXCEPTION,
    LOAD,
    SIDE_EFFECTS,
    STORE,
)

_IMPURE: Final = BOUNDARY | CONVERGENT | FP_EXCEPTION | LOAD | SIDE_EFFECTS | STORE
_INCIDENTAL: Final = re.compile(r"(?<=%)[\w-]+|killed |,? debug-instr-number \d+")


def check_rematerialisation(old: Function, new: Function, origins: list[int]) -> None:
    """`origins` has for each new instruction the old one, or its complement for a copy."""
    before, after = _Flow(old), _Flow(new)
    stands_for: dict[int, int] = {}
    kept = [origin for origin in origins if origin >= 0]
    if len(origins) != new.size() or kept != sorted(set(kept)):
        raise violation(new, 0, "begins a function whose instructions are out of order")
    for instruction, origin in enumerate(origins):
        original = origin if origin >= 0 else ~origin
        _match_operands(old, original, new, instruction, stands_for)
        if origin < 0:
            before.require_repeatable(original)
            after.require_repeatable(instruction)
            after.require_same_threads(instruction)
        elif before.dominators.block_of[origin] != after.dominators.block_of[instruction]:
            raise violation(new, instruction, "has left its block")
    for removed in set(range(old.size())).difference(kept):
        before.require_repeatable(removed)
    for register, source in stands_for.items():
        defs = [origins[instruction] for instruction in after.defs.get(register, [])]
        copied = [~origin for origin in defs]
        if before.defs.get(source, []) not in (defs, copied) and register in after.uses:
            raise violation(new, after.uses[register][0], "reads a value that has lost a def")


def _match_operands(
    old: Function, original: i64, new: Function, instruction: i64, stands_for: dict[int, int]
) -> None:
    first, new_first = old.first_operand[original], new.first_operand[instruction]
    count = old.first_operand[original + 1] - first
    was, now = old.line(original), new.line(instruction)
    if was != now and _INCIDENTAL.sub("", was) != _INCIDENTAL.sub("", now):
        raise violation(new, instruction, f"differs from '{was}'")
    for offset in range(count):
        source, register = old.register[first + offset], new.register[new_first + offset]
        same_role = (old.role[first + offset] ^ new.role[new_first + offset]) & ~KILLED == 0
        if not same_role or (register >= 0 and stands_for.setdefault(register, source) != source):
            raise violation(new, instruction, f"has other registers than '{was}'")


@final
class _Flow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.dominators = Dominators(function)
        self.defs: dict[int, list[int]] = {}
        self.uses: dict[int, list[int]] = {}
        self._written: dict[int, int] = {}
        self._rewritten: set[int] = set()
        self._proven: set[int] = set()
        self._mode_changes = False
        for instruction in range(function.size()):
            self._mode_changes = self._mode_changes or function.flags[instruction] & CALL != 0
            for operand in range(
                function.first_operand[instruction], function.first_operand[instruction + 1]
            ):
                self._note(instruction, operand)

    def require_repeatable(self, instruction: i64) -> None:
        function = self.function
        if function.flags[instruction] & _IMPURE:
            raise violation(function, instruction, "is not pure, so it cannot be rematerialised")
        for operand in range(
            function.first_operand[instruction], function.first_operand[instruction + 1]
        ):
            if not self._is_unchanging(operand):
                raise violation(function, instruction, "has an operand that may change")

    def require_same_threads(self, instruction: i64) -> None:
        """All readers of a copy follow it in its block, before anything can change EXEC."""
        function = self.function
        last = instruction
        for operand in range(
            function.first_operand[instruction], function.first_operand[instruction + 1]
        ):
            if function.register[operand] >= 0 and function.role[operand] & DEF:
                for use in self.uses.get(function.register[operand], []):
                    if self.dominators.block_of[use] != self.dominators.block_of[instruction]:
                        raise violation(function, use, "reads a copy made in another block")
                    last = max(last, use)
        for between in range(instruction, last):
            if function.flags[between] & BOUNDARY:
                raise violation(function, last, "reads a copy made under another EXEC")

    def _note(self, instruction: int, operand: i64) -> None:
        function = self.function
        register, writes = int(function.register[operand]), function.role[operand] & DEF != 0
        if register < 0:
            is_mode = function.physical[~register].name == "mode"
            self._mode_changes = self._mode_changes or (writes and is_mode)
        elif writes:
            self.defs.setdefault(register, []).append(instruction)
            written, lanes = self._written.get(register, 0), int(function.lanes[operand])
            if written & lanes:
                self._rewritten.add(register)
            self._written[register] = written | lanes
        else:
            self.uses.setdefault(register, []).append(instruction)

    def _is_unchanging(self, operand: i64) -> bool:
        function = self.function
        register = int(function.register[operand])
        if register < 0:
            physical = function.physical[~register]
            ambient = physical.is_exec or (physical.name == "mode" and not self._mode_changes)
            return len(physical.units) == 0 or (ambient and function.role[operand] == IMPLICIT)
        if register not in self._proven and register not in self._rewritten:
            defs, uses = self.defs.get(register, []), self.uses.get(register, [])
            if defs and all(self.dominators.dominates(one, use) for one in defs for use in uses):
                self._proven.add(register)
        return register in self._proven
