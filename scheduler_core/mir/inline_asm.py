"""What an `INLINEASM` does, by its text and by its flags: a number up to LLVM 22, then words."""

import re
from typing import Final

from scheduler_core.mir.function import DEF, Function
from scheduler_core.target.instructions import (
    BOUNDARY,
    CONVERGENT,
    INLINE_ASM,
    LOAD,
    SIDE_EFFECTS,
    STORE,
    WAVE_MODE,
)

_EXTRA_INFO: Final = re.compile(r'INLINEASM\w* +&(?:"[^"]*"|[^,]*), *(?:(\d+)|([a-z][a-z ]*))')
_TEXT: Final = re.compile(r'INLINEASM\w* +&("[^"]*"|[^,]*)')
_ESCAPE: Final = re.compile(r"\\[0-9A-Fa-f]{2}")
_ACCESS: Final = re.compile(
    r"(?<![a-z_])(?:global_|t?buffer_|flat_|scratch_|image_|ds_|s_(?:load|buffer|scratch|atomic|mem))"
)
_SETS_MODE: Final = re.compile("s_(?:setreg|round_mode|denorm_mode|set_gpr_idx|setvskip)")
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
    """The effects of the inline assembly whose opcode starts at `at`; -1 if it states none."""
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


def flag_undeclared_effects(function: Function) -> None:
    """Makes boundaries of the statements whose effects on others no operand shows.

    One that sets the mode changes all arithmetic after it. And if inline assembly leaves a load
    unfinished, nothing ties its readers to the wait that the author has put before them.
    """
    if function.count(INLINE_ASM) == 0:
        return
    texts = [assembly_text(function, each) for each in range(function.size())]
    leaves_load = any(_leaves_load(function, at, text) for at, text in enumerate(texts) if text)
    for each, text in enumerate(texts):
        if _SETS_MODE.search(text):
            function.flags[each] |= BOUNDARY | WAVE_MODE
        elif leaves_load and is_wait(function, each):
            function.flags[each] |= BOUNDARY


def is_wait(function: Function, instruction: int) -> bool:
    """Whether it is a wait that the author has written, as a builtin or in inline assembly."""
    name = function.opcodes[instruction].name
    return name.startswith("S_WAIT") or "s_wait" in assembly_text(function, instruction)


def assembly_text(function: Function, instruction: int) -> str:
    """In lower case. It is empty for any other instruction."""
    is_assembly = function.flags[instruction] & INLINE_ASM
    found = _TEXT.search(function.line(instruction)) if is_assembly else None
    return _ESCAPE.sub(" ", found[1]).lower() if found else ""


def _leaves_load(function: Function, instruction: int, text: str) -> bool:
    writes = any(function.role[operand] & DEF for operand in function.operands(instruction))
    return writes and _ACCESS.search(text, max(text.rfind("s_wait"), 0)) is not None
