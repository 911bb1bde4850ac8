"""Checks that only what its mask allows has crossed a `SCHED_BARRIER`.

The masks are read here afresh, from the side of what they allow. Groups and `IGLP_OPT` are
wishes that dependences may overrule, so no order breaks them illegally.
"""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.check.violation import violation
from scheduler_core.mir.function import Block, Function
from scheduler_core.mir.markers import BARRIER, Marker
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import (
    DS,
    LOAD,
    MARKER,
    MATRIX,
    META,
    SALU,
    STORE,
    TRANS,
    VALU,
    VMEM,
)


def check_markers(function: Function, block: Block, order: vec[i64]) -> None:
    barriers: list[Marker] = []
    above = filled(block.end - block.first, 0)  # how many barriers each instruction had above it
    for instruction in range(block.first, block.end):
        above[instruction - block.first] = len(barriers)
        if _is_barrier(function, instruction):
            barriers.append(Marker(function, instruction))
    if not barriers:
        return
    tallies: dict[int, list[int]] = {}  # by flags: how many of the first n barriers forbid them
    passed = 0
    for position in range(block.first, block.end):
        instruction = order[position]
        flags, before = function.flags[instruction], above[instruction - block.first]
        if _is_barrier(function, instruction):
            if before != passed:
                raise violation(function, instruction, "has overtaken another SCHED_BARRIER")
            passed += 1
        elif before != passed:
            if flags not in tallies:
                tallies[flags] = _tally(barriers, flags)
            if tallies[flags][before] != tallies[flags][passed]:
                cause = "has crossed a SCHED_BARRIER whose mask does not allow it"
                raise violation(function, instruction, cause)


def _is_barrier(function: Function, instruction: InstructionId) -> bool:
    marks = function.flags[instruction] & MARKER != 0
    return marks and function.opcodes[instruction].name == BARRIER


def _tally(barriers: list[Marker], flags: i64) -> list[int]:
    tally = [0]
    for barrier in barriers:
        tally.append(tally[-1] + (0 if _allows(barrier.operands[0], flags) else 1))
    return tally


def _allows(mask: int, flags: i64) -> bool:
    if flags & VMEM:
        return _allows_access(mask >> 4, flags)
    if flags & DS:
        return _allows_access(mask >> 7, flags)
    if flags & (META | LOAD | STORE) or flags & (VALU | SALU) == 0 or mask & 1:
        return True
    if flags & (MATRIX | TRANS):
        return mask & (0x8 if flags & MATRIX else 0x400) != 0
    return mask & (0x2 if flags & VALU else 0x4) != 0


def _allows_access(bits: int, flags: i64) -> bool:
    """The lowest three `bits` allow any access of one family, its reads, and its writes."""
    needed = (2 if flags & LOAD else 0) | (4 if flags & STORE else 0)
    return bits & 1 != 0 or (bits & 6 != 0 and bits & needed == needed)
