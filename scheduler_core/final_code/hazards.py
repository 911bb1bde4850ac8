"""Finds an instruction that follows another too closely for the hardware.

LLVM pads its own instructions, and does not look inside inline assembly. So whether a kernel with
inline assembly works can depend on its order alone.
"""

import re
from typing import Final

from mypy_extensions import i64

from scheduler_core.asm.operands import integer_in
from scheduler_core.final_code.code import Code
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import SALU, SMEM, VALU, VMEM
from scheduler_core.final_code.operands import EXEC_BITS, SCALAR_BITS, VECTOR_BITS
from scheduler_core.final_code.wait_states import WaitStates
from scheduler_core.target.processors import Subtarget

_SLOW_TRANSCENDENTALS: Final = ("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic")
_BEHIND_TRANSCENDENTAL: Final = 5  # vector instructions, after which its result is safe to read
_VECTOR_RESULTS_FIELD: Final = 0xF000  # of `s_waitcnt_depctr`
_CLAUSE_REACH: Final = 5  # accesses, which is as far back as LLVM looks
_NEWEST: Final = re.compile(r"gfx(?:125|12-5|13)")


def first_hazard(code: Code, is_cautious: bool = False) -> str | None:
    """The first pair that is too close, in words."""
    rules = WaitStates(code.target, is_cautious) if code.target.generation < 10 else None
    for number, block in enumerate(code.blocks):
        for at in range(block.first, block.end):
            first = code.instructions[at]
            if rules is not None:
                found = _missing_wait_states(code, rules, first, number, at + 1, 0, 0)
            else:
                found = _missing_separator(code, first, number, at + 1, 0, set())
            if found is not None:
                return found
    return None


def broken_clause(code: Code) -> str | None:
    """The first run of accesses that could not be replayed after a page fault, in words.

    That matters only with XNACK, which assembly does not always tell.
    """
    for block in code.blocks if code.target.xnack and code.target.generation < 10 else []:
        for at in range(block.first + 1, block.end):
            access = code.instructions[at]
            if access.opcode.unit not in (SMEM, VMEM) or access.is_inline:
                continue
            reads, writes = access.reads, 0
            for before in range(at - 1, max(at - _CLAUSE_REACH, block.first - 1), -1):
                other = code.instructions[before]
                if other.opcode.unit != access.opcode.unit or other.is_inline:
                    break
                reads, writes = reads | other.reads, writes | other.writes
            if writes and (access.opcode.is_store or (writes | access.writes) & reads):
                return f"'{access.text}' needs a wait state after the accesses before it"
    return None


def is_too_new(target: Subtarget) -> bool:
    """Whether this check knows none of the GPU's hazards."""
    return _NEWEST.match(target.name) is not None


def unknown_hazard(code: Code) -> str | None:
    """The first statement of inline assembly that may have a hazard that this check lacks."""
    target = code.target
    # These have workarounds in LLVM for the SGPRs that vector instructions use.
    minds_sgprs = target.generation >= 12 or target.flat_offset_bugs
    for each in code.instructions if code.has_inline_assembly else []:
        opcode = each.opcode
        if not each.is_inline or opcode.is_wait or opcode.is_barrier:
            continue
        if is_too_new(target) or (minds_sgprs and (each.reads | each.writes) & SCALAR_BITS):
            return each.text
        if target.generation == 11 and target.wave_size == 64 and opcode.unit in (SALU, VALU):
            return each.text
    return None


def _missing_wait_states(
    code: Code,
    rules: WaitStates,
    first: Instruction,
    number: i64,
    start: i64,
    passed: i64,
    replaced: int,
) -> str | None:
    """Follows each path from `start`, in the block of that `number`, for as long as it matters.

    `replaced` has the registers in which a later MFMA's result has taken the place of `first`'s.
    """
    block, most = code.blocks[number], rules.most_after(first)
    for at in range(start, block.end):
        if passed >= most:
            return None
        second = code.instructions[at]
        needed = rules.between(first, second)
        if needed > passed and not _reads_only_later_results(first, second, replaced):
            states = "1 wait state" if needed == 1 else f"{needed} wait states"
            return f"'{second.text}' needs {states} after '{first.text}', and has {passed}"
        if rules.ends_later(first, second):
            replaced |= second.writes
        passed += second.wait_states
    for successor in block.successors if passed < most else []:
        following = code.blocks[successor].first
        found = _missing_wait_states(code, rules, first, successor, following, passed, replaced)
        if found is not None:
            return found
    return None


def _reads_only_later_results(first: Instruction, second: Instruction, replaced: int) -> bool:
    """Whether `second` is an MFMA that need wait only for the MFMAs between the two.

    The register allocator may move a chain's accumulator along by a few registers at each step.
    """
    is_chained = first.opcode.is_mfma and second.opcode.is_mfma
    return is_chained and not first.writes & second.reads & ~replaced


def _missing_separator(
    code: Code, first: Instruction, number: i64, start: i64, passed: i64, seen: set[int]
) -> str | None:
    """The same for RDNA, where only vector instructions and waits keep two apart."""
    most = _separators_after(first, code.target)
    if most == 0:
        return None
    block = code.blocks[number]
    for at in range(start, block.end):
        second = code.instructions[at]
        if first.opcode.is_transcendental and _waits_for_vector_results(second):
            return None
        if second.opcode.unit != VALU:
            continue
        if _conflicts(first, second):
            return f"'{second.text}' follows '{first.text}' too closely"
        passed += 1
        if passed >= most or (first.opcode.is_transcendental and second.opcode.is_transcendental):
            return None
    for successor in set(block.successors) - seen:
        following = code.blocks[successor].first
        if found := _missing_separator(code, first, successor, following, passed, seen | {number}):
            return found
    return None


def _separators_after(first: Instruction, target: Subtarget) -> i64:
    opcode = first.opcode
    if opcode.unit != VALU or is_too_new(target):
        return 0
    if opcode.is_transcendental:
        return _BEHIND_TRANSCENDENTAL if target.name in _SLOW_TRANSCENDENTALS else 0
    is_rdna2 = target.generation == 10 and not target.flat_offset_bugs
    return 1 if opcode.is_wmma or (first.writes & EXEC_BITS and not is_rdna2) else 0


def _conflicts(first: Instruction, second: Instruction) -> bool:
    if first.opcode.is_transcendental:
        return bool(first.writes & second.reads & VECTOR_BITS)
    if first.opcode.is_wmma:
        factors = [each.bits for each in second.sources[:2]]
        return second.opcode.is_wmma and bool(first.writes & sum(set(factors)))
    return second.opcode.name.startswith("v_permlane")


def _waits_for_vector_results(instruction: Instruction) -> bool:
    name, text = instruction.opcode.name, instruction.after_mnemonic()
    if name not in ("s_waitcnt_depctr", "s_wait_alu"):
        return instruction.opcode.unit not in (SALU, VALU, SMEM)
    number = integer_in(text)
    return "va_vdst(0)" in text if number is None else number & _VECTOR_RESULTS_FIELD == 0
