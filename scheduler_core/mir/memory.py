"""Decodes what an instruction says about the memory that it touches."""

import re
from functools import lru_cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.function import (
    DEF,
    IMMEDIATE,
    KIND_BITS,
    KIND_MASK,
    REGISTER,
    UNDEF,
    Function,
)
from scheduler_core.mir.tokens import decimal, field_end, operand_end, split_commas
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import BUFFER, DS, INEXACT_EXTENT, SMEM, VMEM

_ACCESS: Final = re.compile(
    r'(?P<flags>(?:(?:"[^"]*"|syncscope\("[^"]*"\)|[a-z_-]+) )*?)'
    r"(?:\((?:<(?P<lanes>\d{1,6}) x )?(?P<kind>[sp])(?P<bits>\d{1,9})>?\)|unknown-size)"
)
_LARGEST_NUMBER: Final = 1 << 40
_BUFFER_MODE: Final = re.compile("OFFEN|IDXEN|BOTHEN|ADDR64")
_FAMILIES: Final = DS | SMEM | VMEM | BUFFER
_ORDERED: Final = frozenset(["volatile", "monotonic", "acquire", "release", "acq_rel", "seq_cst"])
_CONSTANT_SOURCES: Final = ("constant-pool", "got", "jump-table")
_NARROW_POINTER_SPACES: Final = (2, 3, 5, 6)
_WIDE_POINTER_SPACES: Final = (0, 1, 4)


@final
class MemoryOperand:
    """One decoded memory operand.

    `ACCESS from PLACE + OFFSET, TAGS`. What cannot be decoded is at its most cautious value.
    """

    def __init__(self, text: str) -> None:
        comma = field_end(text, 0)
        preposition = _preposition(text, comma)
        access, tags = _access(text[:preposition].rstrip()), _tags(text[comma + 1 :])
        self.stores = access.stores
        self.ordered = access.ordered  # volatile, or an atomic stronger than unordered
        self.constant = access.constant  # may be read at any time, and nothing writes it
        self.size = access.size  # bytes; -1 if unknown
        self.address_space = tags.address_space
        self.tbaa = tags.tbaa  # the three are metadata references such as `!12`, or empty
        self.scopes = tags.scopes
        self.noalias = tags.noalias
        self.reference = ""  # an IR value, a stack slot, or empty
        self.offset: i64 = 0
        if access.is_known and preposition < comma:
            self._read_place(text[operand_end(text, preposition, comma) + 1 : comma].rstrip())

    def _read_place(self, place: str) -> None:
        end: i64 = len(place)
        space: i64 = place.rfind(" ")
        offset = decimal(place, space + 1, end) if space > 2 else i64(-1)
        if offset >= 0 and place.startswith((" + ", " - "), space - 2):
            self.offset = offset if ord(place[space - 1]) == ord("+") else -offset
            place = place[: space - 2]
        if place.startswith(("%", "@", "`")):
            self.reference = place
        else:
            self.offset = 0
            self.constant = self.constant or (not self.stores and place in _CONSTANT_SOURCES)


def _preposition(text: str, end: i64) -> i64:
    """Where the word before the place starts, or else `end`."""
    at: i64 = 0
    while 0 < (at := operand_end(text, at, end) + 1) < end:
        if ord(text[at]) != ord("(") and text.startswith(("from ", "into ", "on "), at):
            return at
    return end


@final
class _Access:
    def __init__(self, text: str) -> None:
        found = _ACCESS.fullmatch(text)
        flags = found["flags"].split() if found else ["volatile", "store"]
        self.is_known = found is not None
        self.stores = "store" in flags
        self.ordered = not _ORDERED.isdisjoint(flags)
        self.constant = not self.stores and "invariant" in flags and "dereferenceable" in flags
        self.size: i64 = -1
        if found and found["bits"]:
            self.size = _bytes(found["kind"], int(found["bits"]), int(found["lanes"] or 1))


