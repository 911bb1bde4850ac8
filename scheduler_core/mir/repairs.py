"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from typing import Final

from scheduler_core.mir.module import Document, MirModule
from scheduler_core.shard.graph import strongly_connected
from scheduler_core.shard.syntax import NAME, Signature, plain_name

_IMPLICIT_VCC_LO: Final = re.compile(r"(\bimplicit(?:-def)? (?:[a-z-]+ )*\$vcc)_lo\b")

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
_ADDRESSES: Final = "@gcnsched.saves.registers"


def repair(module: MirModule) -> MirModule:
    documents = [_repair_document(document) for document in module.documents]
    return _repair_calls(MirModule(module.header, documents))


def _repair_document(document: Document) -> Document:
    text = _restore_user_sgprs(_widen_implicit_vcc(document.text))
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


def _repair_calls(module: MirModule) -> MirModule:
    calls = [_CALLEE.findall(document.text) for document in module.documents]
    if not any(calls):
        return module
    index_of = {document.name: index for index, document in enumerate(module.documents)}
    callees = [
        [index_of[name] for name in map(plain_name, tokens) if name in index_of] for tokens in calls
    ]
    # Within a cycle, the documents' order is that of a direct compile.
    order = [
        module.documents[index].name
        for cycle in strongly_connected(callees, list(range(len(callees))))
        for index in sorted(cycle)
    ]
    called = {module.documents[index].name for indices in callees for index in indices}
    ir_text = module.ir_text()
    if not called or not ir_text:
        return module
    return module.with_ir(_take_addresses(_put_in_order(ir_text, order), called))


def _put_in_order(ir_text: str, order: list[str]) -> str:
    """Callees first. A resumed llc follows the IR, and has numbers only for what it has seen."""
    wanted = set(order)
    gaps: list[str] = []
    definitions: dict[str, str] = {}
    position = 0
    for match in _DEFINITION.finditer(ir_text):
        name = plain_name(Signature(match.group(1)).token)
        if name in wanted:
            gaps.append(ir_text[position : match.start()])
            position = ir_text.find(_DEFINITION_END, match.end()) + len(_DEFINITION_END)
            definitions[name] = ir_text[match.start() : position]
    ordered = [definitions[name] for name in order if name in definitions]
    pieces = [gap + ordered[index] for index, gap in enumerate(gaps)]
    return "".join(pieces) + ir_text[position:]


def _take_addresses(ir_text: str, called: set[str]) -> str:
    """Make local callees save the registers that the calling convention promises.

    A local function whose address is not taken saves none, because LLVM tells its callers what
    it clobbers. That word is lost in MIR, so callers would keep values in clobbered registers.
    The table that takes the addresses is in a section that is never emitted.
    """
    signatures = [Signature(line) for line in _DEFINITION.findall(ir_text)]
    pointers = [
        f"ptr {signature.token}"
        for signature in signatures
        if signature.is_local and plain_name(signature.token) in called
    ]
    if not pointers:
        return ir_text
    lines = [line for line in ir_text.split("\n") if not line.startswith(f"{_ADDRESSES} = ")]
    table = f"[{len(pointers)} x ptr] [{', '.join(pointers)}]"
    lines.append(f'{_ADDRESSES} = private addrspace(4) constant {table}, section "llvm.metadata"')
    return "\n".join(lines)
