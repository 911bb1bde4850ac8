"""Keeps the scope of each fence when the IR above it is cut or reordered.

`ATOMIC_FENCE` has its scope as a number, which LLVM hands out as it first meets each name. MIR
does not record those numbers, and llc numbers the scopes of the embedded IR anew. So a number is
named by the IR's own fence, in the same block, and is written again for the IR as it ends up.
"""

import re
from typing import Final, final

from scheduler_core.mir.module import Document, MirModule

_OPCODE: Final = "ATOMIC_FENCE"
_FIXED_SCOPES: Final = ["singlethread", ""]  # the second is the whole system
_ORDERINGS: Final = {"acquire": 4, "release": 5, "acq_rel": 6, "seq_cst": 7}
_LABEL: Final = r'([-\w$.]+|"[^"\n]*")'
_MIR_FENCE: Final = re.compile(rf"({_OPCODE} +(\d+) *, *)(\d+)")
_MIR_BLOCK: Final = re.compile(rf"bb\.\d+(?:\.(.+?)(?: \(.*\))?:$| \(%ir-block\.{_LABEL})")
_IR_FENCE: Final = re.compile(rf'\bfence +(?:syncscope\("([^"]*)"\) +)?({"|".join(_ORDERINGS)})')
_IR_BLOCK: Final = re.compile(rf"{_LABEL}:")
_SCOPE_COMMENT_OR_STRING: Final = re.compile(r'syncscope\("([^"\n]*)"\)|;.*|"[^"\n]*"')


@final
class FenceScopes:
    """What each function's scope numbers stand for."""

    def __init__(self, module: MirModule) -> None:
        self.unknown: list[str] = []  # functions whose fences do not match those of their IR
        self.rest_on_numbering = False  # some numbers mean something only in this very file
        self._names: dict[str, dict[int, str]] = {}
        for document in module.documents:
            if not document.body_has(_OPCODE):
                continue
            source = module.ir().function(document.name)
            in_ir = _ir_fences(source.body_text() if source else "")
            names = _match(_mir_fences(document), in_ir)
            if names is None:
                self.rest_on_numbering = True
                self.unknown += [document.name] if in_ir else []
                names = dict(enumerate(_numbering(module.ir_text())))
            self._names[document.name] = names

    def renumbered(self, module: MirModule) -> MirModule:
        """Rewrites the scopes for `module`, which has the same functions and perhaps other IR."""
        if not self._names:
            return module
        numbers = {name: number for number, name in enumerate(_numbering(module.ir_text()))}
        documents = [self._renumbered(document, numbers) for document in module.documents]
        return MirModule(module.header, documents)

    def _renumbered(self, document: Document, numbers: dict[str, int]) -> Document:
        names = self._names.get(document.name)
        if names is None:
            return document
        new = {str(old): str(numbers[name]) for old, name in names.items() if name in numbers}
        if all(old == number for old, number in new.items()):
            return document
        text = _MIR_FENCE.sub(lambda fence: fence[1] + new.get(fence[3], fence[3]), document.text)
        return Document(document.name, text, document.first_line)


def _lines_with(word: str, text: str, start: int = 0) -> list[tuple[int, str]]:
    """Where each starts, and its text. They are few, so the others are never cut apart."""
    lines: list[tuple[int, str]] = []
    while (at := text.find(word, start)) >= 0:
        first, start = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
        lines.append((first, text[first:start].strip()))
    return lines


def _numbering(ir_text: str) -> list[str]:
    """The scopes in the order in which LLVM's parser meets them."""
    lines = [line for _, line in _lines_with("syncscope", ir_text)]
    met = [name for line in lines for name in _SCOPE_COMMENT_OR_STRING.findall(line) if name]
    return list(dict.fromkeys(_FIXED_SCOPES + met))


def _ir_fences(body: str) -> list[tuple[str, int, str]]:
    """The block, ordering and scope of each. The first block has the empty name."""
    fences: list[tuple[str, int, str]] = []
    block = ""
    begun = False
    last = body.rfind("fence")
    for line in body[: body.find("\n", last) + 1 or len(body)].split("\n") if last >= 0 else []:
        code = line.strip()
        if not code or code.startswith(";"):
            continue
        if begun and ":" in code and (label := _IR_BLOCK.match(code)):
            block = label.group(1).strip('"')
        begun = True
        if "fence" in code and (fence := _IR_FENCE.search(code.partition(";")[0])):
            fences.append((block, _ORDERINGS[fence.group(2)], fence.group(1) or ""))
    return fences


def _mir_fences(document: Document) -> list[tuple[str, int, int]]:
    """A block that names none of the IR was split off the one before it."""
    fences: list[tuple[str, int, int]] = []
    labels: list[str] = []
    text, body = document.text, document.body_offset()
    lines = _lines_with(_OPCODE, text, body)
    starts = _lines_with(" bb.", text[: lines[-1][0]], body) if lines else []
    for _, code in sorted(lines + starts):
        if label := _MIR_BLOCK.match(code):
            labels.append((label.group(1) or label.group(2)).strip('"'))
        elif fence := _MIR_FENCE.search(code.partition(";")[0]):
            block = labels[-1] if labels and labels[-1] != labels[0] else ""
            fences.append((block, int(fence.group(2)), int(fence.group(3))))
    return fences


def _match(
    in_mir: list[tuple[str, int, int]], in_ir: list[tuple[str, int, str]]
) -> dict[int, str] | None:
    """The name of each number; None if the two do not tell.

    A block's own fences come first in it. Any after them are from blocks that LLVM merged in.
    """
    waiting: dict[str, list[tuple[int, str]]] = {}
    for block, ordering, name in in_ir:
        waiting.setdefault(block, []).append((ordering, name))
    names = dict(enumerate(_FIXED_SCOPES))
    for block, ordering, number in in_mir:
        if waiting.get(block):
            expected, name = waiting[block].pop(0)
            if ordering != expected or names.setdefault(number, name) != name:
                return None
    if len(set(names.values())) < len(names):
        return None
    # What is left over can still be told apart, if only one scope has fences of those orderings.
    for number in {number for _, _, number in in_mir if number not in names}:
        orderings = {ordering for _, ordering, other in in_mir if other == number}
        fitting = [
            name
            for name in {name for _, _, name in in_ir}.difference(names.values())
            if orderings <= {ordering for _, ordering, other in in_ir if other == name}
        ]
        if len(fitting) != 1:
            return None
        names[number] = fitting[0]
    return names
