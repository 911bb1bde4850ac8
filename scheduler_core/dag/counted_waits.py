"""Keeps the accesses that an author's wait counts between the copy to LDS and that wait.

`s_waitcnt vmcnt(12)` means that a copy has landed only if twelve accesses were issued after it. No
operand and no alias fact says so.
"""

from mypy_extensions import i64

from scheduler_core.dag.edges import ORDER, Edges
from scheduler_core.dag.regions import Region
from scheduler_core.mir.function import Function
from scheduler_core.mir.inline_asm import assembly_text, is_wait
from scheduler_core.target.instructions import INLINE_ASM, LDS_DMA, SIDE_EFFECTS, VMEM


def waits_for_copies_by_count(function: Function) -> bool:
    if function.count(LDS_DMA | INLINE_ASM) == 0:
        return False
    instructions = range(int(function.size()))
    has_copies = any(_is_copy(function, each) for each in instructions)
    return has_copies and any(is_wait(function, each) for each in instructions)


def add_counting_edges(function: Function, region: Region, edges: Edges) -> None:
    latest_copy: i64 = -1
    since_wait: list[int] = []
    for node in range(region.size):
        instruction = region.first + node
        is_copy = _is_copy(function, instruction)
        if is_copy or function.flags[instruction] & VMEM:
            edges.add(latest_copy, node, ORDER)
            latest_copy = node if is_copy else latest_copy
            since_wait.append(node)
        elif function.flags[instruction] & SIDE_EFFECTS and is_wait(function, instruction):
            for access in since_wait:
                edges.add(access, node, ORDER)
            since_wait = []


def _is_copy(function: Function, instruction: i64) -> bool:
    text = assembly_text(function, instruction)
    return function.flags[instruction] & LDS_DMA != 0 or ("load" in text and "lds" in text)
