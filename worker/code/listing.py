"""Each kernel's code from a file of assembly, in the form in which llc prints it."""

import re
from collections.abc import Collection, Iterator
from typing import Final

from scheduler_core.errors import InputError

_LONGEST_LINE: Final = 4096
_LABEL: Final = re.compile(r'\s*("[^"]*"|[\w.$@]+):')
_COMMENT: Final = re.compile(r";|//|^\s*#")
_COMMA: Final = re.compile(r"\s*,\s*(?![^\[(]*[\])])")
_FILE: Final = re.compile(r'^[ \t]*\.file[ \t]+(\d+)(?:[ \t]+"[^"\n]*")?[ \t]+"([^"\n]*)"', re.M)
_LOCATION: Final = re.compile(r"\.loc\s+(\d+)\s+(\d+)")
# A branch names its target. One beyond its reach subtracts from it.
_TARGET: Final = re.compile(r"(s_c?branch\w* |s_add\w* .*\()([A-Za-z_.$][\w.$@]*|\d+[fb]$)")
_ENDS: Final = (".Lfunc_end", ".section", ".size", ".rodata", ".amdhsa_kernel", ".amdgpu_metadata")
_FOR_ASSEMBLER: Final = re.compile(
    r"^[ \t]*(?:\.(?:macro|rept|irpc?|if\w*|include)\b"
    r"|\w+[ \t][^;/\n]*\b[vsa]\[[^\]\n]{0,99}[A-Za-z])",
    re.MULTILINE,
)


def needs_assembler(text: str) -> bool:
    """Whether it has macros, conditions or registers by name."""
    return _FOR_ASSEMBLER.search(text) is not None


def listings_in(text: str, kernels: Collection[str]) -> dict[str, str]:
    """By kernel. One that the text does not define is left out. Raises InputError."""
    files, bodies = dict(_FILE.findall(text)), dict[str, list[str]]()
    body: list[str] | None = None
    for line in _without_block_comments(text).split("\n"):
        at = 0
        while label := _LABEL.match(line, at):
            name, at = label[1].strip('"'), label.end()
            if name in kernels:
                body = bodies[name] = []
            elif name.startswith(_ENDS[0]):
                body = None
            elif body is not None:
                body.append(f"{name}:")
        statement = line[at:].strip()
        if statement.startswith(_ENDS) and body and any(each[0] == "\t" for each in body):
            body = None
        elif body is not None and (plain := _plain(statement, files)):
            body.append(plain)
    return {name: "".join(_with_block_labels(lines)) for name, lines in bodies.items()}


def _without_block_comments(text: str) -> str:
    if "/*" not in text:
        return text
    return re.sub(r'(;.*|//.*|"[^"\n]*")|/\*(?s:.*?)(?:\*/|\Z)', lambda found: found[1] or "", text)


def _plain(statement: str, files: dict[str, str]) -> str:
    if location := _LOCATION.match(statement):
        # LLVM's comment also has the calls through which the code was inlined.
        place = statement.partition("; ")[2] or f"{files.get(location[1], '?')}:{location[2]}"
        return f"\t.loc ; {place}"
    words = _COMMENT.split(statement, maxsplit=1)[0].split()
    if not words or not words[0][0].isalpha() or "=" in words[:2]:
        return ""
    instruction = " ".join([words[0].lower(), *words[1:]])
    if len(instruction) > _LONGEST_LINE:
        raise InputError(f"an instruction is longer than {_LONGEST_LINE} characters")
    return "\t" + _COMMA.sub(", ", instruction)


def _with_block_labels(lines: list[str]) -> Iterator[str]:
    """Keeps the labels that are jumped to, each with the prefix that LLVM gives to a block's."""
    names = list(_unique_names(lines))
    targets = {name for line, name in zip(lines, names, strict=True) if line[0] == "\t"}
    for line, name in zip(lines, names, strict=True):
        label = name if name.startswith(".LBB") else ".LBB_" + re.sub(r"^\.L|\W", "", name)
        if line[0] != "\t":
            yield f"{label}:\n" if name in targets else ""
        elif name and (found := _TARGET.match(line, 1)):
            yield f"{line[: found.start(2)]}{label}{line[found.end(2) :]}\n"
        else:
            yield f"{line}\n"


def _unique_names(lines: list[str]) -> Iterator[str]:
    """The label that each line defines or jumps to. A numbered one may be defined many times."""
    defined: dict[str, int] = {}
    for line in lines:
        if line[0] != "\t":
            name = line[:-1]
            defined[name] = defined.get(name, 0) + 1
            yield f"{name}_{defined[name]}" if name.isdigit() else name
        elif (found := _TARGET.match(line, 1)) and found[2][0].isdigit():
            number = found[2][:-1]
            yield f"{number}_{defined.get(number, 0) + found[2].endswith('f')}"
        else:
            yield found[2] if found else ""
