"""Opcodes: what each does, and how long it takes on one GPU."""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.errors import InputError
from scheduler_core.target.lanes import is_lanewise_arithmetic, reads_own_lane
from scheduler_core.target.processors import RELATIVES
from scheduler_core.target.table_format import (
    SHIPPED_MAJORS,
    OpcodeGroup,
    Tables,
    Timing,
    decode_tables,
    shipped_file,
)

TABLES: Final = decode_tables(shipped_file(SHIPPED_MAJORS[-1]).read_bytes())

LOAD: Final = 1 << 0
STORE: Final = 1 << 1
SIDE_EFFECTS: Final = 1 << 2
FP_EXCEPTION: Final = 1 << 3
BOUNDARY: Final = 1 << 4  # stays in place, and nothing crosses it
CALL: Final = 1 << 5
ENDS_FLOW: Final = 1 << 6  # control never reaches the next instruction
META: Final = 1 << 7  # emits no code
CONVERGENT: Final = 1 << 8
EARLY_RESULT: Final = 1 << 9  # its first def is early-clobber
SALU: Final = 1 << 10
VALU: Final = 1 << 11
TRANS: Final = 1 << 12
MATRIX: Final = 1 << 13  # MFMA and WMMA, without the AGPR moves
DS: Final = 1 << 14
SMEM: Final = 1 << 15
VMEM: Final = 1 << 16  # buffer, image, flat, global and scratch
EXPORT: Final = 1 << 17
COPY: Final = 1 << 18
DEBUG: Final = 1 << 19
MARKER: Final = 1 << 20  # a request to the scheduler
FENCE: Final = 1 << 21
INLINE_ASM: Final = 1 << 22
READS_CARRY: Final = 1 << 23  # shrinks to a short encoding if its carry is still in VCC
UNKNOWN: Final = 1 << 24
BUFFER: Final = 1 << 25
MAI: Final = 1 << 26  # MFMA and the AGPR moves
LANEWISE: Final = 1 << 27  # arithmetic in which no thread sees another
OWN_LANE: Final = 1 << 28  # each active thread reads only its own part of the vector operands
WAVE_MODE: Final = 1 << 29  # changes which threads or registers the code around it works on
LDS_DMA: Final = 1 << 30  # copies between LDS and another memory
INEXACT_EXTENT: Final = 1 << 31  # touches more bytes of an object than its memory operand says

_FROM_TABLE: Final = {
    "mayLoad": LOAD,
    "mayStore": STORE,
    "hasUnmodeledSideEffects": SIDE_EFFECTS,
    "mayRaiseFPException": FP_EXCEPTION,
    "isTerminator": BOUNDARY,
    "isCall": BOUNDARY | CALL,
    "isBarrier": ENDS_FLOW,
    "isMetaInstruction": META,
    "isConvergent": CONVERGENT,
    "earlyClobber0": EARLY_RESULT,
    "salu": SALU,
    "valu": VALU,
    "trans": TRANS,
    "mai": MAI | MATRIX,
    "wmma": MATRIX,
    "swmmac": MATRIX,
    "ds": DS,
    "smem": SMEM,
    "mubuf": VMEM | BUFFER,
    "mtbuf": VMEM | BUFFER,
    "mimg": VMEM,
    "vimage": VMEM,
    "vsample": VMEM,
    "flat": VMEM,
    "export": EXPORT,
}
# What LLVM decides by opcode in C++, or not at all, so that no table has it.
_FROM_CODE: Final = {
    BOUNDARY: "EH_LABEL GC_LABEL ANNOTATION_LABEL CFI_INSTRUCTION FAKE_USE INLINEASM_BR PHI "
    "S_SET_GPR_IDX_ON S_SET_GPR_IDX_MODE S_SET_GPR_IDX_OFF S_SETREG_B32 S_SETREG_IMM32_B32 "
    "S_SETPRIO S_SETPRIO_INC_WG S_GETPC_B64 S_GETPC_B64_pseudo",
    WAVE_MODE: "STRICT_WWM STRICT_WQM ENTER_STRICT_WWM ENTER_STRICT_WQM V_SET_INACTIVE_B32 "
    "SI_INIT_WHOLE_WAVE SI_WHOLE_WAVE_FUNC_SETUP S_SET_GPR_IDX_ON",
    # An arrival publishes the accesses before it, and its memory operand names only the barrier.
    SIDE_EFFECTS: "DS_ATOMIC_BARRIER_ARRIVE_RTN_B64 DS_ATOMIC_BARRIER_ARRIVE_RTN_B64_agpr "
    "DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64",
    COPY: "COPY",
    DEBUG: "DBG_VALUE DBG_VALUE_LIST DBG_INSTR_REF DBG_PHI DBG_LABEL",
    MARKER: "SCHED_BARRIER SCHED_GROUP_BARRIER IGLP_OPT",
    FENCE: "ATOMIC_FENCE",
    INLINE_ASM: "INLINEASM INLINEASM_BR",
    READS_CARRY: "V_ADDC_U32_e64 V_SUBB_U32_e64 V_SUBBREV_U32_e64 V_CNDMASK_B32_e64",
}
# The whole wave shares the bytes of a transfer or a transposed load. A descriptor sets the size of
# a formatted element. The rest find their addresses in ways that their operands do not show.
_INEXACT_EXTENT: Final = re.compile(
    r"_(?:LDS|TR\d*|FORMAT|ADDTID|BLOCK|SRC2|APPEND|CONSUME)(?:_|$)"
)
_LISTED: Final = {flag: frozenset(names.split()) for flag, names in _FROM_CODE.items()}
_HAZARDS: Final = frozenset(
    [
        "mayLoad",
        "mayStore",
        "hasUnmodeledSideEffects",
        "mayRaiseFPException",
        "isTerminator",
        "isConvergent",
    ]
)
RESOURCES: Final = 1 + max(
    [timing.resource for group in TABLES.opcodes for timing in group.timings]
)


