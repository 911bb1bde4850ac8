"""Finds the registers that hold nothing of use, so that the proof may forget their stale values.

This only saves work. What is forgotten becomes a value that equals nothing in the other code, so a
mistake here can make a proof fail, and cannot make one succeed.
"""

import re
from functools import cache
from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.code import Block, Code
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.operands import EXEC, EXEC_BITS, SCALAR_BITS, VECTOR_BITS

_RESTORES: Final = ("s_or_b32", "s_or_b64")  # where their result is EXEC
_WRITES_PART: Final = re.compile(r"v_\w*(?:mixlo|mixhi|lane)|v_cvt_\w*(?:8_|sr_|fp4_)|\w+_d16")


def dead_registers(code: Code) -> list[vec[i64]]:
    """For each block, those that some instruction writes and that are dead as the block ends."""
    masked = {
        each for block in code.blocks if _ends_masked(code, block) for each in block.successors
    }
    effects = [_reads_and_kills(code, each, at in masked) for at, each in enumerate(code.blocks)]
    live = [reads for reads, _ in effects]
    live_after = [0] * len(live)
    has_changed = True
    while has_changed:
        has_changed = False
        for number in range(len(live) - 1, -1, -1):
            after = 0
            for successor in code.blocks[number].successors:
                after |= live[successor]
            before = live[number] | after & ~effects[number][1]
            has_changed = has_changed or before != live[number]
            live[number], live_after[number] = before, after
    written = 0
    for each in code.instructions:
        written |= each.writes
    return [_members(written & ~each & ~(3 << EXEC)) for each in live_after]


def _ends_masked(code: Code, block: Block) -> bool:
    """Whether it switches lanes off, and has no branch past the code that the others then run."""
    for at in range(block.end - 1, block.first - 1, -1):
        each = code.instructions[at]
        if each.opcode.name.startswith("s_cbranch") or each.writes & EXEC_BITS:
            return bool(each.writes) and each.opcode.name not in _RESTORES
    return False


def _reads_and_kills(code: Code, block: Block, is_masked: bool) -> tuple[int, int]:
    reads = kills = 0
    halves = [0, 0]  # the registers whose low half, and whose high half, the block has written
    # Of the stretches that only some lanes run, and that no branch skips.
    depth: i64 = 1 if is_masked else 0
    for at in range(block.first, block.end):
        each = code.instructions[at]
        exposed = each.reads & ~kills
        for source in each.sources if exposed and (halves[0] or halves[1]) else []:
            if source.half >= 0:
                exposed &= ~(source.bits & halves[source.half])
        reads |= exposed
        if each.results and each.results[0].half >= 0:
            halves[each.results[0].half] |= each.writes if depth == 0 else 0
            kills |= halves[0] & halves[1]
            continue
        if each.writes & EXEC_BITS:
            depth = max(depth - 1, 0) if each.opcode.name in _RESTORES else depth + 1
        is_partial = depth > 0 or _writes_part(each)
        kills |= (each.writes | each.undefines) & (SCALAR_BITS if is_partial else ~0)
    return reads, kills & (SCALAR_BITS | VECTOR_BITS)


def _writes_part(instruction: Instruction) -> bool:
    """As the compiler sees it: a plain operation on 16 bits leaves nothing of use in the rest."""
    modifiers, name = instruction.modifiers, instruction.opcode.name
    if modifiers and ("dst_sel" in modifiers or instruction.is_dpp()):
        return modifiers.get("dst_unused") != "unused_pad"
    return _names_a_part(name) or ("op_sel" in modifiers and not name.startswith("v_pk_"))


@cache
def _names_a_part(name: str) -> bool:
    return _WRITES_PART.match(name) is not None


def _members(registers: int) -> vec[i64]:
    members, bits = vec[i64](), bin(registers)
    for place in range(len(bits) - 2):
        if ord(bits[len(bits) - 1 - place]) == ord("1"):
            members = append(members, place)
    return members
