"""LLVM's GCNRegPressure in one integer, so that all three register files add in one step.

Each file has 21 bits. The top one is zero in every pressure, which lets one subtraction
compare all files at once. A difference may borrow between files; adding it to a pressure
that it applies to gives a valid pressure again.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.support.kinds import Pressure
from scheduler_core.target.registers import AGPR, SGPR, VGPR

_WIDTH: Final = 21
_FIELD: Final = (1 << 20) - 1
GUARDS: Final[i64] = 0x4000020000100000
_BIAS: Final[i64] = 0x2000010000080000  # half of each file's range
UNLIMITED: Final[i64] = 1 << 18


def pack(sgpr: i64, vgpr: i64, agpr: i64) -> Pressure:
    return sgpr + (vgpr << _WIDTH) + (agpr << 2 * _WIDTH)


def in_file(file: i64, count: i64) -> Pressure:
    if file == SGPR:
        return count
    return count << 2 * _WIDTH if file == AGPR else count << _WIDTH


def sgprs(pressure: Pressure) -> i64:
    return pressure & _FIELD


def vgprs(pressure: Pressure) -> i64:
    return pressure >> _WIDTH & _FIELD


def agprs(pressure: Pressure) -> i64:
    return pressure >> 2 * _WIDTH


def fits(pressure: Pressure, limit: Pressure) -> bool:
    return ((limit | GUARDS) - pressure) & GUARDS == GUARDS


def saturating_sub(pressure: Pressure, limit: Pressure) -> Pressure:
    """By how much each file exceeds its limit, or zero."""
    difference = (pressure | GUARDS) - limit
    kept = difference & GUARDS
    return difference & (kept - (kept >> 20))


def highest(one: Pressure, other: Pressure) -> Pressure:
    return other + saturating_sub(one, other)


def highest_change(one: Pressure, other: Pressure) -> Pressure:
    """`highest` for differences, which may be negative."""
    return highest(one + _BIAS, other + _BIAS) - _BIAS


def file_change(difference: Pressure, file: i64) -> i64:
    return ((difference + _BIAS) >> file * _WIDTH & _FIELD) - (_BIAS & _FIELD)


def weighted_change(difference: Pressure, with_sgprs: bool) -> i64:
    """Four for each vector register gained, and perhaps one for each scalar one."""
    vector = file_change(difference, VGPR) + file_change(difference, AGPR)
    return 4 * vector + (file_change(difference, SGPR) if with_sgprs else i64(0))


def registers_over(pressure: Pressure, limit: Pressure) -> i64:
    over = saturating_sub(pressure, limit)
    return sgprs(over) + vgprs(over) + agprs(over)
