"""The objects that a pointer may point into."""

from typing import Final, final

from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.instructions import Instruction
from scheduler_core.ir.layout import LDS, UNKNOWN_SPACE
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.module import IrModule
from scheduler_core.ir.types import POINTER

OTHER: Final = 0  # loaded, returned or made from an integer: it may be anything, those below too
ARGUMENT: Final = 1  # also a pointer that a kernel loads from its argument segment
NOALIAS_ARGUMENT: Final = 2
GLOBAL_VARIABLE: Final = 3
ALLOCA: Final = 4

UNDEFINED_VALUES: Final = ("poison", "undef")
_MAX_MERGED_VALUES: Final = 64
_KERNARG_SEGMENT: Final = "@llvm.amdgcn.kernarg.segment.ptr"
_SAME_OBJECT_OPCODES: Final = ("getelementptr", "bitcast", "addrspacecast")
_SAME_OBJECT_CALLS: Final = (
    "@llvm.amdgcn.make.buffer.rsrc",
    "@llvm.ptrmask",
    "@llvm.launder.invariant.group",
    "@llvm.strip.invariant.group",
)


@final
class MemoryObject:
    def __init__(self, id: int, kind: int) -> None:
        self.id = id
        self.kind = kind


@final
class ObjectFinder:
    def __init__(self, module: IrModule, function: IrFunction) -> None:
        self._module = module
        self._is_kernel = function.is_kernel
        self._body = function.body()
        self._parameters = {parameter.name: parameter for parameter in function.parameters()}
        self._origins: dict[str, str] = {}
        self._found: dict[str, tuple[MemoryObject, ...]] = {}
        self._objects: dict[str, MemoryObject] = {}

    def objects(self, pointer: str) -> tuple[MemoryObject, ...]:
        """The objects that it may point into, through phis and selects too. Empty if too many."""
        origin = self._origin(pointer)
        if origin not in self._found:
            self._found[origin] = self._search(origin)
        return self._found[origin]

    def address_space(self, pointer: str) -> int:
        if pointer in self._parameters:
            return self._parameters[pointer].type.address_space
        if pointer.startswith("@"):
            variable = self._module.variable(symbol_name(pointer))
            return variable.address_space if variable is not None else UNKNOWN_SPACE
        definition = self._body.definition(pointer)
        return definition.type.address_space if definition is not None else UNKNOWN_SPACE

    def _search(self, start: str) -> tuple[MemoryObject, ...]:
        found: list[MemoryObject] = []
        seen = {start}
        pending = [start]
        while pending:
            value = pending.pop()
            definition = self._body.definition(value)
            if definition is None or definition.opcode not in ("phi", "select"):
                if value not in UNDEFINED_VALUES:
                    found.append(self._object(value, definition))
                continue
            for operand in definition.operands[1 if definition.opcode == "select" else 0 :]:
                origin = self._origin(operand.value)
                if origin not in seen:
                    seen.add(origin)
                    pending.append(origin)
            if len(seen) > _MAX_MERGED_VALUES:
                return ()
        return tuple(found)

    def _origin(self, pointer: str) -> str:
        """The value that `pointer` is an offset or a cast of."""
        path: list[str] = []
        while pointer not in self._origins:
            self._origins[pointer] = pointer  # ends a cycle in unreachable code
            path.append(pointer)
            pointer = self._source(pointer)
        origin = self._origins[pointer]
        for value in path:
            self._origins[value] = origin
        return origin

    def _source(self, pointer: str) -> str:
        if pointer.startswith("@"):
            variable = self._module.variable(symbol_name(pointer))
            return variable.aliasee if variable is not None and variable.aliasee else pointer
        definition = self._body.definition(pointer)
        if definition is None or not definition.operands:
            return pointer
        source = definition.operands[0]
        same_object = definition.opcode in _SAME_OBJECT_OPCODES or definition.callee.startswith(
            _SAME_OBJECT_CALLS
        )
        return source.value if same_object and source.type.kind == POINTER else pointer

    def _object(self, value: str, definition: Instruction | None) -> MemoryObject:
        kind = OTHER
        if value in self._parameters:
            attributes = self._parameters[value].attributes
            kind = NOALIAS_ARGUMENT if "noalias" in attributes else ARGUMENT
        elif value.startswith("@"):
            variable = self._module.variable(symbol_name(value))
            if variable is not None and not variable.aliasee:
                kind = GLOBAL_VARIABLE
                if variable.address_space == LDS and not variable.size:
                    value = "launch-time LDS"  # every such variable starts at the same address
        elif definition is not None and definition.opcode == "alloca":
            kind = ALLOCA
        elif self._is_kernel and self._is_lowered_argument(definition):
            kind = ARGUMENT
        if value not in self._objects:
            self._objects[value] = MemoryObject(len(self._objects), kind)
        return self._objects[value]

    def _is_lowered_argument(self, definition: Instruction | None) -> bool:
        # Neighbouring arguments are loaded together, as a vector of integers.
        for opcode in ("inttoptr", "extractelement"):
            if definition is not None and definition.opcode == opcode and definition.operands:
                definition = self._body.definition(definition.operands[0].value)
        if definition is None or definition.opcode != "load" or not definition.operands:
            return False
        segment = self._body.definition(self._origin(definition.operands[0].value))
        return segment is not None and segment.callee == _KERNARG_SEGMENT
