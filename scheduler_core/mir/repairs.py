"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from typing import Final, final

from scheduler_core.mir.module import Document, MirModule
from scheduler_core.shard.graph import strongly_connected
from scheduler_core.shard.syntax import NAME, Signature, plain_name

_IMPLICIT_VCC_LO: Final = re.compile(r"(\bimplicit(?:-def)? (?:[a-z-]+ )*\$vcc)_lo\b")
_MEMORY_TAG: Final = re.compile(r", mmra ![0-9]+| mmra ![0-9]+,?")
_KEY_AFTER_LLVM_22: Final = "\n  framePointerPolicy:"

_NO_PRELOAD: Final = re.compile(r"^(  numKernargPreloadSGPRs: +)0$", re.MULTILINE)
_FIRST_SYSTEM_SGPR: Final = re.compile(r"^    workGroupIDX: +\{ reg: '\$sgpr(\d+)' \}", re.M)
_USER_SGPR: Final = re.compile(
    r"^    (?:privateSegmentBuffer|dispatchPtr|queuePtr|kernargSegmentPtr|dispatchID"
    r"|flatScratchInit|implicitBufferPtr): +\{ reg: '([^']*)' \}",
    re.MULTILINE,
)

_CALLEE: Final = re.compile(rf"SI_(?:CALL|TCRETURN)\w* [^@\n]*(@{NAME})")
_DEFINITION: Final = re.compile(r"^(?:; Function Attrs:.*\n)?(define .*\{)$", re.MULTILINE)
_DEFINITION_END: Final = "\n}"
_SYMBOL: Final = re.compile(rf"@{NAME}")
_GLOBAL: Final = re.compile(rf"\n(@{NAME}) = ")
_DYNAMIC_LDS: Final = re.compile(rf"\n(@{NAME}) = external [a-z_ ]*addrspace\(3\) global \[0 x ")
_EMPTY_LDS: Final = "external addrspace(3) global [0 x i8]"
_ADDRESSES: Final = "@gcnsched.saves.registers"


def repair(module: MirModule) -> MirModule:
    documents = [_repair_document(document) for document in module.documents]
    return _repair_ir(MirModule(module.header, documents))


def _repair_document(document: Document) -> Document:
    text = _restore_user_sgprs(_drop_memory_tags(_widen_implicit_vcc(document.text)))
    return Document(document.name, text, document.first_line)


def _widen_implicit_vcc(text: str) -> str:
    """In wave32 the printer writes `$vcc_lo` where the parser demands, then narrows, `$vcc`.

    It does not narrow the clobbers of inline assembly, so those stay as they are.
    """
    if "$vcc_lo" not in text:
        return text
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if "$vcc_lo" in line and "INLINEASM" not in line:
            lines[index] = _IMPLICIT_VCC_LO.sub(r"\1", line)
    return "\n".join(lines)


def _drop_memory_tags(text: str) -> str:
    """Up to LLVM 22, `mmra` is printed but not parsed.

    It only ever relaxes an order, as in a fence for LDS alone, so the code stays right without it.
    """
    if " mmra !" not in text or _KEY_AFTER_LLVM_22 in text:
        return text
    return _MEMORY_TAG.sub("", text)


def _restore_user_sgprs(text: str) -> str:
    """gfx11 pads a kernel's user SGPRs, and MIR does not say so.

    The descriptor would then have the work-group id put where the code does not look for it.
    The parser counts preloaded arguments as user SGPRs, and gfx11 has no other use for them.
    """
    start = text.find("\nmachineFunctionInfo:")
    end = text.find("\nbody:", start)
    info = text[start:end]
    system = _FIRST_SYSTEM_SGPR.search(info)
    if system is None or "isEntryFunction: true" not in info or not _NO_PRELOAD.search(info):
        return text
    counted = sum([registers.count("sgpr") for registers in _USER_SGPR.findall(info)])
    padding = int(system.group(1)) - counted
    if padding <= 0 or "numWaveDispatchSGPRs: 0" not in info:  # a shader's arguments are no gap
        return text
    preload = f"    firstKernArgPreloadReg: {{ reg: '$sgpr{counted}' }}\n"
    info = info[: system.start()] + preload + info[system.start() :]
    return text[:start] + _NO_PRELOAD.sub(rf"\g<1>{padding}", info) + text[end:]


@final
class _Definition:
    """A function in the embedded IR, with the comment above it."""

    def __init__(self, ir_text: str, opening: re.Match[str]) -> None:
        self.signature = Signature(opening.group(1))
        self.name = plain_name(self.signature.token)
        self.start = opening.start()
        self.end = ir_text.find(_DEFINITION_END, opening.end()) + len(_DEFINITION_END)
        self.text = ir_text[self.start : self.end]


def _repair_ir(module: MirModule) -> MirModule:
    ir_text = module.ir_text()
    callees = _callees(module.documents)
    dynamic_lds = _DYNAMIC_LDS.findall(ir_text)
    if not (ir_text and (any(callees) or dynamic_lds)):
        return module
    names = [document.name for document in module.documents]
    compiled = set(names)
    found = [_Definition(ir_text, opening) for opening in _DEFINITION.finditer(ir_text)]
    definitions = {each.name: each for each in found if each.name in compiled}
    # Within a cycle, the documents' order is that of a direct compile.
    cycles = strongly_connected(callees, list(range(len(names))))
    order = [names[index] for cycle in cycles for index in sorted(cycle)]
    ordered = [definitions[name] for name in order if name in definitions]
    called = {names[index] for indices in callees for index in indices}
    additions = _address_table([each for each in ordered if each.name in called])
    additions += _dynamic_lds_markers(ordered, set(dynamic_lds))
    return module.with_ir(_with_globals(_put_in_order(ir_text, ordered), additions))


def _callees(documents: list[Document]) -> list[list[int]]:
    index_of = {document.name: index for index, document in enumerate(documents)}
    calls = [[plain_name(token) for token in _CALLEE.findall(each.text)] for each in documents]
    return [[index_of[name] for name in names if name in index_of] for names in calls]


def _put_in_order(ir_text: str, ordered: list[_Definition]) -> str:
    """Callees first. A resumed llc follows the IR, and has numbers only for what it has seen."""
    pieces: list[str] = []
    position = 0
    for index, place in enumerate(sorted(ordered, key=lambda definition: definition.start)):
        pieces += [ir_text[position : place.start], ordered[index].text]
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
        if each.signature.is_kernel and not variables.isdisjoint(_SYMBOL.findall(each.text)):
            kernel = each.signature.token[1:].strip('"')
            markers.append((f'@"llvm.amdgcn.{kernel}.dynlds"', _EMPTY_LDS))
    return markers


def _with_globals(ir_text: str, additions: list[tuple[str, str]]) -> str:
    defined = {plain_name(token) for token in _GLOBAL.findall(ir_text)}
    lines = [f"{token} = {value}" for token, value in additions if plain_name(token) not in defined]
    return "\n".join([ir_text, *lines])
