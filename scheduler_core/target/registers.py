"""Register classes, lane masks and physical registers.

A lane mask has two bits for each 32-bit register, as LLVM's has, and is held as a signed
64-bit integer so that compiled and uncompiled code agree.
"""

import re
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.support.kinds import LaneMask
from scheduler_core.target.instructions import TABLES

SGPR: Final = 0
VGPR: Final = 1
AGPR: Final = 2
AV: Final = 3  # either vector file; counted with VGPRs
FILE_NAMES: Final = ("sgpr", "vgpr", "agpr", "av")

LOW_HALVES: Final[i64] = 0x5555555555555555

_NUMBERED: Final = re.compile(r"(sgpr|vgpr|agpr|ttmp)(\d+)")
# LLVM after 22 names a tuple by its first register and its bits: `sgpr4_64` for `sgpr4_sgpr5`.
_SIZED_TUPLE: Final = re.compile(r"(sgpr|vgpr|agpr|ttmp)(\d{1,4})_(\d{2,4})")
_LISTED: Final = re.compile(r"(?:(?:sgpr|vgpr|agpr|ttmp)\d+(?:_|$))+(?:lo16|hi16)?")
_FILE_SIZE: Final = {"sgpr": 106, "vgpr": 1024, "agpr": 256, "ttmp": 16}
NUMBERED_FILES: Final = ("sgpr", "vgpr", "agpr", "ttmp")
_FIRST_UNIT: Final = {"sgpr": 0, "vgpr": 1024, "agpr": 2048, "ttmp": 3072}
_SPECIAL_UNITS: Final = {
    unit: 3200 + index
    for index, unit in enumerate(
        sorted({unit for units in TABLES.special_registers.values() for unit in units})
    )
}
UNIT_COUNT: Final = 3200 + len(_SPECIAL_UNITS)


def lane_mask(first_bit: int, bits: int) -> int:
    mask = ((1 << (bits + 15) // 16) - 1) << first_bit // 16
    return (mask + (1 << 63)) % (1 << 64) - (1 << 63)


def whole_registers(mask: LaneMask) -> LaneMask:
    """One bit, the low one, for each 32-bit register of which `mask` has a half."""
    return (mask | mask >> 1) & LOW_HALVES


def count_registers(mask: LaneMask) -> i64:
    if mask >> 2 == 0:
        return 1 if mask else 0
    bits = (mask | mask >> 1) & LOW_HALVES
    bits = (bits + (bits >> 2)) & 0x3333333333333333
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F
    bits += bits >> 8
    bits += bits >> 16
    return (bits + (bits >> 32)) & 0xFF


@final
class RegisterClass:
    def __init__(self, name: str, file: i64, bits: int) -> None:
        self.name = name
        self.file = file
        self.size: i64 = (bits + 31) // 32
        self.lanes: LaneMask = lane_mask(0, max(bits, 32))
        self.is_half = bits == 16
        self.is_aligned = "_align2" in name  # starts at an even register


@final
class PhysicalRegister:
    """A hardware register. Two overlap exactly when they share a unit."""

    def __init__(self, name: str, units: list[int], allocatable: bool) -> None:
        self.name = name
        self.units = vec[i64](units)
        self.allocatable = allocatable
        is_sgpr = allocatable and name.startswith("sgpr")  # `sgpr_null` is none
        self.sgpr_number: i64 = units[0] - _FIRST_UNIT["sgpr"] if is_sgpr else -1
        self.vgpr_number: i64 = units[0] - _FIRST_UNIT["vgpr"] if name.startswith("vgpr") else -1
        self.agpr_number: i64 = units[0] - _FIRST_UNIT["agpr"] if name.startswith("agpr") else -1
        self.is_constant = name == "noreg" or TABLES.special_registers.get(name) == ()
        self.is_exec = name.startswith("exec")


CLASSES: Final = {
    name: RegisterClass(name, FILE_NAMES.index(file), bits)
    for name, (file, bits) in TABLES.classes.items()
}
SUBREGISTERS: Final = {
    name: lane_mask(at, bits) for name, (at, bits) in TABLES.subregisters.items()
}
_PHYSICAL: Final[dict[str, PhysicalRegister]] = {}


def physical_register(name: str) -> PhysicalRegister | None:
    """The register of this name. None if the tables lack it."""
    register = _PHYSICAL.get(name)
    if register is not None:
        return register
    numbered = _numbered_parts(name)
    special = TABLES.special_registers.get(name)
    if name == "noreg":
        register = PhysicalRegister(name, [], False)
    elif special is not None:
        register = PhysicalRegister(name, [_SPECIAL_UNITS[unit] for unit in special], False)
    elif numbered and all(n < _FILE_SIZE[file] for file, n in numbered):
        units = [_FIRST_UNIT[file] + number for file, number in numbered]
        register = PhysicalRegister(name, units, not name.startswith("ttmp"))
    else:
        return None
    _PHYSICAL[name] = register
    return register


def _numbered_parts(name: str) -> list[tuple[str, int]]:
    """The file and number of each 32-bit register in it; none for a name of another form."""
    if sized := _SIZED_TUPLE.fullmatch(name):
        first, bits = int(sized[2]), int(sized[3])
        return [] if bits % 32 else [(sized[1], first + each) for each in range(bits // 32)]
    if not _LISTED.fullmatch(name):
        return []
    return [(file, int(number)) for file, number in _NUMBERED.findall(name)]
