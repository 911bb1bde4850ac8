"""The repairs that go in the IR at the top of a MIR file. `repairs.py` says what a repair is."""

import re
from typing import Final, final

from scheduler_core.ir.lexer import symbol_name
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.shard.graph import strongly_connected
from scheduler_core.shard.syntax import NAME, SYMBOL, Signature

_CALLEE: Final = re.compile(rf"SI_(?:CALL|TCRETURN)\w* [^@\n]*(@{NAME})")
_DEFINITION: Final = re.compile(r"define (?<![^\n]define ).*\{$", re.MULTILINE)  # at a line's start
_COMMENT: Final = "; Function Attrs:"
_LOCAL: Final = re.compile(rf"\n  define (?:internal|private) [^@\n]*(@{NAME})")
_DEFINITION_END: Final = "\n}"
_GLOBAL: Final = re.compile(rf"\n(@{NAME}) = ")
_DYNAMIC_LDS: Final = re.compile(rf"\n(@{NAME}) = external [a-z_ ]*addrspace\(3\) global \[0 x ")
_UNSIZED_LDS: Final = "addrspace(3) global [0 x "
_EMPTY_LDS: Final = "external addrspace(3) global [0 x i8]"
_ADDRESSES: Final = "@gcnsched.saves.registers"


@final
class _Definition:
    """A function in the embedded IR, with the comment above it."""

    def __init__(self, ir_text: str, opening: re.Match[str]) -> None:
        self.signature = Signature(opening.group())
        self.name = symbol_name(self.signature.token)
        above = ir_text.rfind("\n", 0, max(opening.start() - 1, 0)) + 1
        self.start = above if ir_text.startswith(_COMMENT, above) else opening.start()
        self.end = ir_text.find(_DEFINITION_END, opening.end()) + len(_DEFINITION_END)
        self.text = ir_text[self.start : self.end]

    def declaration(self) -> str:
        signature = self.signature
        return f"declare {signature.result}{signature.token}{signature.parameters()}"


def repair_ir(module: MirModule) -> MirModule:
    names = [document.name for document in module.documents]
    compiled = set(names)
    module = _without_unused_bodies(module, compiled)
    callees = _callees(module.documents)
    if not (any(callees) or _UNSIZED_LDS in module.header):
        return module
    ir_text = module.ir_text()
    if not ir_text:
        return module
    found = [_Definition(ir_text, opening) for opening in _DEFINITION.finditer(ir_text)]
    definitions = {each.name: each for each in found if each.name in compiled}
    # Within a cycle, the documents' order is that of a direct compile.
    cycles = strongly_connected(callees, list(range(len(names))))
    order = [names[index] for cycle in cycles for index in sorted(cycle)]
    ordered = [definitions[name] for name in order if name in definitions]
    called = {names[index] for indices in callees for index in indices}
    additions = _address_table([each for each in ordered if each.name in called])
    additions += _dynamic_lds_markers(ordered, set(_DYNAMIC_LDS.findall(ir_text)))
    return module.with_ir(_with_globals(_put_in_order(ir_text, ordered), additions))


def _without_unused_bodies(module: MirModule, compiled: set[str]) -> MirModule:
    """llc makes no machine code for a local function that nothing calls, and keeps its IR.

    On resuming it takes that for a function of no blocks, and crashes.
    """
    if "\n  define internal " not in module.header and "\n  define private " not in module.header:
        return module
    unused = {symbol_name(token) for token in _LOCAL.findall(module.header)} - compiled
    if not unused:
        return module
    ir_text = module.ir_text()
    found = [_Definition(ir_text, opening) for opening in _DEFINITION.finditer(ir_text)]
    places = [each for each in found if each.name in unused]
    return module.with_ir(_spliced(ir_text, places, [each.declaration() for each in places]))


def _callees(documents: list[Document]) -> list[list[int]]:
    index_of = {document.name: index for index, document in enumerate(documents)}
    calls = [_called_names(document.text) for document in documents]
    return [[index_of[name] for name in names if name in index_of] for names in calls]


def _called_names(text: str) -> list[str]:
    if "SI_CALL" not in text and "SI_TCRETURN" not in text:  # far quicker than the pattern
        return []
    return [symbol_name(token) for token in _CALLEE.findall(text)]


def _put_in_order(ir_text: str, ordered: list[_Definition]) -> str:
    """Callees first. A resumed llc follows the IR, and has numbers only for what it has seen."""
    places = sorted(ordered, key=lambda definition: definition.start)
    return _spliced(ir_text, places, [definition.text for definition in ordered])


def _spliced(ir_text: str, places: list[_Definition], replacements: list[str]) -> str:
    pieces: list[str] = []
    position = 0
    for index, place in enumerate(places):
        pieces += [ir_text[position : place.start], replacements[index]]
        position = place.end
    return "".join(pieces) + ir_text[position:]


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
    """MIR forgets that a kernel uses dynamic LDS, whose size the runtime then does not pass.

    A variable with this name reminds LLVM.
    """
    markers: list[tuple[str, str]] = []
    for each in definitions:
        if each.signature.is_kernel and not variables.isdisjoint(SYMBOL.findall(each.text)):
            kernel = each.signature.token[1:].strip('"')
            markers.append((f'@"llvm.amdgcn.{kernel}.dynlds"', _EMPTY_LDS))
    return markers


def _with_globals(ir_text: str, additions: list[tuple[str, str]]) -> str:
    defined = {symbol_name(token) for token in _GLOBAL.findall(ir_text)}
    lines = [
        f"{token} = {value}" for token, value in additions if symbol_name(token) not in defined
    ]
    return "\n".join([ir_text, *lines])
