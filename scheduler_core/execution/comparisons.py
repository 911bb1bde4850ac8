"""Comparisons, through the difference of their operands. How that moves tells when a loop ends."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.execution.arithmetic import WORD, float_rank, signed
from scheduler_core.execution.steps import EQUAL, FLOAT, GREATER, LESS, OUTCOMES, SIGNED, WIDE

NEVER: Final = 1 << 60
_FAR: Final = 1 << 24  # upper halves that are further apart only tell which is greater


def difference(code: i64, a: i64, b: i64) -> i64:
    """A number with the sign of `a - b`, and equal to it unless they are very far apart."""
    if code & WIDE:
        upper = (a >> 32) - (b >> 32)
        if code & SIGNED == 0 and not is_equality(code):
            upper = (a >> 32 & WORD) - (b >> 32 & WORD)
        return (min(max(upper, -_FAR), _FAR) << 32) + (a & WORD) - (b & WORD)
    a, b = a & WORD, b & WORD
    if code & FLOAT:
        return float_rank(a) - float_rank(b)
    if is_equality(code):
        return signed(a - b & WORD)
    return signed(a) - signed(b) if code & SIGNED else a - b


def holds(code: i64, apart: i64) -> bool:
    return code & (LESS if apart < 0 else GREATER if apart else EQUAL) != 0


def is_equality(code: i64) -> bool:
    return (code & LESS != 0) == (code & GREATER != 0)


def gap_of(code: i64, apart: i64) -> i64:
    """The difference, moved so that an ordering turns between -1 and 0."""
    outcomes = code & OUTCOMES
    return apart - 1 if outcomes == GREATER or outcomes == LESS | EQUAL else apart


def trips_to_turn(code: i64, gap: i64, change: i64) -> i64:
    """In which trip from now the outcome turns, if each adds `change` to the gap."""
    if change == 0:
        return NEVER
    if not is_equality(code):
        if gap < 0:
            return (change - gap - 1) // change if change > 0 else NEVER
        return gap // -change + 1 if change < 0 else NEVER
    if gap == 0:
        return 1
    return -gap // change if gap % change == 0 and (gap < 0) == (change > 0) else NEVER
