"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from typing import Final

from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.resume.alias_tags import needs_alias_tags, with_alias_tags
from scheduler_core.mir.resume.fences import FenceScopes
from scheduler_core.mir.resume.ir_repairs import repair_ir
from scheduler_core.mir.resume.user_sgprs import with_padding_declared, without_callee_user_sgprs

_IMPLICIT_VCC_LO: Final = re.compile(r"\bimplicit(?:-def)? (?:[a-z-]+ )*\$vcc_lo\b")
_MEMORY_TAG: Final = re.compile(r", mmra ![0-9]+| mmra ![0-9]+,?")
_KEY_AFTER_LLVM_22: Final = "\n  framePointerPolicy:"

_PAL: Final = re.compile(r'target triple = "[^"]*amdpal')


def repair(module: MirModule) -> MirModule:
    for_pal = "amdpal" in module.header and _PAL.search(module.header) is not None
    documents = [_repair_document(document, for_pal) for document in module.documents]
    if any(needs_alias_tags(document) for document in documents):
        ir = IrModule(module.ir_text())
        documents = [with_alias_tags(document, ir) for document in documents]
    return FenceScopes(module).renumbered(repair_ir(MirModule(module.header, documents)))


def _repair_document(document: Document, for_pal: bool) -> Document:
    text = with_padding_declared(_drop_memory_tags(_widen_implicit_vcc(document.text)))
    text = without_callee_user_sgprs(text) if for_pal else text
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
