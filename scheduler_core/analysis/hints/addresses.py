"""The two questions that the hints ask about an address. Each value is looked at once."""

from typing import Final, final

from scheduler_core.ir.analysis.gep import displacement
from scheduler_core.ir.body import Body
from scheduler_core.ir.instructions import BINARY_OPCODES, CAST_OPCODES, Instruction, Operand
from scheduler_core.ir.layout import FLAT, GLOBAL
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.module import IrModule
from scheduler_core.ir.types import POINTER

_DERIVED_FROM_OPERANDS: Final = (
    BINARY_OPCODES | CAST_OPCODES | {"getelementptr", "extractvalue", "freeze", "fneg", "alloca"}
)


def is_global(pointer: Operand) -> bool:
    """Whether it may point to global memory. A flat pointer is taken to point to global memory."""
    return pointer.type.kind == POINTER and pointer.type.address_space in (GLOBAL, FLAT)


@final
class Address:
    def __init__(self, base: str, offset: int) -> None:
        self.base = base
        self.offset = offset


@final
class Addresses:
    def __init__(self, module: IrModule, body: Body) -> None:
        self._module = module
        self._body = body
        self._split: dict[str, Address] = {}
        self._loaded: dict[str, bool] = {}

    def split(self, pointer: str) -> Address:
        """Parts a pointer into a base and a constant offset.

        A variable index is part of the base.
        """
        path: list[tuple[str, int]] = []
        while pointer not in self._split:
            self._split[pointer] = Address(pointer, 0)
            step = self._step(pointer)
            if step is not None:
                path.append((pointer, step.offset))
                pointer = step.base
        address = self._split[pointer]
        for value, offset in reversed(path):
            address = self._split[value] = Address(address.base, address.offset + offset)
        return address

    def comes_from_global_load(self, pointer: str) -> bool:
        """Whether arithmetic alone, with no phi or call, leads from a global load to here."""
        stack = [pointer]
        waiting: dict[str, list[str]] = {}
        while stack:
            value = stack[-1]
            if value in self._loaded:
                stack.pop()
            elif value in waiting:
                self._loaded[value] = any(self._loaded.get(v, False) for v in waiting[value])
            elif (definition := self._body.definition(value)) is None or not definition.operands:
                self._loaded[value] = False
            elif definition.opcode == "load":
                self._loaded[value] = is_global(definition.operands[0])
            else:
                waiting[value] = _inputs(definition)
                for operand in waiting[value]:
                    if operand not in waiting:
                        stack.append(operand)
        return self._loaded[pointer]

    def _step(self, pointer: str) -> Address | None:
        if pointer.startswith("@"):
            variable = self._module.variable(symbol_name(pointer))
            return Address(variable.aliasee, 0) if variable and variable.aliasee else None
        definition = self._body.definition(pointer)
        if definition is None or not definition.operands:
            return None
        if definition.opcode == "getelementptr":
            moved = displacement(definition)
            if moved is None or moved.indices:
                return None
            return Address(definition.operands[0].value, moved.constant)
        if definition.opcode in ("bitcast", "addrspacecast"):
            return Address(definition.operands[0].value, 0)
        returned = self._returned_argument(definition)
        return Address(definition.operands[returned].value, 0) if returned >= 0 else None

    def _returned_argument(self, call: Instruction) -> int:
        if call.returned >= 0 or not call.callee.startswith("@"):
            return call.returned
        callee = self._module.function(symbol_name(call.callee))
        if callee is not None:
            for position, parameter in enumerate(callee.parameters()[: len(call.operands)]):
                if "returned" in parameter.attributes:
                    return position
        return -1


def _inputs(instruction: Instruction) -> list[str]:
    operands = instruction.operands
    if instruction.opcode == "select":
        operands = operands[1:]
    elif instruction.opcode == "extractelement":
        operands = operands[:1]
    elif instruction.opcode not in _DERIVED_FROM_OPERANDS:
        return []
    return [operand.value for operand in operands if operand.value.startswith("%")]
