"""The check's own alias rules: each is one way to prove that two accesses share no byte.

They are written apart from the scheduler's, so that a mistake must be made twice to get through.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import Location, MemoryFacts
from scheduler_core.ir import layout
from scheduler_core.ir.analysis import objects
from scheduler_core.ir.analysis.aliasing import TbaaType
from scheduler_core.mir.function import Function
from scheduler_core.support.kinds import InstructionId

_ON_CHIP_OR_PRIVATE: Final = (layout.REGION, layout.LDS, layout.PRIVATE)
# Objects that no pointer of another origin can reach while the function runs.
_UNSHARED: Final = (objects.NOALIAS_ARGUMENT, objects.ALLOCA)


def proven_independent(function: Function, facts: MemoryFacts, earlier: i64, later: i64) -> bool:
    """Whether two accesses of the parsed function, both with memory operands, share no byte."""
    for copy, access in ((earlier, later), (later, earlier)):
        if _copies_through_lds(function, copy) and not _clear_of_copy(
            function, facts, copy, access
        ):
            return False
    one, other = facts.use(earlier), facts.use(later)
    if all(
        _by_address_space(a.address_space, b.address_space)
        for a in one.operands
        for b in other.operands
    ):
        return True
    if not facts.compiler.allows_swap(earlier, later):
        return False
    # Had a base register changed in between, the register replay would have refused the swap.
    if one.base and one.base == other.base:
        sizes = one.operands[0].size, other.operands[0].size
        if _ranges_miss(one.offset, sizes[0], other.offset, sizes[1]):
            return True
    return facts.compiler.uses_ir and all(
        _by_address_space(a.operand.address_space, b.operand.address_space)
        or _by_offset(a, b)
        or _by_object(a, b)
        or _by_scope(a, b)
        or _by_type(a, b)
        for a in facts.locations(earlier)
        for b in facts.locations(later)
    )


def _copies_through_lds(function: Function, instruction: InstructionId) -> bool:
    return "_LDS" in function.opcodes[instruction].name


def _clear_of_copy(function: Function, facts: MemoryFacts, copy: i64, access: i64) -> bool:
    """Whether `access` is no such copy itself, and keeps out of a side that `copy` leaves unsaid.

    Copies complete in order, and a kernel may rely on that.
    """
    if _copies_through_lds(function, access):
        return False
    said = {int(operand.address_space) for operand in facts.use(copy).operands}
    unsaid = [] if layout.LDS in said else [layout.LDS]
    if said <= {layout.LDS, layout.FLAT}:
        from_scratch = function.opcodes[copy].name.startswith("SCRATCH_")
        unsaid.append(layout.PRIVATE if from_scratch else layout.GLOBAL)
    for operand in facts.use(access).operands:
        for space in unsaid:
            if not _by_address_space(space, operand.address_space):
                return False
    return True


def _ranges_miss(start: int, size: int, other_start: int, other_size: int) -> bool:
    if min(size, other_size) <= 0:
        return False
    return min(start + size, other_start + other_size) <= max(start, other_start)


def _by_address_space(one: int, other: int) -> bool:
    if one == other or max(one, other) > layout.BUFFER_STRIDED_POINTER:
        return False
    if layout.FLAT in (one, other):
        return layout.REGION in (one, other)
    return one in _ON_CHIP_OR_PRIVATE or other in _ON_CHIP_OR_PRIVATE


def _by_offset(a: Location, b: Location) -> bool:
    start, other_start = int(a.operand.offset), int(b.operand.offset)
    if a.pointer is None or b.pointer is None:
        slot = a.operand.reference
        if slot != b.operand.reference or not slot.startswith("%stack."):
            return False
    else:
        if (a.pointer.base, a.pointer.terms) != (b.pointer.base, b.pointer.terms):
            return False
        if layout.BUFFER_RESOURCE in (a.pointer.address_space, b.pointer.address_space):
            return False
        start += a.pointer.offset
        other_start += b.pointer.offset
    return _ranges_miss(start, a.operand.size, other_start, b.operand.size)


def _by_object(a: Location, b: Location) -> bool:
    if a.pointer is None or b.pointer is None or not a.pointer.objects or not b.pointer.objects:
        return False
    return all(
        x.id != y.id
        and objects.OTHER not in (x.kind, y.kind)
        and (
            x.kind in _UNSHARED
            or y.kind in _UNSHARED
            or x.kind == y.kind == objects.GLOBAL_VARIABLE
        )
        for x in a.pointer.objects
        for y in b.pointer.objects
    )


def _by_scope(a: Location, b: Location) -> bool:
    return any(
        domain in inside.scopes and not inside.scopes[domain] - excluded
        for inside, outside in ((a, b), (b, a))
        for domain, excluded in outside.noalias.items()
    )


def _by_type(a: Location, b: Location) -> bool:
    """Whether type tags keep them apart: their paths down from a common root must part."""
    if a.type is None or b.type is None:
        return False
    one, other = _path_from_root(a.type), _path_from_root(b.type)
    shared = min(len(one), len(other))
    return shared > 0 and one[0] == other[0] and one[:shared] != other[:shared]


def _path_from_root(node: TbaaType) -> list[int]:
    """The types from the root down to this one. Empty for an aggregate."""
    if not node.fields:
        return [node.number]
    above = _path_from_root(node.fields[0][1]) if len(node.fields) == 1 else []
    return [*above, node.number] if above else []
