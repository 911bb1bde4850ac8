"""The operands of assembly, and one numbering for all registers."""

import re
import struct
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.asm.operands import integer_in

VCC: Final = 106
TTMP: Final = 108
M0: Final = 124
EXEC: Final = 126
SCC: Final = 128
FLAT_SCRATCH: Final = 130
MODE: Final = 132  # the rounding and denormal modes, among others
FIRST_VGPR: Final = 136
# The one GPU that has more than 256 VGPRs has no AGPRs, so both may use these numbers.
FIRST_AGPR: Final = FIRST_VGPR + 256
REGISTER_COUNT: Final = FIRST_VGPR + 1024

# Sets of registers are integers, with one bit for each register.
VCC_BITS: Final = 3 << VCC
EXEC_BITS: Final = 3 << EXEC
M0_BIT: Final = 1 << M0
SCALAR_BITS: Final = (1 << SCC) - 1
VECTOR_BITS: Final = (1 << REGISTER_COUNT) - (1 << FIRST_VGPR)
AGPR_BITS: Final = (1 << REGISTER_COUNT) - (1 << FIRST_AGPR)

# What an operand is.
REGISTERS: Final = 0
INTEGER: Final = 1
REAL: Final = 2
SYMBOL: Final = 3  # or any other word that has one value throughout a kernel
UNREADABLE: Final = 4

_FILES: Final = {
    "s": (0, VCC),
    "ttmp": (TTMP, M0 - TTMP),
    "v": (FIRST_VGPR, 1024),
    "a": (FIRST_AGPR, 256),
    "acc": (FIRST_AGPR, 256),
}
_NAMED: Final = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "m0": (M0, 1),
    "flat_scratch": (FLAT_SCRATCH, 2),
    "flat_scratch_lo": (FLAT_SCRATCH, 1),
    "flat_scratch_hi": (FLAT_SCRATCH + 1, 1),
}
_MODIFIED: Final = re.compile(r"(-(?![\d.])|neg\()?(\||abs\()?(sext\()?(?:lit\()?([^|()]*)[|)]*")
_REGISTERS: Final = re.compile(
    r"(s|v|a|acc|ttmp)(?:(\d{1,4})|\[([^:\]]+)(?::([^:\]]+))?\])(?:\.([lh]))?"
)
_REAL: Final = re.compile(r"-?\d{1,9}\.\d{1,20}")
_FIXED_WORD: Final = re.compile(
    r"off|src_(?:shared|private|flat_scratch)_\w+|(?:hwreg|sendmsg)\(.*\)|.*@\w+.*|.*\.l\w+.*"
)


@final
class Operand:
    def __init__(self, text: str, kind: i64) -> None:
        self.text = text
        self.kind = kind
        self.first: i64 = -1  # of its registers
        self.count: i64 = 0
        self.bits = 0  # its registers, as a set
        self.number = 0  # of an integer
        self.half: i64 = -1  # 0 or 1 where it names 16 bits of a register
        self.is_negated = False
        self.is_absolute = False
        self.is_sign_extended = False

    def is_vector(self) -> bool:
        return self.first >= FIRST_VGPR

    def real_bits(self, is_double: bool) -> int:
        packed = struct.pack("<d" if is_double else "<f", float(self.text))
        return int.from_bytes(packed, "little")


def read_operand(text: str) -> Operand:
    """The operand that a word in lower case stands for."""
    if _FIXED_WORD.fullmatch(text):
        return Operand(text, SYMBOL)
    modified = _MODIFIED.fullmatch(text)
    if modified is None:
        return Operand(text, UNREADABLE)
    operand = _unmodified(modified[4])
    operand.is_negated = modified[1] is not None
    operand.is_absolute = modified[2] is not None
    operand.is_sign_extended = modified[3] is not None
    return operand


def _unmodified(text: str) -> Operand:
    if text in _NAMED:
        return _registers(text, _NAMED[text][0], _NAMED[text][1])
    if found := _REGISTERS.fullmatch(text):
        first = int(found[2]) if found[2] else integer_in(found[3])
        last = integer_in(found[4]) if found[4] else first
        start, size = _FILES[found[1]]
        if first is None or last is None or not 0 <= first <= last < size:
            return Operand(text, UNREADABLE)
        operand = _registers(text, start + first, last - first + 1)
        if found[5]:
            operand.half = 1 if found[5] == "h" else 0
        return operand
    number = 0 if text == "null" else integer_in(text)
    if number is None:
        return Operand(text, REAL if _REAL.fullmatch(text) else UNREADABLE)
    operand = Operand(text, INTEGER)
    operand.number = number
    return operand


def _registers(text: str, first: int, count: int) -> Operand:
    operand = Operand(text, REGISTERS)
    operand.first, operand.count = first, count
    operand.bits = ((1 << count) - 1) << first
    return operand
