"""How many wait states the hardware needs between two instructions, up to CDNA 4.

These GPUs do not stall for every dependence. AMD's manual for each instruction set lists the pairs
that need other instructions or `s_nop` between them, under "Manually Inserted Wait States" and,
for the matrix cores, "Required Independent Instructions". tests/conformance/test_wait_states.py
holds these rules against the padding that llc adds.
"""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS, SALU, SMEM, VALU, VMEM
from scheduler_core.final_code.operands import (
    AGPR_BITS,
    EXEC_BITS,
    M0_BIT,
    REGISTERS,
    SCALAR_BITS,
    VCC_BITS,
    VECTOR_BITS,
)
from scheduler_core.target.instructions import TABLES, instruction_set
from scheduler_core.target.processors import Subtarget

_MOST_PASSES: Final = 16
_MOST_BEYOND_PASSES: Final = 10
# Assembly and LLVM's tables spell a matrix instruction alike, apart from these.
_SPELLING: Final = re.compile(r"_\d+b(?=_)|_1k|_f8_f8(?=_e64)|_e64$|_")
_HALF_RESULT: Final = re.compile("_mix(?:lo|hi)")
_NARROW_FORMATS: Final = ("2", "3", "4")  # of 6 and 4 bits
_LANE_OPERATIONS: Final = ("v_readlane", "v_writelane", "v_readfirstlane")


