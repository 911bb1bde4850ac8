"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from collections.abc import Callable
from typing import Final, final

from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.resume.alias_tags import needs_alias_tags, with_alias_tags
from scheduler_core.mir.resume.fences import FenceScopes
from scheduler_core.mir.resume.ir_repairs import repair_ir
from scheduler_core.mir.resume.user_sgprs import with_padding_declared, without_callee_user_sgprs

_IMPLICIT_VCC_LO: Final = re.compile(r"\bimplicit(?:-def)? (?:[a-z-]+ )*\$vcc_lo\b")
_MEMORY_TAG: Final = re.compile(r", mmra ![0-9]+| mmra ![0-9]+,?")
_KEY_AFTER_LLVM_22: Final = "\n  framePointerPolicy:"

_TRIPLE: Final = re.compile(r'target triple = "[^"]*')


def repair(module: MirModule) -> MirModule:
    return Repairs(module).of(module)


@final
class Repairs:
    """Looks once for what a module needs, and repairs it in any order of its instructions."""

    def __init__(self, module: MirModule) -> None:
        self._module = module
        triple = _TRIPLE.search(module.header)
        self._for_pal = triple is not None and "amdpal" in triple.group()
        self._scopes = FenceScopes(module)
        self._header = repair_ir(module).header
        self._edits = {each.name: _edits_for(each) for each in module.documents}

    def of(self, version: MirModule) -> MirModule:
        documents = [self._repaired(document) for document in version.documents]
        return self._scopes.renumbered(MirModule(self._header, documents))

    def _repaired(self, document: Document) -> Document:
        if needs_alias_tags(document):
            document = with_alias_tags(document, self._module.ir())
        text = document.text
        for edit in self._edits[document.name]:
            text = edit(text)
        text = without_callee_user_sgprs(text) if self._for_pal else text
        return Document(document.name, text, document.first_line)


def _edits_for(document: Document) -> list[Callable[[str], str]]:
    edits: list[Callable[[str], str]] = []
    if document.body_has("$vcc_lo"):
        edits.append(_widen_implicit_vcc)
    if document.body_has(" mmra !") and _KEY_AFTER_LLVM_22 not in document.key_text():
        edits.append(_drop_memory_tags)
    if with_padding_declared(document.key_text()) != document.key_text():
        edits.append(with_padding_declared)
    return edits


def _widen_implicit_vcc(text: str) -> str:
    """Turns an implicit `$vcc_lo` into `$vcc`.

    In wave32 the printer writes `$vcc_lo` where the parser demands, then narrows, `$vcc`. It does
    not narrow the clobbers of inline assembly, so those stay as they are.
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
    """Removes the `mmra` tags.

    Up to LLVM 22, `mmra` is printed but not parsed. It only ever relaxes an order, as in a fence
    for LDS alone, so the code stays right without it.
    """
    return _MEMORY_TAG.sub("", text)
