"""Guesses that an unknown angle is not huge.

The device library's sine, cosine and tangent first compare their argument with a limit. Beyond it
they take a way that is several times as long, and that real angles almost never need.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.execution.comparisons import holds
from scheduler_core.execution.operands import Operand
from scheduler_core.execution.registers import Registers
from scheduler_core.execution.steps import FLOAT, OF_DOUBLES, Step

_FLOAT_LIMIT: Final = 0x48000000  # 2**17
_DOUBLE_LIMIT: Final = 0x41D00000  # the upper word of 2**30, which is how a literal has it


def outcome_for_a_small_angle(file: Registers, step: Step) -> i64:
    """That of a comparison which is in doubt: 1 or 0, or -1 unless it is the library's test."""
    of_doubles = step.code >> OF_DOUBLES
    if not (of_doubles or step.code & FLOAT):
        return -1
    limit: i64 = _DOUBLE_LIMIT if of_doubles else _FLOAT_LIMIT
    is_first = _has_word(file, step.a, limit)
    if not (is_first or _has_word(file, step.b, limit)):
        return -1
    file.has_guessed_an_angle = True
    return i64(holds(of_doubles or step.code, 1 if is_first else -1))


def _has_word(file: Registers, operand: Operand, word: i64) -> bool:
    if operand.count == 0:
        return operand.is_known and operand.value == word
    upper = operand.register + operand.count - 1
    is_sure = file.lanes_in_doubt(upper) & file.active == 0
    return is_sure and file.lane(upper, file.first_active()) == word
