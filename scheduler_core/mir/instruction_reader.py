"""Decodes one instruction line into a function's arrays: its opcode and its operands."""

import re
from typing import Final, final

from librt.vecs import append
from mypy_extensions import i64

from scheduler_core.errors import MirError
from scheduler_core.mir.function import (
    DEAD,
    DEF,
    EARLY_CLOBBER,
    IMMEDIATE,
    IMPLICIT,
    IN_BUNDLE,
    INTERNAL,
    KILLED,
    KIND_BITS,
    LENGTH_BITS,
    REGISTER,
    SUBREGISTER,
    SYMBOL,
    UNDEF,
    Function,
)
from scheduler_core.mir.inline_asm import asm_flags
from scheduler_core.mir.tokens import (
    COMMA,
    SPACE,
    decimal,
    is_digit,
    is_lower,
    is_upper,
    name_end,
    operand_end,
)
from scheduler_core.support.arrays import counting, filled
from scheduler_core.support.kinds import RegisterId
from scheduler_core.target.instructions import (
    BOUNDARY,
    COPY,
    DEBUG,
    EARLY_RESULT,
    FP_EXCEPTION,
    INLINE_ASM,
    MARKER,
    META,
    Opcode,
)
from scheduler_core.target.registers import (
    CLASSES,
    NUMBERED_FILES,
    SGPR,
    SUBREGISTERS,
    PhysicalRegister,
    RegisterClass,
    physical_register,
)

_ROLES: Final = {
    "def": DEF,
    "implicit": IMPLICIT,
    "implicit-def": IMPLICIT | DEF,
    "undef": UNDEF,
    "dead": DEAD,
    "killed": KILLED,
    "early-clobber": EARLY_CLOBBER,
    "internal": INTERNAL,
    "renamable": 0,
}
_NOT_REGISTERS: Final = frozenset(
    ["bb", "ir", "ir-block", "stack", "fixed-stack", "const", "jump-table", "subreg"]
)
_DECLARED: Final = re.compile(r"\{ *id: *(\d+), *class: *(\w+)")
_NO_CLASS: Final = RegisterClass("", SGPR, 32)
# llc spends more characters than this on each virtual register, so a table can hold them all.
_CHARACTERS_PER_REGISTER: Final = 32


