"""Mends the stack frame of allocated MIR, which llc prints in a form that it cannot read."""

import re
from typing import Final

from scheduler_core.mir.module import Document

_SCAVENGE_SLOT: Final = re.compile(r"^(  scavengeFI: +'%stack\.)(\d+)", re.MULTILINE)
_STACK: Final = re.compile(r"^stack:.*\n(?: .*\n)*", re.MULTILINE)
_ID: Final = re.compile(r"^  - \{ id: (\d+)", re.MULTILINE)


def with_scavenge_slot_renumbered(document: Document) -> Document:
    """The printer names that slot by its id, and the parser takes the number for its position.

    The two differ once a stack object has died, as those of most spills do.
    """
    text = document.text
    slot, stack = _SCAVENGE_SLOT.search(text), _STACK.search(text)
    ids: list[str] = _ID.findall(stack.group()) if stack else []
    if slot is None or slot.group(2) not in ids:
        return document
    mended = f"{text[: slot.end(1)]}{ids.index(slot.group(2))}{text[slot.end() :]}"
    return Document(document.name, mended, document.first_line)