@final
class WaitStates:
    """`is_cautious` adds the rules that only LLVMs after 22 follow, and that no manual has yet."""

    def __init__(self, target: Subtarget, is_cautious: bool) -> None:
        self._is_cautious = is_cautious
        self._target = target
        self._cdna = _cdna_version(target)

    def most_after(self, first: Instruction) -> i64:
        """The most that any later instruction can need after this one."""
        opcode = first.opcode
        if opcode.is_mfma:
            return self._passes(first) + _MOST_BEYOND_PASSES
        if opcode.unit == VALU:
            return 5 if first.writes & SCALAR_BITS else 3
        return 2 if opcode.unit != SALU or first.writes & M0_BIT or "setreg" in opcode.name else 0

    def between(self, first: Instruction, second: Instruction) -> i64:
        unit = first.opcode.unit
        if unit == SALU:
            return self._after_scalar(first, second)
        if unit == VMEM:
            return self._after_wide_store(first, second)
        if unit != VALU:
            return 0
        if first.opcode.is_mfma:
            if self._cdna == 1:
                return self._after_first_cdna_mfma(first, second)
            return self._after_mfma(first, second)
        needed: i64 = 0
        if first.writes & SCALAR_BITS:
            needed = self._after_scalar_result(first, second)
        if first.writes & VECTOR_BITS & (second.reads | second.writes):
            needed = max(needed, self._after_vector_result(first, second))
        return needed

    def ends_later(self, first: Instruction, second: Instruction) -> bool:
        """Whether both are MFMAs, and the result of `second` cannot arrive before the other's."""
        if not (first.opcode.is_mfma and second.opcode.is_mfma):
            return False
        return self._until_result(second) >= self._until_result(first)

    def _after_scalar(self, first: Instruction, second: Instruction) -> i64:
        name = second.opcode.name
        if first.opcode.name.startswith("s_setreg"):
            is_same = _hardware_register(first) == _hardware_register(second)
            if not (is_same and name.startswith(("s_setreg", "s_getreg"))):
                return 0
            return 1 if self._target.generation < 8 and name.startswith("s_setreg") else 2
        if self._target.generation < 8 or not first.writes & second.reads & M0_BIT:
            return 0
        if name.startswith(("s_sendmsg", "s_ttracedata", "ds_gws")) or "gds" in second.modifiers:
            return 1
        is_indexed = name.startswith(("s_movrel", "v_interp")) or "addtid" in name
        return 1 if self._target.generation == 9 and (is_indexed or second.is_copy_to_lds) else 0

    def _after_wide_store(self, store: Instruction, second: Instruction) -> i64:
        """A store of over 64 bits reads its data late, so that must not be overwritten at once."""
        opcode = store.opcode
        if second.opcode.unit != VALU or not (opcode.is_store or opcode.is_atomic):
            return 0
        is_buffer = "buffer" in opcode.name
        if len(store.sources) < 2 or opcode.name.startswith("image"):
            return 0
        data = store.sources[0 if is_buffer else 1]
        if data.count <= 2 or not data.bits & second.writes:
            return 0
        if is_buffer and store.sources[-1].kind == REGISTERS:
            return 1 if self._is_cautious and self._cdna >= 3 else 0
        return 2 if self._cdna >= 3 else 1

    def _after_scalar_result(self, first: Instruction, second: Instruction) -> i64:
        """After a vector instruction has written an SGPR, VCC or EXEC."""
        opcode, read = second.opcode, first.writes & second.reads & SCALAR_BITS
        if opcode.unit == VMEM:
            return 5 if read else 0
        if opcode.unit != VALU:
            return 4 if read and opcode.unit == SMEM and self._target.generation == 6 else 0
        if first.writes & EXEC_BITS:
            if second.is_dpp():
                return 5
            if opcode.is_mfma or opcode.name.startswith("v_permlane"):
                return 4
            if self._cdna >= 3 and opcode.name.startswith(_LANE_OPERATIONS):
                return 4
        if read & VCC_BITS and opcode.name.startswith("v_div_fmas"):
            return 4
        if opcode.name.startswith(_LANE_OPERATIONS[:2]) and read & second.sources[-1].bits:
            return 4
        return 2 if read and self._cdna >= 3 else 0

    def _after_vector_result(self, first: Instruction, second: Instruction) -> i64:
        writer, opcode = first.opcode, second.opcode
        is_read = bool(first.writes & second.reads & VECTOR_BITS)
        if writer.is_dot and self._cdna >= 2 and not opcode.is_mfma:
            if opcode.name != writer.name:
                return 3
            return 3 if first.writes & (second.sources[0].bits | second.sources[1].bits) else 0
        if self._cdna == 1 and is_read and (needed := _after_agpr_move(first, second)):
            return needed
        if opcode.unit != VALU:
            return 0
        if opcode.is_mfma:
            return 2 if is_read and not (writer.is_dot and self._cdna >= 2) else 0
        if second.is_dpp() or (is_read and opcode.name.startswith("v_permlane")):
            return 2
        if self._cdna < 3:
            return 0
        if _writes_part_of_register(first) or (
            self._is_cautious and _HALF_RESULT.search(writer.name)
        ):
            return 1
        is_forwarded = writer.is_transcendental and not opcode.is_transcendental
        return 1 if is_read and (is_forwarded or opcode.name.startswith("v_read")) else 0

    def _after_mfma(self, first: Instruction, second: Instruction) -> i64:
        opcode, passes = second.opcode, self._passes(first)
        is_double = "f64" in first.opcode.name
        if opcode.unit not in (VALU, VMEM, LDS):
            return 0
        if opcode.is_mfma:
            return self._between_mfmas(first, second)
        if first.writes & second.reads and is_double and opcode.unit != VALU:
            return 9 if passes == 4 else 18
        if first.writes & second.reads:
            return self._until_result(first)
        if first.writes & second.writes:
            return min(self._until_result(first), 11) if is_double else self._until_result(first)
        if is_double:
            return 2 if opcode.name in ("v_fma_f64", "v_fmac_f64") else 0
        # The accumulator is read pass by pass.
        reads_late = self._cdna == 2 or _is_xdl(first)
        return passes - 1 if reads_late and _accumulator(first) & second.writes else 0

    def _between_mfmas(self, first: Instruction, second: Instruction) -> i64:
        if first.writes & (second.sources[0].bits | second.sources[1].bits):
            return self._until_result(first)
        accumulator, passes = _accumulator(second), self._passes(first)
        is_double, reader_is_double = "f64" in first.opcode.name, "f64" in second.opcode.name
        if not first.writes & accumulator:
            return 0
        if is_double and not reader_is_double and (self._cdna == 2 or _is_xdl(second)):
            return 0
        is_other = self._is_cautious and self._cdna >= 3 and first.opcode.name != second.opcode.name
        if first.writes == accumulator and not is_other:  # the hardware forwards all of it
            if is_double and reader_is_double and passes == 4 == self._passes(second):
                return 4
            return 2 if self._cdna >= 3 and passes == 2 else 0
        if is_double:
            return 4 if passes == 4 else passes + 1
        if self._cdna == 2:
            return passes + (1 if reader_is_double else 0)
        if not _is_xdl(first):
            return 0 if _is_xdl(second) else passes
        return passes + (2 if self._cdna == 4 and (passes > 2 or _is_xdl(second)) else 1)

    def _until_result(self, mfma: Instruction) -> i64:
        passes = self._passes(mfma)
        if "f64" in mfma.opcode.name:
            return 6 if passes == 4 else passes + 3
        if self._cdna >= 3 and not _is_xdl(mfma):
            return passes + 2
        return passes + (4 if self._cdna == 4 and passes > 2 else 3)

    def _after_first_cdna_mfma(self, first: Instruction, second: Instruction) -> i64:
        passes, name = self._passes(first), second.opcode.name
        if second.opcode.is_mfma:
            if first.writes & (second.sources[0].bits | second.sources[1].bits):
                return 4
            accumulator = _accumulator(second)
            return 2 if first.writes & accumulator and first.writes != accumulator else 0
        if name.startswith("v_accvgpr_read") and first.writes & second.reads:
            return passes + 2
        if name.startswith("v_accvgpr_write") and first.writes & second.writes:
            return passes - 1
        is_overwritten = name.startswith("v_accvgpr_write") and _accumulator(first) & second.writes
        return max(passes - 3, 0) if is_overwritten else 0

    def _passes(self, mfma: Instruction) -> i64:
        passes: i64 = _passes_of(mfma.opcode.name, self._target.name)
        formats = mfma.modifiers.get("cbsz"), mfma.modifiers.get("blgp")
        is_narrow = formats[0] in _NARROW_FORMATS and formats[1] in _NARROW_FORMATS
        return passes // 2 if is_narrow and "f8f6f4" in mfma.opcode.name else passes