@final
class _Tags:
    def __init__(self, text: str) -> None:
        values = {part.partition(" ")[0]: part.partition(" ")[2] for part in split_commas(text)}
        space = values.get("addrspace", "")
        self.address_space: i64 = min(int(space), _LARGEST_NUMBER) if space.isdecimal() else 0
        self.tbaa = values.get("!tbaa", "")
        self.scopes = values.get("!alias.scope", "")
        self.noalias = values.get("!noalias", "")


# Nearly all of a function's memory operands differ only in their place.
_access: Final = lru_cache(maxsize=1024)(_Access)
_tags: Final = lru_cache(maxsize=1024)(_Tags)


def _bytes(kind: str, number: int, lanes: int) -> int:
    if kind == "s":
        return (number * lanes + 7) // 8
    if number in _NARROW_POINTER_SPACES:
        return 4 * lanes
    return 8 * lanes if number in _WIDE_POINTER_SPACES else -1


@final
class MemoryUse:
    """One instruction's memory operands, and its address where that is a base plus a constant.

    `numbers` gives equal bases of one function equal numbers, from 1 on.
    """

    def __init__(
        self, function: Function, instruction: InstructionId, numbers: dict[object, int]
    ) -> None:
        self.operands: list[MemoryOperand] = []  # none if any part of the instruction lacks them
        self.base: i64 = 0  # stands for all that forms the address but the offset; 0 if unknown
        self.offset: i64 = 0
        self.neighbours: i64 = 0  # the base or else the first source; a hint that proves nothing
        start = function.source.memory_at[instruction]
        if start < 0 or instruction in function.bundle_members:
            return
        end = function.text.find("\n", start)
        memory = function.text[start : end if end >= 0 else len(function.text)]
        self.operands = [MemoryOperand(part[1:-1]) for part in split_commas(memory)]
        if base := self._read_address(function, instruction):
            self.base = self.neighbours = numbers.setdefault(base, len(numbers) + 1)
        else:
            first = _first_source(function, instruction)
            self.neighbours = numbers.setdefault(first, len(numbers) + 1)
        if function.flags[instruction] & INEXACT_EXTENT:
            self.base = 0
            for operand in self.operands:
                operand.size = -1

    def _read_address(self, function: Function, instruction: InstructionId) -> tuple[object, ...]:
        """Sets the offset, and returns the base. That is empty if it is not plain to see."""
        opcode, explicit = function.opcodes[instruction], function.explicit(instruction)
        if not opcode.address or len(self.operands) != 1 or max(opcode.address) >= len(explicit):
            return ()
        at = opcode.address[0]
        # The operands after the offset, and a buffer's mode, change what the registers mean.
        parts = [_meaning(function, instruction, explicit[place]) for place in opcode.address[1:]]
        for later in explicit[at + 1 :]:
            parts.append(_meaning(function, instruction, later))
        if explicit[at] & KIND_MASK != IMMEDIATE or None in parts:
            return ()
        self.offset = explicit[at] >> KIND_BITS
        mode = _BUFFER_MODE.findall(opcode.name) if opcode.flags & BUFFER else []
        return opcode.flags & _FAMILIES, *mode, *parts


def _first_source(function: Function, instruction: InstructionId) -> object:
    first = function.first_operand[instruction]
    for each in function.explicit(instruction):
        if each & KIND_MASK != REGISTER or function.role[first + (each >> KIND_BITS)] & DEF == 0:
            return _meaning(function, instruction, each)
    return None


def _meaning(function: Function, instruction: InstructionId, explicit: i64) -> object:
    """A key that is equal for operands of equal value; None for a register of unknown value."""
    if explicit & KIND_MASK == IMMEDIATE:
        return explicit
    if explicit & KIND_MASK != REGISTER:
        return function.symbol(explicit)
    operand = function.first_operand[instruction] + (explicit >> KIND_BITS)
    if function.role[operand] & UNDEF:
        return None
    return function.register[operand], function.lanes[operand]
