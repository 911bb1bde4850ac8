"""The arithmetic of a getelementptr."""

from typing import final

from scheduler_core.ir.instructions import Instruction, Operand
from scheduler_core.ir.layout import wrap_signed
from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.types import STRUCT, UNSIZED, IrType


@final
class Displacement:
    """`constant` plus each variable index times its scale, in bytes, to a value of `type`."""

    def __init__(self, constant: int, indices: list[tuple[int, Operand]], type: IrType) -> None:
        self.constant = constant
        self.indices = indices
        self.type = type


def displacement(gep: Instruction) -> Displacement | None:
    """What a `getelementptr` adds to its base. None if a type on the way has no known size."""
    constant = 0
    indices: list[tuple[int, Operand]] = []
    current = gep.indexed_type
    for position in range(1, len(gep.operands)):
        index = gep.operands[position]
        literal = integer_literal(index.value)
        if position > 1 and current.kind == STRUCT:
            if literal is None or not 0 <= literal < len(current.offsets):
                return None
            constant += current.offsets[literal]
            current = current.member(literal)
            continue
        if position > 1:
            current = current.member(0)
        if current.kind == UNSIZED or index.type.kind == UNSIZED:
            return None
        if literal is None:
            indices.append((current.size, index))
        else:
            constant += current.size * wrap_signed(literal, max(index.type.bits, 1))
    return Displacement(constant, indices, current)
