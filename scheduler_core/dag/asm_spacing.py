"""Keeps inline assembly far enough from the instructions that feed it, and from those it feeds.

Up to CDNA 4, some results need a few wait states before they are read. LLVM adds those between its
own instructions, and none where one of the two is inline assembly. So an order must bring them
along. These counts are generous bounds by kind of instruction. The check of final code has the
exact ones, and also sees the hazards that only arise as registers are allocated.
"""

import re
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEF, Function
from scheduler_core.mir.inline_asm import assembly_text
from scheduler_core.target.instructions import COPY, INLINE_ASM, MATRIX, META, TRANS, VALU, VMEM
from scheduler_core.target.processors import Subtarget
from scheduler_core.target.registers import SGPR

# Kinds of instruction that have no flag. They are above all flags.
_DOT: Final = 1 << 40
_ACROSS_LANES: Final = 1 << 41

_KINDS: Final = {
    VALU: re.compile(r"\bv_"),
    MATRIX: re.compile(r"\bv_s?mfma"),
    TRANS: re.compile(r"\bv_(?:exp|log|rcp|rsq|sqrt|sin|cos)_"),
    VMEM: re.compile(r"\b(?:global|t?buffer|flat|scratch)_"),
    _DOT: re.compile(r"\bv_dot"),
    _ACROSS_LANES: re.compile(r"_dpp|\brow_|quad_perm|\bv_(?:permlane|read\w*lane|writelane)"),
}
_LEADING_NOP: Final = re.compile(r'"? *s_nop +(\d)')
_LONGEST_MATRIX_OPERATION: Final = 16  # passes
_BEYOND_PASSES: Final = 4
_MOST_DEFS: Final = 4  # of the parts of one register; earlier ones are far away


def spacing(function: Function, order: vec[i64], target: Subtarget) -> dict[int, int]:
    """By instruction: the wait states to put before it, between two scheduling barriers.

    Where other instructions fill the gap, barriers alone keep LLVM from closing it later.
    """
    gaps: dict[int, int] = {}
    if target.generation >= 10 or function.count(INLINE_ASM) == 0:
        return gaps
    for block in function.blocks:
        issued: list[tuple[int, int]] = []  # for each wait state: its instruction, and that's kind
        written: dict[int, list[int]] = {}  # by register: the places in `issued` of its defs
        for position in range(block.first, block.end):
            instruction = order[position]
            kind = _kind_of(function, instruction)
            if kind:
                _space(function, instruction, kind, issued, written, gaps, target)
                issued.append((instruction, kind))
            _note_defs(function, instruction, len(issued) - 1 if kind else -1, written)
    return gaps


def _space(
    function: Function,
    reader: i64,
    kind: i64,
    issued: list[tuple[int, int]],
    written: dict[int, list[int]],
    gaps: dict[int, int],
    target: Subtarget,
) -> None:
    own = _LEADING_NOP.match(assembly_text(function, reader))
    present: i64 = len(issued) - 1 + (int(own[1]) + 1 if own else 0)
    missing: i64 = 0
    longest: i64 = 0
    for operand in function.operands(reader):
        register = function.register[operand]
        for place in written.get(register, []) if function.role[operand] & DEF == 0 else []:
            writer, writers_kind = issued[place]
            if (kind | writers_kind) & INLINE_ASM:
                is_scalar = register < 0 or function.register_file[register] == SGPR
                needed = _needed(function, writer, writers_kind, kind, is_scalar, target)
                missing = max(missing, needed - (present - place))
                longest = max(longest, needed)
    if longest:
        issued += [(reader, META)] * missing
        gaps[reader] = missing
        gaps.setdefault(issued[max(len(issued) - longest, 0)][0], 0)


def _needed(
    function: Function, writer: i64, writes: i64, reads: i64, is_scalar: bool, target: Subtarget
) -> i64:
    is_cdna3 = target.unified_file and target.architected_scratch
    if writes & VALU == 0:
        return 0
    if is_scalar:
        return 5 if reads & (VMEM | _ACROSS_LANES) else 2 if is_cdna3 and reads & VALU else 0
    if writes & MATRIX:
        passes = (
            _LONGEST_MATRIX_OPERATION if writes & INLINE_ASM else function.opcodes[writer].latency
        )
        return 0 if reads & MATRIX else passes + _BEYOND_PASSES
    if writes & _DOT and target.unified_file:
        return 0 if reads & _DOT else 3
    if reads & (MATRIX | _ACROSS_LANES):
        return 2
    return 1 if is_cdna3 and writes & TRANS and reads & VALU else 0


def _kind_of(function: Function, instruction: i64) -> i64:
    """Zero for one that may emit no code."""
    flags = function.flags[instruction]
    if flags & INLINE_ASM == 0:
        name = function.opcodes[instruction].name
        if flags & (META | COPY):
            return 0
        is_across = name.endswith("_dpp") or "LANE" in name
        return flags | (_DOT if "_DOT" in name else 0) | (_ACROSS_LANES if is_across else 0)
    text = assembly_text(function, instruction)
    kind = sum([flag for flag, pattern in _KINDS.items() if pattern.search(text)])
    return kind | INLINE_ASM if kind or "s_" in text else 0


def _note_defs(
    function: Function, instruction: i64, place: i64, written: dict[int, list[int]]
) -> None:
    """What emits no code hands on the defs of its sources."""
    operands = function.operands(instruction)
    places = [int(place)]
    if place < 0:
        sources = [function.register[at] for at in operands if function.role[at] & DEF == 0]
        places = [each for source in sources for each in written.get(source, [])]
    for operand in operands:
        if function.role[operand] & DEF:
            earlier = written.get(function.register[operand], [])
            written[function.register[operand]] = [*earlier, *places][-_MOST_DEFS:]
