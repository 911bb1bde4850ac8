"""Reads one instruction line into a function's arrays: its opcode and its register operands."""

import re
from typing import Final, final

from librt.vecs import append
from mypy_extensions import i64

from scheduler_core.errors import MirError
from scheduler_core.mir.function import (
    DEAD,
    DEF,
    EARLY_CLOBBER,
    IMPLICIT,
    INTERNAL,
    KILLED,
    SUBREGISTER,
    UNDEF,
    Function,
)
from scheduler_core.mir.inline_asm import asm_flags
from scheduler_core.mir.tokens import name_end, operand_end, split_commas
from scheduler_core.support.arrays import counting
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import (
    BOUNDARY,
    COPY,
    DEBUG,
    EARLY_RESULT,
    FP_EXCEPTION,
    INLINE_ASM,
    MAI,
    MARKER,
    MATRIX,
    META,
    InstructionSet,
    Opcode,
)
from scheduler_core.target.registers import (
    AGPR,
    CLASSES,
    NUMBERED_FILES,
    SGPR,
    SUBREGISTERS,
    PhysicalRegister,
    RegisterClass,
    count_registers,
    physical_register,
)
from scheduler_core.target.table_format import Timing

_ROLES: Final = {
    "def": DEF,
    "implicit": IMPLICIT,
    "implicit-def": IMPLICIT | DEF,
    "undef": UNDEF,
    "dead": DEAD,
    "killed": KILLED,
    "early-clobber": EARLY_CLOBBER,
    "internal": INTERNAL,
}
_NOT_REGISTERS: Final = frozenset(
    ["bb", "ir", "ir-block", "stack", "fixed-stack", "const", "jump-table", "subreg"]
)
_DECLARED: Final = re.compile(r"\{ *id: *(\d+), *class: *(\w+)")
_NO_CLASS: Final = RegisterClass("", SGPR, 32)
_LAST_FP8_FORMAT: Final = 1


