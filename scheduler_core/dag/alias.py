"""Whether two memory accesses of one region may overlap. When in doubt, they may."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import Location, MemoryFacts
from scheduler_core.ir.analysis.aliasing import TbaaType
from scheduler_core.ir.analysis.objects import ARGUMENT, GLOBAL_VARIABLE, OTHER, MemoryObject
from scheduler_core.ir.analysis.pointers import Pointer
from scheduler_core.ir.layout import BUFFER_RESOURCE, FLAT, LDS, PRIVATE, REGION
from scheduler_core.mir.memory import MemoryUse
from scheduler_core.support.kinds import InstructionId, NodeId
from scheduler_core.target.instructions import LDS_DMA, Opcode

# One bit for each kind of memory that an address space can reach.
_DEVICE: Final = 1
_REACH: Final = {FLAT: _DEVICE | 2 | 4, LDS: 2, PRIVATE: 4, REGION: 8}
_LAST_KNOWN_SPACE: Final = 9


@final
class Access:
    def __init__(
        self, node: NodeId, instruction: InstructionId, use: MemoryUse, opcode: Opcode
    ) -> None:
        self.node = node
        self.instruction = instruction  # its id
        self.use = use
        self.reach: i64 = 0
        for operand in use.operands:
            self.reach |= _reach(operand.address_space)
        self.is_transfer = opcode.flags & LDS_DMA != 0
        self.unnamed: i64 = 0  # the memories that it reaches although no operand names them
        if self.is_transfer:
            other_side = _REACH[PRIVATE] if opcode.name.startswith("SCRATCH") else _DEVICE
            self.unnamed = (_REACH[LDS] | other_side) & ~_named_alone(use)
        self.reach |= self.unnamed
        self.locations: list[Location] = []  # resolved when first needed


def may_overlap(one: Access, other: Access, facts: MemoryFacts) -> bool:
    if one.reach & other.reach == 0:
        return False
    if not facts.compiler.allows_swap(one.instruction, other.instruction):
        return True
    if one.is_transfer and other.is_transfer:
        return True  # a kernel waits for the older ones by their count
    if one.unnamed & other.reach or other.unnamed & one.reach:
        return True
    first, second = one.use, other.use
    if first.base and first.base == second.base:
        gap = second.offset - first.offset
        if _apart(gap, first.operands[0].size, second.operands[0].size):
            return False
    if not facts.compiler.uses_ir:
        return True
    if not one.locations:
        one.locations = facts.locations(one.instruction)
    if not other.locations:
        other.locations = facts.locations(other.instruction)
    for mine in one.locations:
        for theirs in other.locations:
            if not _disjoint(mine, theirs):
                return True
    return False


def _reach(address_space: i64) -> i64:
    return _REACH.get(address_space, _DEVICE) if address_space <= _LAST_KNOWN_SPACE else -1


def _named_alone(use: MemoryUse) -> i64:
    """The memories that its operands name.

    A flat one may stand for either side, so it names none.
    """
    named: i64 = 0
    for operand in use.operands:
        named |= i64(0) if operand.address_space == FLAT else _reach(operand.address_space)
    return named


def _apart(gap: i64, size: i64, other_size: i64) -> bool:
    """Whether an access ends before one `gap` bytes above it starts, or the reverse."""
    return size > 0 and other_size > 0 and (gap >= size or -gap >= other_size)


def _disjoint(one: Location, other: Location) -> bool:
    first, second = one.operand, other.operand
    if _reach(first.address_space) & _reach(second.address_space) == 0:
        return True
    gap = second.offset - first.offset
    if first.reference.startswith("%stack.") and first.reference == second.reference:
        return _apart(gap, first.size, second.size)
    if one.pointer is not None and other.pointer is not None:
        if _same_origin(one.pointer, other.pointer):
            distance = other.pointer.offset - one.pointer.offset
            if abs(distance) < 1 << 48:
                return _apart(gap + distance, first.size, second.size)
        elif _separate_objects(one.pointer, other.pointer):
            return True
    if _excludes(one, other) or _excludes(other, one):
        return True
    if one.type is None or other.type is None:
        return False
    return _unrelated(one.type, other.type)


def _same_origin(one: Pointer, other: Pointer) -> bool:
    # A buffer access names its resource, and adds an offset that the IR pointer lacks.
    resource = BUFFER_RESOURCE in (one.address_space, other.address_space)
    return one.base == other.base and one.terms == other.terms and not resource


def _separate_objects(one: Pointer, other: Pointer) -> bool:
    for mine in one.objects:
        for theirs in other.objects:
            if not _distinct(mine, theirs):
                return False
    return len(one.objects) > 0 and len(other.objects) > 0


def _distinct(one: MemoryObject, other: MemoryObject) -> bool:
    if one.id == other.id or OTHER in (one.kind, other.kind):
        return False
    # A plain argument may point wherever its caller can: at another, or at a global.
    shared = (ARGUMENT, GLOBAL_VARIABLE)
    return not (one.kind in shared and other.kind in shared and ARGUMENT in (one.kind, other.kind))


def _excludes(one: Location, other: Location) -> bool:
    """Whether in some domain `one` is noalias to every scope of `other`."""
    if not one.noalias:
        return False
    for domain, scopes in other.scopes.items():
        excluded = one.noalias.get(domain)
        if excluded is not None and scopes <= excluded:
            return True
    return False


def _unrelated(one: TbaaType, other: TbaaType) -> bool:
    """Whether two scalar types share a root, and neither is above the other."""
    if one is other:
        return False
    mine, theirs = _ancestry(one), _ancestry(other)
    related = one in theirs or other in mine
    return not related and mine[-1] is theirs[-1] and not mine[-1].fields


def _ancestry(scalar: TbaaType) -> list[TbaaType]:
    chain = [scalar]
    while len(chain[-1].fields) == 1:
        chain.append(chain[-1].fields[0][1])
    return chain
