"""What each instruction asks of a wave and of the units that waves share, in clocks.

An instruction is known by its name, so MIR opcodes and assembly mnemonics cost the same.
"""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.model.hardware import hardware_of
from scheduler_core.target.instructions import META, TABLES, TRANS, Opcode, instruction_set
from scheduler_core.target.processors import Subtarget

# Units. A SIMD has its share of those that belong to the CU.
VALU: Final = 0
SALU: Final = 1
MATRIX: Final = 2
TRANSCENDENTAL: Final = 3
LDS: Final = 4
CACHE: Final = 5
MEMORY: Final = 6
SECOND_LEVEL: Final = 7
UNITS: Final = ("valu", "salu", "matrix", "transcendental", "lds", "cache", "memory", "l2")

# Kinds. Each of the first four has a wait counter, though older GPUs merge them.
LOAD: Final = 0
STORE: Final = 1
LOCAL: Final = 2
SCALAR_LOAD: Final = 3
COUNTERS: Final = 4
COMPUTE: Final = 4
WAIT: Final = 5
BARRIER: Final = 6
FENCE: Final = 7

UNIT_BITS: Final = 3
FIELD_BITS: Final = 20

_VECTOR_MEMORY: Final = ("BUFFER_", "TBUFFER_", "GLOBAL_", "FLAT_", "SCRATCH_", "IMAGE_")
_ACCESS: Final = re.compile("_(?:LOAD|STORE|ATOMIC|SAMPLE|GATHER|GET_|BVH)")
_WIDTH: Final = re.compile(r"DWORDX(\d+)|_[BUIF](64|96|128)(?:_|$)|FORMAT_(?:D16_)?(X\w*?)(?:_|$)")
_PAIR: Final = re.compile("READ2|WRITE2|2ADDR")
_FREE: Final = ("S_DELAY_ALU", "S_CLAUSE", "S_INST_PREFETCH", "S_SET_INST_PREFETCH", "S_SENDMSG")
# What tells only the encoding, and what assembly and MIR spell differently.
_SPELLING: Final = re.compile(r"_(?:E32|E64|DPP8?|SDWA|T16|FAKE16|CO|NC|NUM|DUAL|1K|\d+B)(?=_|$)")
_NO_OVERLAP: Final = re.compile(r"MFMA_F64|MFMA_F32_\d+X\d+X\d+_?(?:\d+B_)?F32")
_RDNA_PIPELINE: Final = 5
_IMAGE_DWORDS: Final = 4


@final
class Cost:
    def __init__(self, kind: i64, issue: i64, unit: i64, busy: i64, latency: i64) -> None:
        self.kind = kind
        self.issue = issue  # until the wave can issue again
        self.unit = unit
        self.busy = busy  # on that unit
        self.latency = latency  # of an access, only what it adds to that of its case
        self.is_awaited = kind < COUNTERS or latency > issue  # a reader may have to wait for it
        # All of an arithmetic cost in one word, or -1: the simulation reads it without an object.
        self.packed: i64 = -1
        if kind == COMPUTE:
            self.packed = ((latency << FIELD_BITS | busy) << FIELD_BITS | issue) << UNIT_BITS | unit


