"""A function's code as text again, with only what says how it runs.

Result files hold digests of these texts, and `compare` holds them against those of other releases.
So what is printed here for given code must not change.
"""

import re
from typing import Final

from scheduler_core.asm.function import AsmFunction
from scheduler_core.asm.statements import INSTRUCTION, LABEL, LOCATION, Statement

_BLOCK: Final = ".LBB"  # how the label of a block starts in the output of LLVM
_NOT_IN_LABEL: Final = re.compile(r"^\.L|\W")
# Their numbers count through a file. One pattern for all would be much slower.
_NUMBERED: Final = (_BLOCK, ".Lpost_getpc", ".loc\t")


def plain_text(function: AsmFunction) -> str:
    """In the form in which llc prints code, without comments and the labels that nothing names."""
    names, lines = _block_names(function), list[str]()
    for each in function.statements:
        label = each.label
        if each.kind == LOCATION:
            lines.append(f"\t.loc ; {each.text}\n")
        elif each.kind == LABEL and each in names:
            lines.append(f"{names[each]}:\n")
        elif each.kind == INSTRUCTION and label is not None and each.reference:
            named = rf"(?<![\w.$@]){re.escape(each.reference)}(?![\w.$@])"
            lines.append(f"\t{re.sub(named, names[label], each.text, count=1)}\n")
        elif each.kind == INSTRUCTION:
            lines.append(f"\t{each.text}\n")
    return "".join(lines)


def listing_text(function: AsmFunction) -> str:
    """With the compiler's comments on instructions, and the same wherever in a file it stood."""
    lines = [""]
    for each in function.statements:
        if each.kind == INSTRUCTION:
            written = function.as_written(each)
            is_usual = ord(written[0]) == ord("\t") and ord("a") <= ord(written[1]) <= ord("z")
            lines.append(written if is_usual else f"\t{each.text}")
        elif each.kind == LABEL and (each.text.startswith(_BLOCK) or each in function.targets):
            lines.append(f"{each.text}:")
        elif each.kind == LOCATION and function.source.startswith("\t.loc\t", each.start):
            lines.append(function.as_written(each))
    text = "\n".join(lines)
    for start in _NUMBERED:
        text = re.sub(rf"{re.escape(start)}\d+", f"{start}0", text)
    return text


def _block_names(function: AsmFunction) -> dict[Statement, str]:
    """A name of its own for each label that is jumped to, which starts as LLVM's do."""
    names: dict[Statement, str] = {}
    taken: set[str] = set()
    definitions: dict[str, int] = {}  # of each numbered label, so far
    for each in function.statements:
        if each.kind != LABEL:
            continue
        name = each.text
        if name.isdigit():
            definitions[name] = definitions.get(name, 0) + 1
            name = f"{name}_{definitions[name]}"
        if each in function.targets:
            is_usual = name.startswith(_BLOCK) and "\\" not in name
            name = name if is_usual else f"{_BLOCK}_{_NOT_IN_LABEL.sub('', name)}"
            names[each] = f"{name}_{len(names)}" if name in taken else name
            taken.add(names[each])
    return names