@final
class InstructionReader:
    def __init__(self, function: Function, instructions: InstructionSet) -> None:
        self.function = function
        self.instructions = instructions
        self._virtual: dict[str, int] = {}
        self._physical: dict[str, int] = {}
        self._flags: i64 = 0  # of the instruction being read

    def read(self, start: i64, at: i64, end: i64, in_bundle: bool) -> bool:
        """Reads the line from `start` to `end`, and returns whether it opens a bundle."""
        function = self.function
        text = function.text
        first_operand = len(function.register)
        self._flags = 0
        may_raise = True
        role: i64 = DEF
        # Ahead of the opcode, which alone is in capitals, stand the defs and the flags.
        while at < end and not 65 <= ord(text[at]) <= 90:
            code = ord(text[at])
            if code in (32, 44, 61):
                at += 1
            elif code in (37, 36):
                at = self._read_register(at, end, role)
                role = DEF
            else:
                word_end = name_end(text, at, end)
                if not 97 <= code <= 122:
                    raise self._error(at, f"unexpected '{text[at:end]}'")
                word = text[at:word_end]
                may_raise = may_raise and word != "nofpexcept"
                role |= _ROLES.get(word, 0)
                at = word_end
        if at >= end:
            raise self._error(start, "expected an opcode")
        opcode_end = name_end(text, at, end)
        opcode = self.instructions.opcode(text[at:opcode_end])
        if opcode.flags & DEBUG:
            return False
        opens_bundle = self._read_operands(opcode_end, end)
        if opcode.flags & EARLY_RESULT and len(function.role) > first_operand:
            function.role[first_operand] |= EARLY_CLOBBER  # as llc does, if it is not written
        flags = self._flags | opcode.flags | self._operand_flags(opcode, at, end)
        if not may_raise:
            flags &= ~FP_EXCEPTION
        if in_bundle:
            last = function.size() - 1
            function.flags[last] |= flags & ~(COPY | META | MARKER)
            function.flags[last] |= BOUNDARY if flags & MARKER else 0
            function.bundle_members.setdefault(last, []).append(opcode)
        else:
            function.opcodes.append(opcode)
            function.flags = append(function.flags, flags)
            function.text_start = append(function.text_start, start)
            function.text_end = append(function.text_end, end)
            function.opcode_at = append(function.opcode_at, at)
            function.first_operand = append(function.first_operand, first_operand)
        return opens_bundle

    def finish(self) -> None:
        """Fills in what depends on register classes, which may be declared after a use."""
        function = self.function
        classes = function.register_classes
        if _NO_CLASS in classes:
            self._read_declared_classes()
        for register_class in classes:
            function.register_file = append(function.register_file, register_class.file)
        for operand in range(len(function.register)):
            register = function.register[operand]
            if register >= 0:
                lanes = classes[register].lanes
                if function.lanes[operand] == 0:
                    function.lanes[operand] = lanes
                elif function.lanes[operand] & ~lanes:
                    cause = f"a {classes[register].name} has no such subregister"
                    raise self._error(function.operand_at[operand], cause)
        numbers, starts = counting(len(function.register)), function.first_operand
        for instruction in range(function.size()):
            own = numbers[starts[instruction] : starts[instruction + 1]]
            function.operands = append(function.operands, own)
            if function.flags[instruction] & (COPY | MAI):
                self._choose_variant(instruction)
        for instruction, members in function.bundle_members.items():
            function.opcodes[instruction] = _bundled(function.opcodes[instruction], members)

    def _read_operands(self, at: i64, end: i64) -> bool:
        text = self.function.text
        role: i64 = 0
        while at < end:
            code = ord(text[at])
            if code in (32, 44):
                at += 1
            elif code in (37, 36):
                at = self._read_register(at, end, role)
                role = 0
            elif code == ord(";"):
                return False
            elif code == ord("{"):
                return True
            elif code == ord("/") and text.startswith("/*", at):
                at = self._closed(text.find("*/", at, end), at) + 2
            else:
                token_end = self._closed(operand_end(text, at, end), at)
                if 97 <= code <= 122:
                    role |= _ROLES.get(text[at:token_end], 0)
                at = token_end
        if role:
            raise self._error(end - 1, "the instruction ends in the middle of an operand")
        return False

    def _read_register(self, at: i64, end: i64, role: i64) -> i64:
        function = self.function
        text = function.text
        cursor = name_end(text, at + 1, end)
        name = text[at + 1 : cursor]
        lanes: i64 = 0
        if not name:
            raise self._error(at, "expected a register name")
        if ord(text[at]) == ord("$"):
            register = ~self._physical_index(name, at)
            if role & DEF and function.physical[~register].is_exec:
                self._flags |= BOUNDARY
        elif ord(name[0]) > 57 and name in _NOT_REGISTERS:
            return self._closed(operand_end(text, at, end), at)
        else:
            register = self._virtual_index(name)
            if cursor < end and ord(text[cursor]) == ord("."):
                word = text[cursor + 1 : name_end(text, cursor + 1, end)]
                if word not in SUBREGISTERS:
                    raise self._error(at, f"unknown subregister index '{word}'")
                lanes = SUBREGISTERS[word]
                role |= SUBREGISTER
                cursor += len(word) + 1
            if cursor < end and ord(text[cursor]) == ord(":"):
                word = text[cursor + 1 : name_end(text, cursor + 1, end)]
                function.register_classes[register] = self._register_class(word, at)
                cursor += len(word) + 1
        function.register = append(function.register, register)
        function.lanes = append(function.lanes, lanes)
        function.role = append(function.role, role)
        function.operand_at = append(function.operand_at, at)
        return self._closed(operand_end(text, cursor, end), at)

    def _virtual_index(self, name: str) -> i64:
        index = self._virtual.get(name)
        if index is None:
            index = self._virtual[name] = len(self._virtual)
            self.function.register_names.append(name)
            self.function.register_classes.append(_NO_CLASS)
        return index

    def _physical_index(self, name: str, at: i64) -> i64:
        index = self._physical.get(name)
        if index is None:
            register = physical_register(name)
            if register is None:
                if name.startswith(NUMBERED_FILES):
                    raise self._error(at, f"there is no register ${name}")
                # What it overlaps is unknown, so nothing may cross any instruction that has it.
                self._flags |= BOUNDARY
                register = PhysicalRegister(name, [], False)
            else:
                self._physical[name] = len(self.function.physical)
            index = len(self.function.physical)
            self.function.physical.append(register)
        return index

    def _operand_flags(self, opcode: Opcode, at: i64, end: i64) -> i64:
        """The flags that an immediate operand sets."""
        if opcode.flags & INLINE_ASM:
            effects = asm_flags(self.function.text, at, end)
            if effects < 0:
                raise self._error(at, "inline assembly needs its text and its flags")
            return effects
        if opcode.flags & MARKER:
            words = self.function.text[at:end].replace(",", " ").split()
            return BOUNDARY if words[:2] == ["SCHED_BARRIER", "0"] else 0
        return 0

    def _choose_variant(self, instruction: InstructionId) -> None:
        function = self.function
        opcode = function.opcodes[instruction]
        if opcode.flags & MATRIX:
            variant = self._format_variant(instruction) if "F8F6F4" in opcode.name else ""
        else:
            variant = self._register_variant(instruction)
        if variant:
            function.opcodes[instruction] = self.instructions.opcode(opcode.name + variant)

    def _format_variant(self, instruction: InstructionId) -> str:
        """An f8f6f4 MFMA takes half the passes if neither matrix has 8-bit elements."""
        function = self.function
        sources = split_commas(function.line(instruction).partition("F8F6F4")[2])
        formats = sources[3:5]  # cbsz and blgp
        narrow = [text for text in formats if text.isdecimal() and int(text) > _LAST_FP8_FORMAT]
        return "/narrow" if len(narrow) == 2 else ""

    def _register_variant(self, instruction: InstructionId) -> str:
        """The timing of a copy depends on its destination, and of an AGPR write on its source."""
        function = self.function
        opcode = function.opcodes[instruction]
        operand = function.first_operand[instruction] + (0 if opcode.flags & COPY else 1)
        if operand >= function.first_operand[instruction + 1]:
            return ""
        register = function.register[operand]
        if register >= 0:
            file = function.register_file[register]
            vector = file not in (SGPR, AGPR)
            wide = count_registers(function.lanes[operand]) > 1
        else:
            vector = function.physical[~register].name.startswith("vgpr")
            wide = len(function.physical[~register].units) > 1
        if vector and (opcode.flags & COPY or opcode.name == "V_ACCVGPR_WRITE_B32_e64"):
            return "/wide" if wide else "/vector"
        return ""

    def _read_declared_classes(self) -> None:
        function = self.function
        declared = dict(_DECLARED.findall(function.text, 0, function.body_offset))
        for operand in range(len(function.register)):
            register = function.register[operand]
            if register >= 0 and function.register_classes[register] is _NO_CLASS:
                name, at = function.register_names[register], function.operand_at[operand]
                if name not in declared:
                    raise self._error(at, f"%{name} has no register class")
                function.register_classes[register] = self._register_class(declared[name], at)

    def _register_class(self, name: str, at: i64) -> RegisterClass:
        register_class = CLASSES.get(name)
        if register_class is None:
            hint = "MIR must come from 'llc -stop-before=machine-scheduler' for AMDGPU"
            raise self._error(at, f"unknown register class '{name}'; {hint}")
        return register_class

    def _closed(self, found: i64, at: i64) -> i64:
        if found < 0:
            raise self._error(at, "a string, parenthesis or comment is not closed")
        return found

    def _error(self, offset: i64, cause: str) -> MirError:
        return MirError(self.function.line_number(offset), cause)


def _bundled(header: Opcode, members: list[Opcode]) -> Opcode:
    """The header, with the timing of the members issued back to back."""
    latency = slots = 0
    for member in members:
        latency = max(latency, slots + int(member.latency))
        slots += int(member.slots)
    return Opcode(header.name, header.flags & ~META, Timing(latency, slots, 0, 0, 0), ())
