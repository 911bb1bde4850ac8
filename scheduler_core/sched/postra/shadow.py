"""An MFMA's shadow: the issue slots that follow it while the matrix unit is still at work."""

from typing import final

from mypy_extensions import i64

from scheduler_core.mir.function import Function
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import (
    BOUNDARY,
    LOAD,
    MAI,
    MATRIX,
    META,
    SALU,
    SIDE_EFFECTS,
    STORE,
)


def shadow_length(function: Function, instruction: InstructionId) -> i64:
    """The slots behind an MFMA in which other work is free; 0 for any other instruction."""
    is_mfma = function.flags[instruction] & (MAI | MATRIX) == MAI | MATRIX
    return function.opcodes[instruction].latency - 1 if is_mfma else 0


def is_scalar_work(flags: i64) -> bool:
    """Waits, barriers and branches issue on the scalar unit too, but get nothing done."""
    return flags & (SALU | META | SIDE_EFFECTS | BOUNDARY | LOAD | STORE) == SALU


@final
class ShadowCount:
    """Follows the instructions of one block in the order in which they issue."""

    def __init__(self, function: Function, left: i64 = 0) -> None:
        self.left = left  # slots that the latest shadows still have
        self.slots = 0
        self.scalars = 0
        self._function = function

    def issue(self, instruction: InstructionId) -> None:
        function = self._function
        if self.left > 0 and is_scalar_work(function.flags[instruction]):
            self.scalars += 1
        length = shadow_length(function, instruction)
        self.slots += int(length)
        self.left = max(self.left - function.opcodes[instruction].slots, length)