@final
class InstructionReader:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._source = function.source
        self._text = function.text
        self._numbered = filled(len(function.text) // _CHARACTERS_PER_REGISTER, -1)
        self._named: dict[str, int] = {}  # the virtual registers that are not in that table
        self._physical: dict[str, int] = {}
        # Of the instruction being read.
        self._flags: i64 = 0
        self._first_operand: i64 = 0
        self._memory_at: i64 = -1

    def read(self, start: i64, at: i64, end: i64, in_bundle: bool) -> bool:
        """Reads the line from `start` to `end`, and returns whether it opens a bundle."""
        function, source, text = self._function, self._source, self._text
        first_operand, first_explicit = len(function.register), len(source.explicit)
        self._flags, self._memory_at = 0, -1
        self._first_operand = function.first_operand[-1] if in_bundle else first_operand
        member = IN_BUNDLE if in_bundle else i64(0)
        may_raise = True
        role: i64 = DEF | member
        # Ahead of the opcode, which alone is in capitals, stand the defs and the flags.
        while at < end and not is_upper(ord(text[at])):
            code: i64 = ord(text[at])
            if code in (SPACE, COMMA, ord("=")):
                at += 1
            elif code in (ord("%"), ord("$")):
                at = self._read_register(at, end, role)
                role = DEF | member
            elif is_lower(code):
                word = text[at : name_end(text, at, end)]
                may_raise = may_raise and word != "nofpexcept"
                role |= _ROLES.get(word, 0)
                at += len(word)
            else:
                raise self._error(at, f"unexpected '{text[at:end]}'")
        if at >= end:
            raise self._error(start, "expected an opcode")
        opcode_end = name_end(text, at, end)
        opcode = function.instruction_set.opcode(text[at:opcode_end])
        if opcode.flags & DEBUG:
            return False
        opens_bundle = self._read_operands(opcode_end, end, member)
        if opcode.flags & EARLY_RESULT and len(function.role) > first_operand:
            function.role[first_operand] |= EARLY_CLOBBER  # as llc does, if it is not written
        flags = self._flags | opcode.flags | self._operand_flags(opcode, at, end, first_explicit)
        if not may_raise:
            flags &= ~FP_EXCEPTION
        if in_bundle:
            function.flags[-1] |= flags & ~(COPY | META | MARKER)
            function.flags[-1] |= BOUNDARY if flags & MARKER else 0
            function.bundle_members.setdefault(function.size() - 1, []).append(opcode)
        else:
            function.opcodes.append(opcode)
            function.flags = append(function.flags, flags)
            function.first_operand = append(function.first_operand, first_operand)
            source.text_start = append(source.text_start, start)
            source.text_end = append(source.text_end, end)
            source.memory_at = append(source.memory_at, self._memory_at)
            source.first_explicit = append(source.first_explicit, first_explicit)
        return opens_bundle

    def finish(self) -> None:
        """Fills in what depends on register classes, which may be declared after a use."""
        function, source = self._function, self._source
        function.origins = counting(function.size())
        function.first_operand = append(function.first_operand, len(function.register))
        source.first_explicit = append(source.first_explicit, len(source.explicit))
        classes, lanes = function.register_classes, function.lanes
        if _NO_CLASS in classes:
            self._read_declared_classes()
        for register_class in classes:
            function.register_file = append(function.register_file, register_class.file)
        for operand in range(len(lanes)):
            register = function.register[operand]
            if register >= 0 and lanes[operand] == 0:
                lanes[operand] = classes[register].lanes
            elif register >= 0 and lanes[operand] & ~classes[register].lanes:
                cause = f"a {classes[register].name} has no such subregister"
                raise self._error(source.operand_at[operand], cause)

    def _read_operands(self, at: i64, end: i64, member: i64) -> bool:
        text = self._text
        role: i64 = 0
        is_explicit = True  # until the memory operands or the debug location begin
        while at < end:
            code: i64 = ord(text[at])
            if code in (SPACE, COMMA):
                at += 1
            elif code in (ord("%"), ord("$")):
                at = self._read_register(at, end, role | member)
                role = 0
            elif code == ord(";"):
                return False
            elif code == ord("{"):
                return True
            elif code == ord("/") and text.startswith("/*", at):
                at = self._closed(text.find("*/", at, end), at) + 2
            else:
                token_end = self._closed(operand_end(text, at, end), at)
                word = text[at:token_end] if is_lower(code) else ""
                flag = _ROLES.get(word) if word else None
                if flag is not None:
                    role |= flag
                elif code == ord(":") or word.startswith("debug-"):
                    is_explicit = False
                    self._memory_at = token_end + 1 if code == ord(":") else self._memory_at
                elif is_explicit:
                    self._add_constant(at, token_end)
                at = token_end
        if role:
            raise self._error(end - 1, "the instruction ends in the middle of an operand")
        return False

    def _add_constant(self, at: i64, end: i64) -> None:
        """Adds an immediate or a symbol. A token with no comma before it extends the last one."""
        text, source = self._text, self._source
        before = at - 1
        while ord(text[before]) == SPACE:
            before -= 1
        last = source.explicit[-1] if len(source.explicit) else i64(0)
        start = last >> KIND_BITS + LENGTH_BITS
        if last & SYMBOL and start + (last >> KIND_BITS & (1 << LENGTH_BITS) - 1) == before + 1:
            source.explicit[-1] = last + (end - before - 1 << KIND_BITS)
            return
        is_negative = ord(text[at]) == ord("-")
        value = decimal(text, at + 1 if is_negative else at, end)
        if value >= 0:
            explicit = (-value if is_negative else value) << KIND_BITS | IMMEDIATE
        else:
            explicit = (at << LENGTH_BITS | end - at) << KIND_BITS | SYMBOL
        source.explicit = append(source.explicit, explicit)

    def _read_register(self, at: i64, end: i64, role: i64) -> i64:
        function, source, text = self._function, self._source, self._text
        cursor = name_end(text, at + 1, end)
        lanes: i64 = 0
        if cursor == at + 1:
            raise self._error(at, "expected a register name")
        if ord(text[at]) == ord("$"):
            register = ~self._physical_index(text[at + 1 : cursor], at)
            if role & DEF and function.physical[~register].is_exec:
                self._flags |= BOUNDARY
        elif not is_digit(ord(text[at + 1])) and text[at + 1 : cursor] in _NOT_REGISTERS:
            cursor = self._closed(operand_end(text, at, end), at)
            self._add_constant(at, cursor)
            return cursor
        else:
            register = self._virtual_index(at + 1, cursor)
            if cursor < end and ord(text[cursor]) == ord("."):
                word = text[cursor + 1 : name_end(text, cursor + 1, end)]
                found = SUBREGISTERS.get(word)
                if found is None:
                    raise self._error(at, f"unknown subregister index '{word}'")
                lanes = found
                role |= SUBREGISTER
                cursor += len(word) + 1
            if cursor < end and ord(text[cursor]) == ord(":"):
                word = text[cursor + 1 : name_end(text, cursor + 1, end)]
                function.register_classes[register] = self._register_class(word, at)
                cursor += len(word) + 1
        if role & IMPLICIT == 0:
            place = len(function.register) - self._first_operand
            source.explicit = append(source.explicit, place << KIND_BITS | REGISTER)
        function.register = append(function.register, register)
        function.lanes = append(function.lanes, lanes)
        function.role = append(function.role, role)
        source.operand_at = append(source.operand_at, at)
        return self._closed(operand_end(text, cursor, end), at)

    def _virtual_index(self, start: i64, end: i64) -> RegisterId:
        number, names = decimal(self._text, start, end), self._source.register_names
        if 0 <= number < len(self._numbered):
            if self._numbered[number] < 0:
                self._numbered[number] = len(names)
            index = self._numbered[number]
        else:
            index = self._named.setdefault(self._text[start:end], len(names))
        if index == len(names):
            names.append(self._text[start:end])
            self._function.register_classes.append(_NO_CLASS)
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
                self._physical[name] = len(self._function.physical)
            index = len(self._function.physical)
            self._function.physical.append(register)
        return index

    def _operand_flags(self, opcode: Opcode, at: i64, end: i64, first_explicit: i64) -> i64:
        """The flags that an immediate operand sets."""
        if opcode.flags & INLINE_ASM:
            effects = asm_flags(self._text, at, end)
            if effects < 0:
                raise self._error(at, "inline assembly needs its text and its flags")
            return effects
        if opcode.flags & MARKER and opcode.name == "SCHED_BARRIER":
            mask = self._source.explicit[first_explicit:]
            return BOUNDARY if len(mask) and mask[0] == IMMEDIATE else 0  # a mask of 0
        return 0

    def _read_declared_classes(self) -> None:
        function, source = self._function, self._source
        declared = dict(_DECLARED.findall(self._text, 0, function.document.body_offset()))
        for operand in range(len(function.register)):
            register = function.register[operand]
            if register >= 0 and function.register_classes[register] is _NO_CLASS:
                name, at = source.register_names[register], source.operand_at[operand]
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
        return MirError(self._function.line_number(offset), cause)
