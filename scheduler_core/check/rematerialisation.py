"""Checks that a function with recomputed values computes what it did before.

The argument: map each register of the new function to the old one that it stands for. Every
instruction must then be its old self, and the ones that are not copies keep their order. A copy
gives the old value if its instruction is pure and each register in it is written once, by defs
that dominate all reads: then no input can change between the old def and a use without that def
running again. An instruction may go only if it is pure and nothing reads what it wrote.

That holds thread by thread, and a copy runs only for the threads that are active where it
stands. So EXEC must hold until its last read, no reader may look at another thread, and the copy
may not leave a loop: threads leave on different trips, and a scalar input keeps only its last.
"""

from typing import final

from mypy_extensions import i64

from scheduler_core.check.control_flow import ControlFlow
from scheduler_core.check.opcodes import (
    is_arithmetic,
    is_pinned,
    sees_only_active_threads,
    sets_wave_mode,
    takes_carry,
)
from scheduler_core.check.violation import violation
from scheduler_core.mir.function import DEF, IMPLICIT, KILLED, SYMBOL, UNDEF, Function
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import BOUNDARY, CALL, FP_EXCEPTION, SIDE_EFFECTS, WAVE_MODE
from scheduler_core.target.registers import SGPR


def check_rematerialisation(old: Function, new: Function, origins: list[int]) -> None:
    """Checks that each read of the rewritten function gets the value that it got before.

    `origins` has for each new instruction the old one, or its complement for a copy.
    """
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
            moved_from, moved_to = before.block_of(original), after.block_of(instruction)
            if before.control.may_leave_loop(moved_from, moved_to):
                raise violation(new, instruction, "has left a loop, which may be divergent")
        elif before.block_of(origin) != after.block_of(instruction):
            raise violation(new, instruction, "has left its block")
    for removed in set(range(old.size())).difference(kept):
        before.require_repeatable(removed)
    for register, source in stands_for.items():
        defs = [origins[instruction] for instruction in after.defs.get(register, [])]
        copied = [~origin for origin in defs]
        if before.defs.get(source, []) not in (defs, copied) and register in after.uses:
            raise violation(new, after.uses[register][0], "reads a value that has lost a def")


def _match_operands(
    old: Function,
    original: i64,
    new: Function,
    instruction: InstructionId,
    stands_for: dict[int, int],
) -> None:
    first, new_first = old.first_operand[original], new.first_operand[instruction]
    count = old.first_operand[original + 1] - first
    if not _is_same_code(old, original, new, instruction):
        raise violation(new, instruction, f"differs from '{old.line(original)}'")
    for offset in range(count):
        source, register = old.register[first + offset], new.register[new_first + offset]
        if register < 0:
            continue
        same_class = new.register_classes[register] is old.register_classes[source]
        if not same_class or stands_for.setdefault(register, source) != source:
            raise violation(new, instruction, f"has other registers than '{old.line(original)}'")


def _is_same_code(old: Function, original: i64, new: Function, instruction: InstructionId) -> bool:
    """Whether the two differ at most in the names of their virtual registers."""
    first, end = old.first_operand[original], old.first_operand[original + 1]
    shift = new.first_operand[instruction] - first
    if old.first_operand[original + 1] + shift != new.first_operand[instruction + 1]:
        return False
    if old.opcodes[original].name != new.opcodes[instruction].name:
        return False
    for operand in range(first, end):
        was, now = old.register[operand], new.register[operand + shift]
        if (was < 0) != (now < 0):
            return False
        if was < 0 and old.physical[~was].name != new.physical[~now].name:
            return False
        if old.lanes[operand] != new.lanes[operand + shift]:
            return False
        if (old.role[operand] ^ new.role[operand + shift]) & ~KILLED:
            return False
    if old.flags[original] != new.flags[instruction]:
        return False
    is_same_parse = old.source is new.source and old.id_of(original) == new.id_of(instruction)
    return is_same_parse or _constants(old, original) == _constants(new, instruction)


