"""Checks that a new order keeps every order of memory accesses and side effects that matters."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.check.alias import proven_independent
from scheduler_core.check.violation import violation
from scheduler_core.mir.function import Block, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import FP_EXCEPTION, LOAD, SIDE_EFFECTS, STORE

_FREE: Final = 0
_TRAPS: Final = 1
_READS: Final = 2
_WRITES: Final = 3
_BARRIER: Final = 4


def check_memory(function: Function, facts: MemoryFacts, block: Block, order: vec[i64]) -> None:
    kinds, barriers_above = filled(block.end - block.first, 0), filled(block.end - block.first, 0)
    barriers: i64 = 0
    for instruction in range(block.first, block.end):
        kinds[instruction - block.first] = _kind(function, facts, instruction)
        barriers_above[instruction - block.first] = barriers
        barriers += 1 if kinds[instruction - block.first] == _BARRIER else 0

    barriers = 0
    readers, writers = vec[i64](), vec[i64]()  # those placed, in their old order
    for position in range(block.first, block.end):
        instruction = order[position]
        kind = kinds[instruction - block.first]
        if kind != _FREE and barriers_above[instruction - block.first] != barriers:
            raise violation(function, instruction, "has crossed a barrier")
        if kind == _BARRIER:
            barriers += 1
        elif kind == _READS:
            _check_overtakers(function, facts, instruction, writers)
            readers = _insert(readers, instruction)
        elif kind == _WRITES:
            _check_overtakers(function, facts, instruction, writers)
            _check_overtakers(function, facts, instruction, readers)
            writers = _insert(writers, instruction)
    if facts.compiler.kept:
        _check_compilers_edges(function, facts, block, order)


def _check_compilers_edges(
    function: Function, facts: MemoryFacts, block: Block, order: vec[i64]
) -> None:
    waiting = {function.id_of(at) for at in range(int(block.first), int(block.end))}
    for position in range(block.first, block.end):
        instruction = function.id_of(order[position])
        waiting.discard(instruction)
        if not waiting.isdisjoint(facts.compiler.kept.get(instruction, [])):
            raise violation(function, order[position], "breaks a dependence of the compiler's")


def _kind(function: Function, facts: MemoryFacts, instruction: InstructionId) -> i64:
    flags = function.flags[instruction]
    if flags & SIDE_EFFECTS:
        return _BARRIER
    if flags & (LOAD | STORE) == 0:
        return _TRAPS if flags & FP_EXCEPTION else _FREE
    operands = facts.use(function.id_of(instruction)).operands
    if not operands or any(operand.ordered for operand in operands):
        return _BARRIER
    if flags & STORE:
        return _WRITES
    return _FREE if all(operand.constant for operand in operands) else _READS


def _check_overtakers(
    function: Function, facts: MemoryFacts, instruction: InstructionId, placed: vec[i64]
) -> None:
    at = len(placed) - 1
    while at >= 0 and placed[at] > instruction:
        one, other = function.id_of(instruction), function.id_of(placed[at])
        if not proven_independent(function.given(), facts, one, other):
            cause = f"was overtaken by '{function.line(placed[at])}', which may alias it"
            raise violation(function, instruction, cause)
        at -= 1


def _insert(placed: vec[i64], instruction: InstructionId) -> vec[i64]:
    placed = append(placed, instruction)
    at = len(placed) - 1
    while at > 0 and placed[at - 1] > instruction:
        placed[at] = placed[at - 1]
        at -= 1
    placed[at] = instruction
    return placed
