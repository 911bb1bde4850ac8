"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from typing import Final

from scheduler_core.mir.ir_repairs import repair_ir
from scheduler_core.mir.module import Document, MirModule

_IMPLICIT_VCC_LO: Final = re.compile(r"\bimplicit(?:-def)? (?:[a-z-]+ )*\$vcc_lo\b")
_MEMORY_TAG: Final = re.compile(r", mmra ![0-9]+| mmra ![0-9]+,?")
_KEY_AFTER_LLVM_22: Final = "\n  framePointerPolicy:"

_NO_PRELOAD: Final = re.compile(r"^(  numKernargPreloadSGPRs: +)0$", re.MULTILINE)
_FIRST_SYSTEM_SGPR: Final = re.compile(r"^    workGroupIDX: +\{ reg: '\$sgpr(\d+)' \}", re.M)
_USER_SGPR: Final = re.compile(
    r"^    (?:privateSegmentBuffer|dispatchPtr|queuePtr|kernargSegmentPtr|dispatchID"
    r"|flatScratchInit|implicitBufferPtr): +\{ reg: '([^']*)' \}",
    re.MULTILINE,
)


def repair(module: MirModule) -> MirModule:
    documents = [_repair_document(document) for document in module.documents]
    return repair_ir(MirModule(module.header, documents))


def _repair_document(document: Document) -> Document:
    text = _restore_user_sgprs(_drop_memory_tags(_widen_implicit_vcc(document.text)))
    return Document(document.name, text, document.first_line)


def _widen_implicit_vcc(text: str) -> str:
    """In wave32 the printer writes `$vcc_lo` where the parser demands, then narrows, `$vcc`.

    It does not narrow the clobbers of inline assembly, so those stay as they are.
    """
    parts: list[str] = []
    done = 0
    while (at := text.find("$vcc_lo", done)) >= 0:
        start = text.rfind("\n", 0, at) + 1
        end = text.find("\n", at) + 1 or len(text)
        line = text[start:end]
        parts.append(text[done:start])
        parts.append(line if "INLINEASM" in line else _IMPLICIT_VCC_LO.sub(_without_half, line))
        done = end
    parts.append(text[done:])
    return "".join(parts)


def _without_half(operand: re.Match[str]) -> str:
    return operand.group().removesuffix("_lo")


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