def _cdna_version(target: Subtarget) -> i64:
    """From 1 for gfx908 to 4 for gfx950, or 0 for a GPU without matrix cores."""
    if not target.unified_file:
        return 1 if target.has_agprs else 0
    return 4 if target.name == "gfx950" else 3 if target.architected_scratch else 2


def _after_agpr_move(first: Instruction, second: Instruction) -> i64:
    """On gfx908, moves to and from AGPRs go through the matrix core."""
    opcode = second.opcode
    if first.writes & AGPR_BITS:
        return 1 if opcode.is_mfma and first.writes & _accumulator(second) else 3
    if first.opcode.name.startswith("v_accvgpr_read") and opcode.unit in (VMEM, LDS):
        return 2
    return 2 if opcode.name.startswith("v_accvgpr_write") else 0


def _accumulator(mfma: Instruction) -> int:
    if len(mfma.sources) < 3:
        return 0
    return mfma.sources[-1 if mfma.opcode.accumulates else 2].bits


def _is_xdl(mfma: Instruction) -> bool:
    """Whether it runs in the unit for narrow types, which has rules of its own from CDNA 3 on."""
    return not mfma.opcode.name.endswith(("_f32", "f64", "x1f32", "x2f32", "x4f32"))


def _writes_part_of_register(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    if modifiers.get("dst_sel", "dword") != "dword":
        return True
    if instruction.opcode.name.startswith(("v_pk_", "v_dot")) or "_mix" in instruction.opcode.name:
        return False
    return "1" in modifiers.get("op_sel", "").split(",")[-1]


def _hardware_register(instruction: Instruction) -> str:
    return re.split("[,)]", instruction.text.partition("hwreg(")[2])[0]


@cache
def _passes_of(mnemonic: str, processor: str) -> int:
    name = _matrix_opcodes().get(_SPELLING.sub("", mnemonic))
    return instruction_set(processor).opcode(name).latency if name else _MOST_PASSES


@cache
def _matrix_opcodes() -> dict[str, str]:
    names = [
        name for group in TABLES.opcodes if "mai" in group.flags for name in group.names.split()
    ]
    return {_SPELLING.sub("", name.lower()): name for name in names if name.endswith("_e64")}
