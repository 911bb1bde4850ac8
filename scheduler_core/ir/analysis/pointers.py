"""Facts about the IR pointers that MIR memory operands name. Verdicts are left to the caller.

The facts relate accesses within one pass through a block: in another iteration of a loop, the
same name may hold another value.
"""

from typing import Final, final

from scheduler_core.ir.analysis.linear import ADDRESS, sums_of
from scheduler_core.ir.analysis.objects import (
    UNDEFINED_VALUES,
    MemoryObject,
    ObjectFinder,
)
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.instructions import parse_operand
from scheduler_core.ir.layout import UNKNOWN_SPACE
from scheduler_core.ir.lexer import split_fields
from scheduler_core.ir.module import IrModule

NO_TERMS: Final = 0


@final
class Pointer:
    """What the IR says of an address.

    Two pointers with equal `base` and `terms` differ by exactly their offsets, in bytes. A buffer
    access names its resource, not its address: its own offset operands come on top.
    """

    def __init__(
        self,
        base: int,
        terms: int,
        offset: int,
        address_space: int,
        objects: tuple[MemoryObject, ...],
    ) -> None:
        self.base = base
        self.terms = terms
        self.offset = offset
        self.address_space = address_space
        self.objects = objects  # it points into one of these; empty if unknown


@final
class PointerFacts:
    """Ids are comparable only among the pointers of one instance."""

    def __init__(self, module: IrModule, function: IrFunction) -> None:
        self._module = module
        self._function = function
        self._finder = ObjectFinder(module, function)
        self._bases: dict[str, int] = {}
        self._terms = {"": NO_TERMS}
        self._described: dict[str, Pointer | None] = {}

    def describe(self, reference: str) -> Pointer | None:
        """What is known of `%ir.name`, `@global` or a back-quoted constant, if anything."""
        if reference not in self._described:
            self._described[reference] = self._read(reference)
        return self._described[reference]

    def _read(self, reference: str) -> Pointer | None:
        if reference.startswith("`"):
            fields = split_fields(reference[1:-1])
            if not fields:
                return None
            constant = parse_operand(fields[0], self._module.types)
            value = constant.value
            space = constant.type.address_space
        else:
            value = "%" + reference[len("%ir.") :] if reference.startswith("%ir.") else reference
            space = self._finder.address_space(value)
        if space == UNKNOWN_SPACE or value in UNDEFINED_VALUES:
            return None
        return self._decompose(value, space)

    def _decompose(self, value: str, space: int) -> Pointer:
        bits = self._module.layout.pointer(space).index_bits
        address = sums_of(self._function.body(), bits).address(value)
        base = value
        terms: list[str] = []
        for node, scale in address.terms.items():
            if node.startswith(ADDRESS):
                base = node[1:]
            else:
                terms.append(f"{scale}*{node}")
        offset = address.constant
        if abs(offset) >> (bits - 2):
            # Offsets this far apart could meet by wrapping around.
            terms.append(str(offset))
            offset = 0
        terms.sort()
        return Pointer(
            self._bases.setdefault(f"{bits}:{base}", len(self._bases)),
            self._terms.setdefault("+".join(terms), len(self._terms)),
            offset,
            space,
            self._finder.objects(base),
        )
