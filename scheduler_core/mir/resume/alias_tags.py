"""Restores the alias metadata of memory operands, in MIR whose numbers cannot be trusted.

An older llc prints each function as soon as it has selected it, and the IR last of all. Passes that
run on other functions in between add and remove metadata, so a number in the MIR may name another
node in the IR. That makes accesses which overlap seem independent, to us and to llc.

So each tag is taken from the IR's accesses through the operand's pointer, or else dropped.
"""

import re
from typing import Final, final

from scheduler_core.ir.body import ACCESS, CALL
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.module import IrModule
from scheduler_core.ir.types import POINTER
from scheduler_core.mir.memory import MemoryOperand
from scheduler_core.mir.module import Document
from scheduler_core.mir.producer import may_misnumber_metadata
from scheduler_core.mir.tokens import split_commas

_TAG: Final = re.compile(r", (!tbaa|!alias\.scope|!noalias|!range) (![0-9]+|<0x[0-9a-f]+>)")


def needs_alias_tags(document: Document) -> bool:
    return may_misnumber_metadata(document) and _TAG.search(document.text) is not None


def with_alias_tags(document: Document, module: IrModule) -> Document:
    """Every line keeps its place."""
    if not needs_alias_tags(document):
        return document
    function = module.function(document.name)
    pointers = _tags_by_pointer(function) if function is not None else {}
    lines = [_retagged(line, pointers) for line in document.text.split("\n")]
    return Document(document.name, "\n".join(lines), document.first_line)


@final
class _PointerTags:
    """The tags that all accesses through one pointer share, and the bytes that they all cover."""

    def __init__(self, tags: dict[str, str], size: int) -> None:
        self.tags = tags
        self.size = size

    def narrow(self, tags: dict[str, str], size: int) -> None:
        self.tags = {kind: node for kind, node in self.tags.items() if tags.get(kind) == node}
        self.size = min(self.size, size)


def _tags_by_pointer(function: IrFunction) -> dict[str, _PointerTags]:
    body = function.body()
    pointers: dict[str, _PointerTags] = {}
    for number, kind in enumerate(body.kinds):
        if kind not in (ACCESS, CALL):
            continue
        instruction = body.instruction(number)
        operands = instruction.operands
        if not instruction.opcode:
            return {}  # we cannot read it, and it may go through any pointer
        if instruction.opcode == "store":
            size, operands = operands[0].type.size, operands[1:]
        else:
            size = instruction.type.size if instruction.opcode == "load" else 0
        tags: dict[str, str] = dict(_TAG.findall(body.line(number)))
        for operand in operands:
            if operand.type.kind == POINTER:
                pointers.setdefault(operand.value, _PointerTags(tags, size)).narrow(tags, size)
    return pointers


def _retagged(line: str, pointers: dict[str, _PointerTags]) -> str:
    code, separator, memory = line.partition(" :: ")
    if "!" not in memory:
        return line
    operands = [_retagged_operand(text, pointers) for text in split_commas(memory)]
    return code + separator + ", ".join(operands)


def _retagged_operand(text: str, pointers: dict[str, _PointerTags]) -> str:
    operand = MemoryOperand(text[1:-1])
    known = pointers.get(operand.reference.replace("%ir.", "%", 1))
    tags: dict[str, str] = {}
    # Where LLVM has merged accesses, the first one's tags do not hold for the rest.
    if known is not None and operand.size > 0 and 0 <= operand.offset <= known.size - operand.size:
        tags = known.tags
    return _TAG.sub(lambda tag: f", {tag[1]} {tags[tag[1]]}" if tag[1] in tags else "", text)