@final
class CostTable:
    def __init__(self, target: Subtarget) -> None:
        self.hardware = hardware_of(target)
        self.word_bytes = 4 * target.wave_size  # of one register of a whole wave
        self.generation = target.generation
        self._target = target
        self._opcodes = instruction_set(target.name)
        self.fences_wait_for_loads = target.fences_wait_for_loads
        self._costs: dict[Opcode | str, Cost] = {}

    def of_opcode(self, opcode: Opcode) -> Cost:
        cost = self._costs.get(opcode)
        if cost is None:
            is_free = opcode.flags & META != 0 and opcode.name != "ATOMIC_FENCE"
            cost = _free() if is_free else self._build(opcode.name.upper(), opcode)
            self._costs[opcode] = cost
        return cost

    def of_mnemonic(self, mnemonic: str) -> Cost:
        cost = self._costs.get(mnemonic)
        if cost is None:
            name = mnemonic.upper()
            spelt = _vector_opcodes().get(_plain(name)) if name.startswith("V_") else None
            opcode = self._opcodes.opcode(spelt or "V_MOV_B32_e32")
            cost = self._costs[mnemonic] = self._build(name, opcode)
        return cost

    def counter(self, kind: i64) -> i64:
        generation = self.generation
        if kind == STORE and generation < 10:
            return LOAD
        return LOCAL if kind == SCALAR_LOAD and generation < 12 else kind

    def _build(self, name: str, opcode: Opcode) -> Cost:
        turn = self.hardware.turn
        if name.startswith(_FREE):
            return _free()
        if name == "ATOMIC_FENCE":
            return Cost(FENCE, 0, SALU, 0, 0)
        if name.startswith("S_WAIT"):
            return Cost(WAIT, turn, SALU, 0, 0)
        if name in ("S_BARRIER", "S_BARRIER_WAIT"):
            return Cost(BARRIER, turn, SALU, 0, 0)
        if name.startswith(("S_LOAD_", "S_BUFFER_LOAD_")):
            return Cost(SCALAR_LOAD, turn, SALU, turn, 0)
        if name.startswith("DS_"):
            return self._local(name)
        if name.startswith(_VECTOR_MEMORY) and _ACCESS.search(name):
            return self._vector_access(name)
        if name.startswith(("V_MFMA", "V_SMFMA", "V_WMMA", "V_SWMMA")):
            return self._matrix(name, opcode)
        if name.startswith(("V_", "COPY")):
            return self._arithmetic(name, opcode)
        return Cost(COMPUTE, turn, SALU, turn, max(turn, 2))

    def _local(self, name: str) -> Cost:
        hardware, dwords = self.hardware, _dwords(name) * (2 if _PAIR.search(name) else 1)
        per_dword = self.word_bytes // hardware.lds_bytes
        # A store sends its address and its data at half that rate.
        stores = "WRITE" in name or "STORE" in name
        clocks = 2 * per_dword * (1 + dwords) if stores else per_dword * dwords
        return Cost(LOCAL, hardware.turn, LDS, hardware.simds * clocks, 0)

    def _vector_access(self, name: str) -> Cost:
        hardware = self.hardware
        size = self.word_bytes * _dwords(name)
        kind = STORE if "STORE" in name else LOAD
        clocks = hardware.simds * size // hardware.first_level_bytes
        return Cost(kind, hardware.turn, CACHE, clocks, 0)

    def _matrix(self, name: str, opcode: Opcode) -> Cost:
        hardware = self.hardware
        if hardware.matrix:
            clocks = hardware.matrix
            return Cost(COMPUTE, clocks, MATRIX, clocks, clocks)
        clocks = hardware.turn * max(opcode.release_at_cycle, 1)
        shares_valu = _NO_OVERLAP.search(name) and (
            "F64" in name or self._target.architected_scratch
        )
        return Cost(
            COMPUTE, clocks if shares_valu else hardware.matrix_issue, MATRIX, clocks, clocks
        )

    def _arithmetic(self, name: str, opcode: Opcode) -> Cost:
        """The cost of a vector ALU instruction.

        LLVM's latency is the issue time on GCN. On RDNA it adds the depth of the pipeline.
        """
        hardware, latency = self.hardware, max(opcode.latency, 1)
        is_double = hardware.double > 0 and "F64" in name and opcode.flags & TRANS == 0
        if hardware.turn > 1:
            clocks = hardware.double if is_double else hardware.turn * latency
            return Cost(COMPUTE, clocks, VALU, clocks, clocks)
        halves = self._target.wave_size // 32
        if "F64" in name:
            clocks = hardware.double * halves
            return Cost(COMPUTE, clocks, VALU, clocks, latency)
        if opcode.flags & TRANS:
            return Cost(COMPUTE, halves, TRANSCENDENTAL, 4 * halves, latency)
        clocks = halves * max(latency - _RDNA_PIPELINE + 1, 1)
        return Cost(COMPUTE, clocks, VALU, clocks, max(latency, _RDNA_PIPELINE))


@cache
def cost_table(target: Subtarget) -> CostTable:
    return CostTable(target)


def _free() -> Cost:
    return Cost(COMPUTE, 0, SALU, 0, 0)


def _dwords(name: str) -> int:
    width = _WIDTH.search(name)
    if width is None:
        return _IMAGE_DWORDS if name.startswith("IMAGE_") else 1
    return int(width[1]) if width[1] else int(width[2]) // 32 if width[2] else len(width[3])


def _plain(name: str) -> str:
    return _SPELLING.sub("", name).replace("_", "")


@cache
def _vector_opcodes() -> dict[str, str]:
    names = [name for group in TABLES.opcodes for name in group.names.split()]
    return {_plain(name.upper()): name for name in names if name.endswith(("_e64", "_e32"))}
