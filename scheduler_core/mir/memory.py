"""Decodes what an instruction says about the memory that it touches."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.function import Function
from scheduler_core.mir.tokens import split_commas
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import BUFFER, DS, INEXACT_EXTENT, SMEM, VMEM, Opcode

_ACCESS: Final = re.compile(
    r'(?P<flags>(?:(?:"[^"]*"|syncscope\("[^"]*"\)|[a-z_-]+) )*?)'
    r"(?:\((?:<(?P<lanes>\d{1,6}) x )?(?P<kind>[sp])(?P<bits>\d{1,9})>?\)|unknown-size)"
    r"(?: (?:from|into|on) (?P<where>.*?)(?: (?P<sign>[+-]) (?P<offset>\d{1,15}))?)?$"
)
_LARGEST_NUMBER: Final = 1 << 40  # sums of these stay within 64 bits
_BUFFER_MODE: Final = re.compile("OFFEN|IDXEN|BOTHEN|ADDR64")
_FAMILIES: Final = DS | SMEM | VMEM | BUFFER
_ORDERED: Final = frozenset(["volatile", "monotonic", "acquire", "release", "acq_rel", "seq_cst"])
_CONSTANT_SOURCES: Final = ("constant-pool", "got", "jump-table")
_NARROW_POINTER_SPACES: Final = (2, 3, 5, 6)
_WIDE_POINTER_SPACES: Final = (0, 1, 4)


@final
class MemoryOperand:
    """Whatever cannot be decoded is left at its most cautious value."""

    def __init__(self, text: str) -> None:
        self.stores = True
        self.ordered = True  # volatile, or an atomic stronger than unordered
        self.constant = False  # may be read at any time, and nothing writes it
        self.size: i64 = -1  # bytes; -1 if unknown
        self.address_space: i64 = 0
        self.reference = ""  # an IR value, a stack slot, or empty
        self.offset: i64 = 0
        self.tbaa = ""  # the three are metadata references such as `!12`, or empty
        self.scopes = ""
        self.noalias = ""
        parts = split_commas(text)
        self._read_access(parts[0])
        for part in parts[1:]:
            key, _, value = part.partition(" ")
            if key == "addrspace" and value.isdecimal():
                self.address_space = min(int(value), _LARGEST_NUMBER)
            elif key == "!tbaa":
                self.tbaa = value
            elif key == "!alias.scope":
                self.scopes = value
            elif key == "!noalias":
                self.noalias = value

    def _read_access(self, text: str) -> None:
        found = _ACCESS.match(text)
        if found is None:
            return
        words, lanes, kind, bits, where, sign, offset = found.groups()
        flags = words.split()
        self.stores = "store" in flags
        self.ordered = not _ORDERED.isdisjoint(flags)
        if bits is not None:
            self.size = _bytes(kind, int(bits), int(lanes or 1))
        if where is not None and where.startswith(("%", "@", "`")):
            self.reference = where
            self.offset = int(sign + offset) if offset is not None else 0
        never_written = "invariant" in flags and "dereferenceable" in flags
        self.constant = not self.stores and (never_written or where in _CONSTANT_SOURCES)


def _bytes(kind: str, number: int, lanes: int) -> int:
    if kind == "s":
        return (number * lanes + 7) // 8
    if number in _NARROW_POINTER_SPACES:
        return 4 * lanes
    return 8 * lanes if number in _WIDE_POINTER_SPACES else -1


@final
class MemoryUse:
    """One instruction's memory operands, and its address where that is a base plus a constant."""

    def __init__(self, function: Function, instruction: InstructionId) -> None:
        self.operands: list[MemoryOperand] = []  # none if any part of the instruction lacks them
        self.base = ""  # all that forms the address but the offset, as text; empty if unknown
        self.offset: i64 = 0
        self.first_source = ""  # a hint that two accesses are neighbours; it proves nothing
        code, separator, memory = function.line(instruction).partition(" :: ")
        if separator and instruction not in function.bundle_members:
            self.operands = [MemoryOperand(part[1:-1]) for part in split_commas(memory)]
            opcode = function.opcodes[instruction]
            self._read_address(opcode, code)
            if opcode.flags & INEXACT_EXTENT:
                self.base = ""
                for operand in self.operands:
                    operand.size = -1

    def _read_address(self, opcode: Opcode, code: str) -> None:
        defs, _, uses = code.replace("killed ", "").partition(opcode.name)
        sources = split_commas(uses.partition(", implicit")[0].partition(", debug-")[0])
        self.first_source = sources[0]
        explicit = [""] * (defs.count("%") + defs.count("$")) + sources
        if not opcode.address or len(self.operands) != 1 or max(opcode.address) >= len(explicit):
            return
        at = opcode.address[0]
        # The operands after the offset, and a buffer's mode, change what the registers mean.
        parts = [explicit[number] for number in opcode.address[1:]] + explicit[at + 1 :]
        mode = _BUFFER_MODE.findall(opcode.name) if opcode.flags & BUFFER else []
        base = f"{opcode.flags & _FAMILIES} {' '.join(mode + parts)}"
        if explicit[at].removeprefix("-").isdecimal() and "undef" not in base:
            if abs(int(explicit[at])) > _LARGEST_NUMBER:
                return
            self.base = base
            self.offset = int(explicit[at])
