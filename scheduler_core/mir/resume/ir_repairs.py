"""The repairs that go in the IR at the top of a MIR file. `repairs.py` says what a repair is."""

import re
from typing import Final, final

from scheduler_core.ir.index import Global, IrIndex
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.syntax import NAME, SYMBOL, Signature
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.support.graph_walks import strongly_connected

_CALLEE: Final = re.compile(rf"SI_(?:CALL|TCRETURN)\w* [^@\n]*(@{NAME})")
_COMMENT: Final = "; Function Attrs:"
_DYNAMIC_LDS: Final = re.compile(rf"\n(@{NAME}) = external [a-z_ ]*addrspace\(3\) global \[0 x ")
_UNSIZED_LDS: Final = "addrspace(3) global [0 x "
_EMPTY_LDS: Final = "external addrspace(3) global [0 x i8]"
_ADDRESSES: Final = "@gcnsched.saves.registers"


@final
class _Definition:
    """A function in the embedded IR, with the comment above it."""

    def __init__(self, index: IrIndex, entity: Global) -> None:
        self.signature = Signature(index.header_of(entity))
        self.name = entity.name
        above = index.text.rfind("\n", 0, max(entity.start - 1, 0)) + 1
        self.start = above if index.text.startswith(_COMMENT, above) else entity.start
        self.end = entity.end
        self.text = index.text[self.start : self.end]

    def declaration(self) -> str:
        signature = self.signature
        return f"declare {signature.result}{signature.token}{signature.parameters()}"


def repair_ir(module: MirModule) -> MirModule:
    names = [document.name for document in module.documents]
    callees = _callees(module.documents)
    index = module.ir().index
    compiled = set(names)
    found = [_Definition(index, entity) for entity in index.globals if entity.has_body]
    definitions = {each.name: each for each in found if each.name in compiled}
    # llc makes no machine code for a local function that nothing calls, and keeps its IR. On
    # resuming it takes that for a function of no blocks, and crashes.
    unused = [each for each in found if each.signature.is_local and each.name not in compiled]
    edits = [(each.start, each.end, each.declaration()) for each in unused]
    variables = [each for each in index.globals if not each.has_body]
    unsized = any(index.text.find(_UNSIZED_LDS, each.start, each.end) >= 0 for each in variables)
    if any(callees) or unsized:
        # A resumed llc follows the IR, and has numbers only for the callees that it has seen.
        # Within a cycle, the documents' order is that of a direct compile.
        cycles = strongly_connected(callees, list(range(len(names))))
        order = [names[number] for cycle in cycles for number in sorted(cycle)]
        ordered = [definitions[name] for name in order if name in definitions]
        for place, moved in zip(definitions.values(), ordered, strict=True):
            edits.append((place.start, place.end, moved.text))
        called = {names[number] for numbers in callees for number in numbers}
        additions = _address_table([each for each in ordered if each.name in called])
        additions += _dynamic_lds_markers(ordered, set(_DYNAMIC_LDS.findall(index.text)))
        known = {entity.name for entity in index.globals}
        lines = [f"\n{at} = {value}" for at, value in additions if symbol_name(at) not in known]
        edits.append((len(index.text), len(index.text), "".join(lines)))
    return module.with_ir(index.spliced(edits)) if edits and index.text else module


def _callees(documents: list[Document]) -> list[list[int]]:
    index_of = {document.name: index for index, document in enumerate(documents)}
    calls = [_called_names(document) for document in documents]
    return [[index_of[name] for name in names if name in index_of] for names in calls]


def _called_names(document: Document) -> list[str]:
    if not document.body_has("@"):  # far quicker than the pattern
        return []
    return [symbol_name(token) for token in _CALLEE.findall(document.text, document.body_offset())]


def _address_table(called: list[_Definition]) -> list[tuple[str, str]]:
    """Make local callees save the registers that the calling convention promises.

    A local function whose address is not taken saves none, because LLVM tells its callers what
    it clobbers. That word is lost in MIR, so callers would keep values in clobbered registers.
    The table that takes the addresses is in a section that is never emitted.
    """
    pointers = [f"ptr {each.signature.token}" for each in called if each.signature.is_local]
    table = f"[{len(pointers)} x ptr] [{', '.join(pointers)}]"
    value = f'private addrspace(4) constant {table}, section "llvm.metadata"'
    return [(_ADDRESSES, value)] if pointers else []


def _dynamic_lds_markers(
    definitions: list[_Definition], variables: set[str]
) -> list[tuple[str, str]]:
    """The variables that remind LLVM which kernels use dynamic LDS.

    MIR forgets that, and the runtime then does not pass the size.
    """
    markers: list[tuple[str, str]] = []
    for each in definitions:
        if each.signature.is_kernel and not variables.isdisjoint(SYMBOL.findall(each.text)):
            kernel = each.signature.token[1:].strip('"')
            markers.append((f'@"llvm.amdgcn.{kernel}.dynlds"', _EMPTY_LDS))
    return markers
