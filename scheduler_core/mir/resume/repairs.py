"""Edits that make llc compile its own MIR correctly when it resumes at the scheduler.

Each undoes one thing that LLVM's printer loses or its parser refuses. They touch nothing else,
so unknown keys stay as they are, and repairing twice is the same as repairing once.
"""

import re
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.resume.alias_tags import needs_alias_tags, with_alias_tags
from scheduler_core.mir.resume.fences import FenceScopes
from scheduler_core.mir.resume.ir_repairs import repair_ir
from scheduler_core.mir.resume.user_sgprs import with_padding_declared, without_callee_user_sgprs
from scheduler_core.mir.tokens import SPACE, is_lower, name_end

_VCC_LO: Final = "$vcc_lo"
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
        self._misnumbered = {each.name for each in module.documents if needs_alias_tags(each)}

    def of(self, version: MirModule) -> MirModule:
        documents = [self._repaired(document) for document in version.documents]
        return self._scopes.renumbered(MirModule(self._header, documents))

    def _repaired(self, document: Document) -> Document:
        if document.name in self._misnumbered:
            document = with_alias_tags(document, self._module.ir())
        text = document.text
        for edit in self._edits[document.name]:
            text = edit(text)
        text = without_callee_user_sgprs(text) if self._for_pal else text
        return Document(document.name, text, document.first_line)


def _edits_for(document: Document) -> list[Callable[[str], str]]:
    edits: list[Callable[[str], str]] = []
    if document.body_has(_VCC_LO):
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
    at = text.find(_VCC_LO)
    while at >= 0:
        end = at + len(_VCC_LO)
        if name_end(text, end, len(text)) == end and _is_implicit_outside_assembly(text, at):
            parts.append(text[done : end - len("_lo")])
            done = end
        at = text.find(_VCC_LO, end)
    parts.append(text[done:])
    return "".join(parts)


def _is_implicit_outside_assembly(text: str, at: i64) -> bool:
    """Whether the register at `at` is an implicit operand of anything but inline assembly."""
    flags = at
    while flags > 0 and (
        is_lower(ord(text[flags - 1])) or ord(text[flags - 1]) in (SPACE, ord("-"))
    ):
        flags -= 1
    if text.find("implicit", flags, at) < 0:
        return False
    return text.find("INLINEASM", text.rfind("\n", 0, flags) + 1, flags) < 0


def _drop_memory_tags(text: str) -> str:
    """Removes the `mmra` tags.

    Up to LLVM 22, `mmra` is printed but not parsed. It only ever relaxes an order, as in a fence
    for LDS alone, so the code stays right without it.
    """
    return _MEMORY_TAG.sub("", text)
