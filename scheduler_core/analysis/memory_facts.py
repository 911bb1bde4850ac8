"""What MIR and its IR say about each memory access. The DAG and the check each draw their own
conclusions from it."""

import re
from typing import Final, final

from scheduler_core.analysis.compiler_aliasing import CompilerAliasing
from scheduler_core.ir.analysis.aliasing import AliasMetadata, TbaaType
from scheduler_core.ir.analysis.pointers import Pointer, PointerFacts
from scheduler_core.ir.metadata import node_number
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function import Function
from scheduler_core.mir.memory import MemoryOperand, MemoryUse
from scheduler_core.mir.scalars import unquote_yaml
from scheduler_core.support.kinds import InstructionId

_MACHINE_METADATA: Final = re.compile(r"^ *- (['\"]!\d+ = .*)$", re.MULTILINE)
_NO_SCOPES: Final[dict[int, frozenset[int]]] = {}


@final
class Location:
    """A memory operand, with what its references resolve to."""

    def __init__(
        self, operand: MemoryOperand, pointer: Pointer | None, metadata: AliasMetadata
    ) -> None:
        self.operand = operand
        self.pointer = pointer
        self.scopes = _scopes(metadata, operand.scopes)
        self.noalias = _scopes(metadata, operand.noalias)
        self.type: TbaaType | None = None
        if operand.tbaa:
            self.type = metadata.access_type(node_number(operand.tbaa))


def _scopes(metadata: AliasMetadata, reference: str) -> dict[int, frozenset[int]]:
    return metadata.scopes(node_number(reference)) if reference else _NO_SCOPES


@final
class MemoryFacts:
    """Decodes each access once, and reads the IR only when first asked for a location.

    Instructions go by their ids, so one instance serves all versions of a function. That is sound
    since an edit renames a register only to one that holds the same value.
    """

    def __init__(self, given: Function, module: IrModule, compiler: CompilerAliasing) -> None:
        self.compiler = compiler
        self._function = given
        self._module = module
        self._uses: list[MemoryUse | None] = [None] * given.size()
        self._bases: dict[object, int] = {}
        self._locations: dict[int, list[Location]] = {}
        self._pointers: PointerFacts | None = None
        self._metadata: AliasMetadata | None = None

    def use(self, number: InstructionId) -> MemoryUse:
        use = self._uses[number]
        if use is None:
            use = self._uses[number] = MemoryUse(self._function, number, self._bases)
        return use

    def locations(self, number: InstructionId) -> list[Location]:
        found = self._locations.get(number)
        if found is None:
            found = self._locations[number] = [
                Location(operand, self._pointer(operand.reference), self._alias_metadata())
                for operand in self.use(number).operands
            ]
        return found

    def _pointer(self, reference: str) -> Pointer | None:
        if not reference.startswith(("%ir.", "@", "`")):
            return None
        if self._pointers is None:
            source = self._module.function(self._function.name)
            if source is None:
                return None
            self._pointers = PointerFacts(self._module, source)
        return self._pointers.describe(reference)

    def _alias_metadata(self) -> AliasMetadata:
        if self._metadata is None:
            keys = self._function.document.key_text()
            start = keys.find("\nmachineMetadataNodes:")
            nodes = _MACHINE_METADATA.findall(keys, start) if start >= 0 else []
            own = [unquote_yaml(node) for node in nodes]
            self._metadata = AliasMetadata(self._module.metadata.extended(own))
        return self._metadata