def _constants(function: Function, instruction: InstructionId) -> list[object]:
    members = [opcode.name for opcode in function.bundle_members.get(instruction, [])]
    explicit = function.explicit(instruction)
    return [members, *[function.symbol(each) if each & SYMBOL else each for each in explicit]]


@final
class _Flow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.control = ControlFlow(function)
        self.defs: dict[int, list[int]] = {}
        self.uses: dict[int, list[int]] = {}
        self._written: dict[int, int] = {}
        self._rewritten: set[int] = set()
        self._proven: set[int] = set()
        self._mode_changes = function.count(CALL | WAVE_MODE) > 0
        names = {opcode.name for opcode in function.opcodes}
        self._has_wave_modes = any(sets_wave_mode(name) for name in names)
        for instruction in range(function.size()):
            for operand in function.operands(instruction):
                self._note(instruction, operand)

    def block_of(self, instruction: int) -> int:
        return int(self.control.block_of[instruction])

    def require_repeatable(self, instruction: int) -> None:
        function = self.function
        if (
            not is_arithmetic(function.opcodes[instruction].name)
            or function.flags[instruction] & (FP_EXCEPTION | SIDE_EFFECTS | BOUNDARY)
            or instruction in function.bundle_members
        ):
            raise violation(function, instruction, "is not pure, so it cannot be rematerialised")
        for operand in function.operands(instruction):
            if not self._is_unchanging(operand):
                raise violation(function, instruction, "has an operand that may change")

    def require_same_threads(self, copy: int) -> None:
        function = self.function
        if self._has_wave_modes:
            raise violation(function, copy, "is a copy in a function with whole-wave code")
        for operand in function.operands(copy):
            result = int(function.register[operand])
            if function.role[operand] & DEF:
                for use in self.uses.get(result, []):
                    self._require_same_exec(copy, use)
                    self._require_own_thread(copy, result, use)

    def _require_same_exec(self, copy: int, use: int) -> None:
        function = self.function
        if self.block_of(use) != self.block_of(copy):
            raise violation(function, use, "reads a copy made in another block")
        for between in range(copy, use):
            if is_pinned(function, between):
                raise violation(function, use, "reads a copy made under another EXEC")

    def _require_own_thread(self, copy: int, result: int, use: int) -> None:
        function = self.function
        if function.register_file[result] != SGPR:
            if not sees_only_active_threads(function, use):
                raise violation(function, use, "may read threads that a copy leaves out")
        elif function.opcodes[copy].name.startswith("V_"):
            explicit = [at for at in function.operands(use) if function.role[at] & IMPLICIT == 0]
            as_data = any(function.register[at] == result for at in explicit[:-1])
            if as_data or not takes_carry(function.opcodes[use].name):
                raise violation(function, use, "reads all of a lane mask that depends on EXEC")

    def _note(self, instruction: int, operand: int) -> None:
        function = self.function
        register, role = int(function.register[operand]), function.role[operand]
        if register < 0:
            is_mode = function.physical[~register].name == "mode"
            self._mode_changes = self._mode_changes or (role & DEF != 0 and is_mode)
        elif role & DEF:
            self.defs.setdefault(register, []).append(instruction)
            written, lanes = self._written.get(register, 0), int(function.lanes[operand])
            if written & (-1 if role & UNDEF else lanes):
                self._rewritten.add(register)
            self._written[register] = written | lanes
        else:
            self.uses.setdefault(register, []).append(instruction)

    def _is_unchanging(self, operand: int) -> bool:
        function = self.function
        register = int(function.register[operand])
        if function.role[operand] & (DEF | UNDEF) == UNDEF:
            return False  # each copy could find another value there
        if register >= 0:
            return register in self._proven or self._is_single_valued(register)
        physical = function.physical[~register]
        if physical.is_constant:
            return True
        if function.role[operand] != IMPLICIT:
            return False
        return physical.is_exec or (physical.name == "mode" and not self._mode_changes)

    def _is_single_valued(self, register: int) -> bool:
        if register in self._rewritten or register not in self.defs:
            return False
        for definition in self.defs[register]:
            for use in self.uses.get(register, []):
                if not self.control.always_precedes(definition, use):
                    return False
        self._proven.add(register)
        return True
