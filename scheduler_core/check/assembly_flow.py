"""One function of llc's assembly as blocks of statements, inline assembly included."""

import re
from typing import Final, final

INLINE_START: Final = ";;#ASMSTART"
_INLINE_END: Final = ";;#ASMEND"
_COMMENT: Final = re.compile(r"/\*.*?\*/|;.*|//.*")
_LABEL: Final = re.compile(r"([\w.$]+):(?!:)\s*")
_FAR_TARGET: Final = re.compile(r"\.lbb\d+_\d+")
_NUMBERED_TARGET: Final = re.compile(r"(\d+)[bf]")
_STOPS: Final = ("s_branch", "s_endpgm", "s_setpc", "s_set_pc", "s_add_pc")


@final
class Statement:
    """One line of assembly, in lower case, as the assembler takes either."""

    def __init__(self, text: str, is_inline: bool) -> None:
        self.text = text
        self.mnemonic, _, self.operands = text.partition(" ")
        self.is_inline = is_inline


@final
class FlowBlock:
    def __init__(self, label: str) -> None:
        self.label = label
        self.statements: list[Statement] = []
        self.target = ""  # of its branch
        self.falls_through = True
        self.successors: list[int] = []


def read_blocks(assembly: str) -> list[FlowBlock]:
    """The entry comes first."""
    blocks = [FlowBlock("")]
    is_inline = False
    for line in assembly.partition("\n.Lfunc_end")[0].split("\n"):
        if ";;#" in line:
            is_inline = INLINE_START in line or (is_inline and _INLINE_END not in line)
        code = " ".join(_COMMENT.sub("", line).lower().split())
        while (label := _LABEL.match(code)) is not None:
            blocks.append(FlowBlock(label[1]))
            code = code[label.end() :]
        if code and not code.startswith("."):
            _add(Statement(code, is_inline), blocks)
    _link(blocks)
    return blocks


def _add(statement: Statement, blocks: list[FlowBlock]) -> None:
    block = blocks[-1]
    block.statements.append(statement)
    if statement.mnemonic.startswith(("s_cbranch", "s_branch")):
        numbered = _NUMBERED_TARGET.fullmatch(statement.operands)
        block.target = numbered[1] if numbered else statement.operands
    elif ".lbb" in statement.operands:  # a long jump computes its target just before it
        block.target = _FAR_TARGET.findall(statement.operands)[0]
    if statement.mnemonic.startswith(("s_cbranch", *_STOPS)):
        block.falls_through = not statement.mnemonic.startswith(_STOPS)
        blocks.append(FlowBlock(""))


def _link(blocks: list[FlowBlock]) -> None:
    """Fills in each block's successors.

    A numbered label may stand many times, and a branch to it is taken to reach each.
    """
    labelled: dict[str, list[int]] = {}
    for number, block in enumerate(blocks):
        if block.label:
            labelled.setdefault(block.label, []).append(number)
    for number, block in enumerate(blocks):
        block.successors = labelled.get(block.target, []).copy()
        if block.falls_through and number + 1 < len(blocks):
            block.successors.append(number + 1)
