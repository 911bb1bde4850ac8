"""Prints a function with its instructions in a new order. All other text stays as it was."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function import EARLY_CLOBBER, KILLED, UNDEF, Block, Function
from scheduler_core.mir.tokens import skip_spaces
from scheduler_core.support.kinds import InstructionId


@final
class Reordering:
    """A function's instructions, permuted within their blocks."""

    def __init__(self, order: vec[i64], undef_flips: vec[i64]) -> None:
        self.order = order
        self.undef_flips = undef_flips  # by operand: 1 where a def gains or loses `undef`
        self.pins: frozenset[int] = frozenset()  # the instructions that get a barrier before them

    def reorders(self, block: Block) -> bool:
        for position in range(block.first, block.end):
            if self.order[position] != position or position in self.pins:
                return True
        return False


def print_function(function: Function, reordering: Reordering) -> str:
    text = function.text
    parts: list[str] = []
    done: i64 = 0
    for block in function.blocks:
        if not reordering.reorders(block):
            continue
        for position in range(block.first, block.end):
            if done < function.text_start[position]:
                parts.append(text[done : function.text_start[position]])
            _print_instruction(function, reordering, reordering.order[position], parts)
            done = function.text_end[position]
    parts.append(text[done:])
    return "".join(parts)


def _print_instruction(
    function: Function, reordering: Reordering, instruction: InstructionId, parts: list[str]
) -> None:
    """`killed` is optional and may be stale after a move, so it goes."""
    text = function.text
    done = function.text_start[instruction]
    if reordering.pins and instruction in reordering.pins:
        parts.append(text[done : skip_spaces(text, done, len(text))] + "SCHED_BARRIER 0\n")
    for operand in function.operands[instruction]:
        role = function.role[operand]
        flips = reordering.undef_flips[operand] != 0
        at = function.operand_at[operand]
        if role & KILLED or (flips and role & UNDEF):
            word = "killed " if role & KILLED else "undef "
            at = text.rfind(word, done, at)
            parts.append(text[done:at])
            done = at + len(word)
        elif flips:
            if role & EARLY_CLOBBER:
                at = _before_flag(text, "early-clobber ", done, at)
            parts.append(text[done:at])
            parts.append("undef ")
            done = at
    end = function.text_end[instruction]
    parts.append(text[done:end])
    if ord(text[end - 1]) != 10:
        parts.append("\n")


def _before_flag(text: str, flag: str, start: i64, operand: i64) -> i64:
    """Where the operand's flag starts; the operand itself if the flag is not written."""
    found: i64 = text.rfind(flag, start, operand)
    return found if found >= 0 else operand
