"""The bytes that a wave must move to and from memory, whatever its schedule.

What others fetch too is left out: a tile that other work-groups also read, and the elements that
the neighbouring lanes of a stencil share. So is scratch, which the wave itself has just written.
"""

import re
from typing import Final, NamedTuple

from scheduler_core.ir.body import ACCESS, CALL, Body
from scheduler_core.ir.layout import CONSTANT, FLAT, GLOBAL
from scheduler_core.ir.linear import LinearSums, Sum
from scheduler_core.ir.sharing import LANE, Coordinates

_INTRINSIC: Final = re.compile(r"@llvm\.amdgcn\.[\w.]*(?:buffer|image|global)\.(load|store|sample)")
_KEEPS_STRIDE: Final = ("add", "or", "zext", "sext", "trunc")
_DEEPEST: Final = 5


class _Access(NamedTuple):
    block: int
    stores: bool
    size: int  # for each lane
    address: list[str]  # the pointer alone, or all that an intrinsic makes its address of


def memory_bytes(body: Body, times: list[float], lanes: int) -> float:
    """`times` is how often each block of the IR runs."""
    accesses = _accesses(body)
    coordinates = Coordinates(body, [value for access in accesses for value in access.address])
    masks = [_union([coordinates.of(value) for value in access.address]) for access in accesses]
    grid = _union([mask for at, mask in enumerate(masks) if accesses[at].stores]) & ~LANE
    sums = LinearSums(body, 64)
    total = 0.0
    spans: dict[tuple[int, str], list[tuple[int, int]]] = {}  # by all but the constant offset
    for at, access in enumerate(accesses):
        if not access.stores and grid & ~masks[at]:
            continue
        if masks[at] & LANE == 0:
            total += times[access.block] * access.size
            continue
        address = sums.address(access.address[0])
        stride = _lane_stride(body, address) if len(access.address) == 1 else 0
        if access.stores or not 0 < stride <= access.size:
            total += times[access.block] * lanes * access.size
        else:
            span = address.constant, address.constant + (lanes - 1) * stride + access.size
            spans.setdefault((access.block, repr(sorted(address.terms.items()))), []).append(span)
    return total + sum([times[key[0]] * _covered(each) for key, each in spans.items()])


def _accesses(body: Body) -> list[_Access]:
    accesses: list[_Access] = []
    block = 0
    for number, kind in enumerate(body.kinds):
        if block + 1 < len(body.block_ends) and number >= body.block_ends[block]:
            block += 1
        intrinsic = _INTRINSIC.match(body.callee(number)) if kind == CALL else None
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


def _lane_stride(body: Body, address: Sum) -> int:
    """The bytes from one lane's address to the next one's; 0 if that is not plain to see."""
    return sum([scale for node, scale in address.terms.items() if _counts(body, node[1:], 0)])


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