@final
class Opcode:
    def __init__(self, name: str, flags: i64, timing: Timing, address: tuple[int, ...]) -> None:
        self.name = name
        self.flags = flags
        emits_code = flags & META == 0
        self.latency: i64 = timing.latency if emits_code else 0
        self.slots: i64 = timing.slots if emits_code else 0
        self.resource: i64 = min(timing.resource, RESOURCES - 1)  # another LLVM may have more
        self.release_at_cycle: i64 = timing.release_at_cycle if emits_code else 0
        self.address = address


@final
class InstructionSet:
    """The opcodes of one machine model, each built when first seen."""

    def __init__(self, tables: "OpcodeTables", model: int) -> None:
        self._tables = tables
        self._model = model
        self._opcodes: dict[str, Opcode] = {}

    def opcode(self, name: str) -> Opcode:
        opcode = self._opcodes.get(name)
        if opcode is None:
            opcode = self._opcodes[name] = self._build(name, self._tables.groups.get(name))
        return opcode

    def _build(self, key: str, group: OpcodeGroup | None) -> Opcode:
        name = key.partition("/")[0]
        if group is None:
            return Opcode(name, UNKNOWN | BOUNDARY, Timing(1, 1, 0, 0, 0), ())
        flags = sum([flag for flag, names in _LISTED.items() if name in names])
        for flag in group.flags:
            flags |= _FROM_TABLE.get(flag, 0)
        if name.startswith("V_ACCVGPR_"):
            flags &= ~MATRIX
        if is_lanewise_arithmetic(name) and flags & (SIDE_EFFECTS | CONVERGENT | BOUNDARY) == 0:
            flags |= 0 if self._tables.is_cautious else LANEWISE
        if reads_own_lane(name):
            flags |= OWN_LANE
        if flags & STORE and "LDS" in name.split("_"):
            flags |= LDS_DMA
        if flags & (LOAD | STORE) and _INEXACT_EXTENT.search(name):
            flags |= INEXACT_EXTENT
        if flags & MARKER:
            flags &= ~SIDE_EFFECTS
        return Opcode(name, flags, group.timings[self._model], group.address)


@final
class OpcodeTables:
    """The opcodes of one LLVM. Cautious tables serve an unknown LLVM, and allow no copies."""

    def __init__(self, tables: Tables, is_cautious: bool = False) -> None:
        self.tables = tables
        self.is_cautious = is_cautious
        self._groups: dict[str, OpcodeGroup] = {}
        self._sets: dict[int, InstructionSet] = {}

    @property
    def groups(self) -> dict[str, OpcodeGroup]:
        """The group of each opcode. A client, which reads no instruction, never waits for this."""
        if not self._groups:
            self._groups = {n: group for group in self.tables.opcodes for n in group.names.split()}
        return self._groups

    def instruction_set(self, processor: str) -> InstructionSet:
        models = self.tables.models
        model = models.get(processor, models.get(RELATIVES.get(processor, "")))
        if model is None:
            raise InputError(f"LLVM {self.tables.llvm_version} knows no GPU named {processor!r}")
        if model not in self._sets:
            self._sets[model] = InstructionSet(self, model)
        return self._sets[model]


@cache
def shipped_tables(major: int) -> OpcodeTables:
    is_newest = major == SHIPPED_MAJORS[-1]
    return OpcodeTables(TABLES if is_newest else decode_tables(shipped_file(major).read_bytes()))


@cache
def cautious_tables() -> OpcodeTables:
    """Tables for an LLVM that we do not know.

    Each opcode has the hazards that any known LLVM gives it, and no known order of operands.
    """
    tables = OpcodeTables(TABLES, is_cautious=True)
    for name, group in tables.groups.items():
        known = [shipped_tables(major).groups.get(name, group) for major in SHIPPED_MAJORS]
        hazards = {flag for each in known for flag in each.flags if flag in _HAZARDS}
        tables.groups[name] = OpcodeGroup(name, (*group.flags, *hazards), (), group.timings)
    return tables


def instruction_set(processor: str) -> InstructionSet:
    """The processor's instructions in the newest LLVM."""
    return shipped_tables(SHIPPED_MAJORS[-1]).instruction_set(processor)
