"""A schedule as steps over the function that LLVM gave us, as a schedule file has it.

docs/schedule-file.md has the notation.
"""

import re
from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.errors import InputError
from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import UNDEF, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId

_GAP: Final = re.compile(r"~\d{1,2}")
_PLAIN_STEP: Final = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?((?:!\d{1,9})*)")


def print_steps(function: Function, reordering: Reordering) -> str:
    versions: dict[int, int] = {}  # by added register, numbered as they first appear
    words: list[str] = []
    for index, block in enumerate(function.blocks):
        if index:
            words.append("/")
        first: i64 = -2  # of the run of unedited instructions that the latest word holds
        last: i64 = -2
        for position in range(block.first, block.end):
            instruction = reordering.order[position]
            origin = function.origins[instruction]
            suffix = _edits(function, reordering, instruction, versions)
            if reordering.gaps and instruction in reordering.gaps:
                words.append(f"~{reordering.gaps[instruction]}")
                last = -2
            elif reordering.pins and instruction in reordering.pins:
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


def _edits(
    function: Function, reordering: Reordering, instruction: InstructionId, versions: dict[int, int]
) -> str:
    given, first = function.given(), function.first_operand[instruction]
    shift = given.first_operand[function.id_of(instruction)] - first
    edits = ""
    number: i64 = 0  # among the operands that are virtual registers
    for operand in range(first, function.first_operand[instruction + 1]):
        register = function.register[operand]
        if register < 0:
            continue
        differs = (function.role[operand] ^ given.role[operand + shift]) & UNDEF != 0
        if differs != (reordering.undef_flips[operand] != 0):
            edits += f"!{number}"
        if register != given.register[operand + shift]:
            edits += f"@{number}={versions.setdefault(register, len(versions) + 1)}"
        number += 1
    return edits


def read_steps(function: Function, steps: str) -> Reordering:
    """The reverse, for steps that copy nothing. Raises InputError if they do not fit."""
    order, flips, pins = vec[i64](), filled(len(function.register), 0), set[int]()
    is_pinned, gap, gaps = False, -1, dict[int, int]()
    for word in steps.split():
        if _GAP.fullmatch(word):
            gap = int(word[1:])
            continue
        if word in ("/", "|"):
            is_pinned = word == "|"
            continue
        found = _PLAIN_STEP.fullmatch(word)
        if found is None or max(int(found[1]), int(found[2] or 0)) >= function.size():
            raise InputError(f"the step {word} does not fit {function.name}")
        first = int(found[1])
        for instruction in range(first, int(found[2] or first) + 1):
            order = append(order, instruction)
        pins.update([first] if is_pinned else [])
        gaps.update({first: gap} if gap >= 0 else {})
        is_pinned, gap = False, -1
        virtual = [each for each in function.operands(first) if function.register[each] >= 0]
        for number in map(int, found[3].split("!")[1:]):
            if number >= len(virtual):
                raise InputError(f"the step {word} does not fit {function.name}")
            flips[virtual[number]] = 1
    reordering = Reordering(order, flips)
    reordering.pins, reordering.gaps = frozenset(pins), gaps
    return reordering
