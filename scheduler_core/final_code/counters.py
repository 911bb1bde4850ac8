"""The counters of unfinished accesses: which of them count an access, and what a wait asks."""

import re
from typing import Final

from mypy_extensions import i64

from scheduler_core.asm.operands import wait_counts
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS, SMEM, VMEM

# One queue for each kind of access that ends in order. A counter may cover several.
LOADS: Final = 0
SAMPLES: Final = 1
RAYS: Final = 2
STORES: Final = 3
ASYNCHRONOUS: Final = 4
TENSORS: Final = 5
LOCAL: Final = 6
SCALAR: Final = 7  # these end in any order
QUEUE_COUNT: Final = 8

_QUEUES: Final = {
    "vmcnt": [LOADS],
    "vscnt": [STORES],
    "lgkmcnt": [LOCAL, SCALAR],
    "loadcnt": [LOADS],
    "samplecnt": [SAMPLES],
    "bvhcnt": [RAYS],
    "storecnt": [STORES],
    "asynccnt": [ASYNCHRONOUS],
    "tensorcnt": [TENSORS],
    "dscnt": [LOCAL],
    "kmcnt": [SCALAR],
}
_SAMPLING: Final = re.compile("sample|gather|msaa|get_lod")


def queues_of(access: Instruction, generation: int) -> list[int]:
    """Those that it enters. A flat access may reach LDS, so it is in two."""
    opcode = access.opcode
    name = opcode.name
    if opcode.unit == LDS:
        return [] if name in ("ds_param_load", "ds_direct_load", "ds_nop") else [LOCAL]
    if opcode.unit == SMEM:
        return [] if "prefetch" in name else [SCALAR]
    if opcode.unit != VMEM or "prefetch" in name or ("inv" in name and generation < 12):
        return []
    queue = _vector_queue(access, generation)
    return [queue, LOCAL] if name.startswith("flat_") else [queue]


def capacity_of(queue: int, generation: int) -> int:
    """The most accesses that it holds. A wave stalls before its counter would overflow."""
    return 15 if generation < (10 if queue == LOCAL else 9) else 63


def waits_of(instruction: Instruction, generation: int) -> list[tuple[int, int]]:
    """Pairs of a queue and a count. A count that is not known waits for nothing."""
    name, operands = instruction.opcode.name, instruction.after_mnemonic()
    if instruction.opcode.is_call or name == "s_wait_idle":
        # A callee starts by waiting for everything but stores.
        return [(queue, 0) for queue in range(QUEUE_COUNT) if queue != STORES or "idle" in name]
    if not instruction.opcode.is_wait:
        return []
    counts = wait_counts(name, operands, generation)
    return [(queue, count) for counter, count in counts for queue in _QUEUES.get(counter, [])]


def _vector_queue(access: Instruction, generation: int) -> i64:
    name = access.opcode.name
    if "async" in name or name.startswith("tensor_"):
        return ASYNCHRONOUS if "async" in name else TENSORS
    if generation >= 10 and not (access.results or access.is_copy_to_lds or "inv" in name):
        return STORES
    if generation >= 12 and "bvh" in name:
        return RAYS
    return SAMPLES if generation >= 12 and _SAMPLING.search(name) else LOADS
