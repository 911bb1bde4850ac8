"""Prints a schedule as steps over the function that LLVM gave us, for the plug-in to follow.

docs/schedule-file.md has the notation.
"""

from typing import final

from mypy_extensions import i64

from scheduler_core.mir.function import UNDEF, Function
from scheduler_core.mir.printer import Reordering
from scheduler_core.support.kinds import InstructionId


def print_steps(
    given: Function, function: Function, origins: list[int], reordering: Reordering
) -> str:
    """`origins` has for each instruction of `function` the one of `given`, or ~that for a copy."""
    edits = _Edits(given, function, reordering)
    words: list[str] = []
    for index, block in enumerate(function.blocks):
        if index:
            words.append("/")
        first, last = -2, -2  # of the run of unedited instructions that the latest word holds
        for position in range(block.first, block.end):
            instruction = reordering.order[position]
            origin = origins[instruction]
            suffix = edits.of(instruction, origin if origin >= 0 else ~origin)
            if instruction in reordering.pins:
                words.append("|")
                last = -2
            if origin < 0 or suffix:
                words.append(f"+{~origin}{suffix}" if origin < 0 else f"{origin}{suffix}")
                last = -2
            elif origin == last + 1:
                words[-1], last = f"{first}-{origin}", origin
            else:
                words.append(str(origin))
                first = last = origin
    return " ".join(words)


@final
class _Edits:
    def __init__(self, given: Function, function: Function, reordering: Reordering) -> None:
        self._given = given
        self._function = function
        self._flips = reordering.undef_flips
        self._versions: dict[str, int] = {}

    def of(self, instruction: InstructionId, origin: InstructionId) -> str:
        given, function = self._given, self._function
        shift = given.first_operand[origin] - function.first_operand[instruction]
        edits = ""
        number: i64 = 0  # among the operands that are virtual registers
        for operand in function.operands[instruction]:
            if function.register[operand] < 0:
                continue
            differs = (function.role[operand] ^ given.role[operand + shift]) & UNDEF != 0
            if differs != (self._flips[operand] != 0):
                edits += f"!{number}"
            name = function.register_names[function.register[operand]]
            if name != given.register_names[given.register[operand + shift]]:
                edits += f"@{number}={self._versions.setdefault(name, len(self._versions) + 1)}"
            number += 1
        return edits
