"""The bytes that a wave must move to and from memory, whatever its schedule.

What others fetch too is left out: a tile that other work-groups also read, and the elements that
the neighbouring lanes of a stencil share. So is scratch, which the wave itself has just written.
"""

import re
from typing import Final, final

from scheduler_core.ir.analysis.linear import Sum, sums_of
from scheduler_core.ir.analysis.sharing import LANE, Coordinates
from scheduler_core.ir.body import ACCESS, CALL, Body
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.layout import CONSTANT, FLAT, GLOBAL

_INTRINSIC: Final = re.compile(r"@llvm\.amdgcn\.[\w.]*(?:buffer|image|global)\.(load|store|sample)")
_KEEPS_STRIDE: Final = ("add", "or", "zext", "sext", "trunc")
_DEEPEST: Final = 5
_NO_SUM: Final = Sum(0, {})


@final
class _Access:
    def __init__(self, block: int, stores: bool, size: int, address: list[str]) -> None:
        self.block = block
        self.stores = stores
        self.size = size  # for each lane
        self.address = address  # the pointer alone, or all that an intrinsic makes its address of


def memory_bytes(function: IrFunction, times: list[float], lanes: int) -> float:
    """The bytes that a wave moves to and from memory. `times` is how often each IR block runs."""
    body = function.body()
    accesses = _accesses(body)
    coordinates = Coordinates(body, [value for access in accesses for value in access.address])
    masks = [_union([coordinates.of(value) for value in access.address]) for access in accesses]
    grid = _union([mask for at, mask in enumerate(masks) if accesses[at].stores]) & ~LANE
    counts_lanes: dict[str, bool] = {}
    total = 0.0
    spans: dict[tuple[int, object], list[tuple[int, int]]] = {}  # by all but the offset
    for at, access in enumerate(accesses):
        if not access.stores and grid & ~masks[at]:
            continue
        if masks[at] & LANE == 0:
            total += times[access.block] * access.size
            continue
        address = _NO_SUM
        if len(access.address) == 1 and not access.stores:
            address = sums_of(body, 64).address(access.address[0])
        stride = _lane_stride(body, address, counts_lanes)
        if 0 < stride <= access.size:
            span = address.constant, address.constant + (lanes - 1) * stride + access.size
            spans.setdefault((access.block, frozenset(address.terms.items())), []).append(span)
        else:
            total += times[access.block] * lanes * access.size
    return total + sum([times[key[0]] * _covered(each) for key, each in spans.items()])


def _accesses(body: Body) -> list[_Access]:
    accesses: list[_Access] = []
    block = 0
    for number, kind in enumerate(body.kinds):
        if block + 1 < len(body.block_ends) and number >= body.block_ends[block]:
            block += 1
        may_access = kind == CALL and "@llvm.amdgcn." in body.line(number)
        intrinsic = _INTRINSIC.match(body.callee(number)) if may_access else None
        if kind != ACCESS and intrinsic is None:
            continue
        instruction = body.instruction(number)
        operands = instruction.operands
        stores = (intrinsic[1] if intrinsic else instruction.opcode) == "store"
        if len(operands) <= stores or not (intrinsic or stores or instruction.opcode == "load"):
            continue
        address = operands[1:] if stores else operands
        if intrinsic or address[0].type.address_space in (FLAT, GLOBAL, CONSTANT):
            size = (operands[0].type if stores else instruction.type).size
            accesses.append(_Access(block, stores, size, [each.value for each in address]))
    return accesses


def _union(masks: list[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _lane_stride(body: Body, address: Sum, counts_lanes: dict[str, bool]) -> int:
    """The bytes from one lane's address to the next one's; 0 if that is not plain to see."""
    stride = 0
    for node, scale in address.terms.items():
        if node not in counts_lanes:
            counts_lanes[node] = _counts(body, node[1:], 0)
        stride += scale if counts_lanes[node] else 0
    return stride


def _counts(body: Body, value: str, depth: int) -> bool:
    """Whether the value is the lane's number plus something."""
    instruction = body.definition(value)
    if instruction is None or depth > _DEEPEST:
        return False
    if instruction.opcode not in _KEEPS_STRIDE:
        return instruction.callee == "@llvm.amdgcn.workitem.id.x"
    return any(_counts(body, operand.value, depth + 1) for operand in instruction.operands)


def _covered(spans: list[tuple[int, int]]) -> int:
    total, reached = 0, min(spans)[0]
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
