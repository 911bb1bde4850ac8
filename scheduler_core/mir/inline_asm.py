"""What the second operand of an `INLINEASM` says: a number up to LLVM 22, and words after it."""

import re
from typing import Final

from scheduler_core.target.instructions import CONVERGENT, LOAD, SIDE_EFFECTS, STORE

_EXTRA_INFO: Final = re.compile(r'INLINEASM\w* +&(?:"[^"]*"|[^,]*), *(?:(\d+)|([a-z][a-z ]*))')
# The word for each bit, from the lowest, and what it means to us.
_EFFECTS: Final = {
    "sideeffect": SIDE_EFFECTS,
    "alignstack": 0,
    "inteldialect": 0,
    "mayload": LOAD,
    "maystore": STORE,
    "isconvergent": CONVERGENT,
}


def asm_flags(text: str, at: int, end: int) -> int:
    """For the instruction whose opcode starts at `at`; -1 if it has no such operand."""
    found = _EXTRA_INFO.match(text, at, end)
    if found is None:
        return -1
    if found.group(1):
        words = [word for bit, word in enumerate(_EFFECTS) if int(found.group(1)) >> bit & 1]
    else:
        words = [word for word in found.group(2).split() if word != "attdialect"]
    flags = 0
    for word in words:
        flags |= _EFFECTS.get(word, SIDE_EFFECTS | CONVERGENT)  # a newer word may mean anything
    return flags
