"""IR types with their sizes, each parsed once per module."""

import re
from typing import Final, final

from scheduler_core.ir.layout import UNKNOWN_SPACE, DataLayout
from scheduler_core.ir.lexer import split_fields

UNSIZED: Final = 0  # void, labels, opaque structs, and whatever a newer LLVM adds
INTEGER: Final = 1
FLOAT: Final = 2
POINTER: Final = 3
VECTOR: Final = 4
ARRAY: Final = 5
STRUCT: Final = 6

_FLOAT_BITS: Final = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}
_UNSIZED_PREFIXES: Final = ("void", "label", "metadata", "token", "opaque", "target(", "<", "[")
_INTEGER: Final = re.compile(r"[ib]([1-9][0-9]*)")
_POINTER: Final = re.compile(r"ptr(?: addrspace\(([0-9]+)\))?")
_SEQUENCE: Final = re.compile(r"[<\[] *([0-9]+) +x +(.*?) *[>\]]")


@final
class IrType:
    """A type of the IR, with its size.

    `bits` is the width of a scalar or vector. `size` is the bytes between array elements.
    """

    def __init__(self, kind: int, bits: int, size: int, alignment: int) -> None:
        self.kind = kind
        self.bits = bits
        self.size = size
        self.alignment = alignment
        self.address_space = UNKNOWN_SPACE  # of a pointer, or of a vector of them
        self.members: list[IrType] = []  # a struct's fields, or the element of a sequence
        self.offsets: list[int] = []  # of a struct's fields

    def member(self, index: int) -> "IrType":
        if self.kind != STRUCT:
            index = 0
        return self.members[index] if 0 <= index < len(self.members) else NO_TYPE


NO_TYPE: Final = IrType(UNSIZED, 0, 0, 1)


@final
class TypeTable:
    def __init__(self, layout: DataLayout, named: dict[str, str]) -> None:
        self.layout = layout
        self._named = named
        self._parsed: dict[str, IrType | None] = {}

    def parse(self, token: str) -> IrType | None:
        """The type that a token spells. None if it is something else, such as a flag."""
        parsed = self._parsed.get(token)
        if parsed is None and token not in self._parsed:
            self._parsed[token] = NO_TYPE  # what a struct that contains itself sees
            parsed = self._parsed[token] = self._build(token)
        return parsed

    def pointer_to(self, address_space: int) -> IrType:
        return self.parse(f"ptr addrspace({address_space})") or NO_TYPE

    def _build(self, token: str) -> IrType | None:
        if token.startswith("%"):
            return self.parse(self._named.get(token, "opaque"))
        if token.startswith("<{"):
            return self._struct(token[2:-2], packed=True)
        if token.startswith("{"):
            return self._struct(token[1:-1], packed=False)
        if token in _FLOAT_BITS:
            bits = _FLOAT_BITS[token]
            return _scalar(FLOAT, bits, self.layout.float_alignment(bits))
        if match := _INTEGER.fullmatch(token):
            bits = int(match.group(1))
            return _scalar(INTEGER, bits, self.layout.integer_alignment(bits))
        if match := _POINTER.fullmatch(token):
            return self._pointer(int(match.group(1) or "0"))
        if match := _SEQUENCE.fullmatch(token):
            element = self.parse(match.group(2)) or NO_TYPE
            return self._sequence(int(match.group(1)), element, vector=token.startswith("<"))
        return NO_TYPE if token.startswith(_UNSIZED_PREFIXES) else None

    def _pointer(self, address_space: int) -> IrType:
        layout = self.layout.pointer(address_space)
        pointer = _scalar(POINTER, layout.bits, layout.alignment)
        pointer.address_space = address_space
        return pointer

    def _sequence(self, count: int, element: IrType, vector: bool) -> IrType:
        if element.kind == UNSIZED:
            return NO_TYPE
        if vector:
            bits = count * element.bits
            sequence = _scalar(VECTOR, bits, self.layout.vector_alignment(bits))
            sequence.address_space = element.address_space
        else:
            sequence = IrType(ARRAY, 0, count * element.size, element.alignment)
        sequence.members = [element]
        return sequence

    def _struct(self, fields: str, packed: bool) -> IrType:
        struct = IrType(STRUCT, 0, 0, 1)
        for tokens in split_fields(fields):
            member = self.parse(" ".join(tokens)) or NO_TYPE
            if member.kind == UNSIZED:
                return NO_TYPE
            alignment = 1 if packed else member.alignment
            offset = _align(struct.size, alignment)
            struct.members.append(member)
            struct.offsets.append(offset)
            struct.size = offset + member.size
            struct.alignment = max(struct.alignment, alignment)
        struct.size = _align(struct.size, struct.alignment)
        return struct


def _scalar(kind: int, bits: int, alignment_bits: int) -> IrType:
    alignment = max(alignment_bits // 8, 1)
    return IrType(kind, bits, _align((bits + 7) // 8, alignment), alignment)


def _align(size: int, alignment: int) -> int:
    return size + -size % alignment
