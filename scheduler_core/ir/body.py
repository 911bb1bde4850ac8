"""A function's instructions, sorted into kinds in one pass and parsed only when asked for."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.ir.instructions import (
    CALL_OPCODES,
    Instruction,
    parse_constant,
    parse_instruction,
)
from scheduler_core.ir.lexer import char_at, local_names, name_end, skip_spaces, token_end
from scheduler_core.ir.types import TypeTable

OTHER: Final = 0
ACCESS: Final = 1  # load, store, atomicrmw, cmpxchg
GEP: Final = 2
CALL: Final = 3
_TERMINATOR: Final = 4
_UNLISTED: Final = -1

# Every opcode that can stand without a result is here. GPUs have no exceptions to invoke for.
_KINDS: Final = {
    **dict.fromkeys(["br", "ret", "switch", "unreachable", "indirectbr", "callbr"], _TERMINATOR),
    **dict.fromkeys(["load", "store", "atomicrmw", "cmpxchg"], ACCESS),
    **dict.fromkeys(CALL_OPCODES, CALL),
    "getelementptr": GEP,
    "fence": OTHER,
}


@final
class Body:
    """Instructions are numbered from 0. Debug records and labels are not instructions."""

    def __init__(self, lines: list[str], types: TypeTable) -> None:
        self.kinds: list[int] = []
        self.block_ends: list[int] = []  # one past each terminator
        self.labels = [""]  # by block, and one more; an unnamed entry block has none
        self._types = types
        self._lines: list[str] = []
        self._opcode_starts: list[int] = []
        self._numbers: dict[str, int] = {}
        self._constants: dict[str, Instruction | None] = {}
        for line in lines:
            self._add(line, skip_spaces(line, 0))
        self._parsed: list[Instruction | None] = [None] * len(self._lines)

    def instruction(self, number: int) -> Instruction:
        parsed = self._parsed[number]
        if parsed is None:
            text = self._lines[number]
            parsed = parse_instruction(text, self._opcode_starts[number], self._types)
            self._parsed[number] = parsed
        return parsed

    def definition(self, value: str) -> Instruction | None:
        """What computes `value`: an instruction or a constant expression."""
        if value.startswith("%"):
            number = self._numbers.get(value, -1)
            return self.instruction(number) if number >= 0 else None
        if not value.endswith(")"):
            return None
        if value not in self._constants:
            self._constants[value] = parse_constant(value, self._types)
        return self._constants[value]

    def number(self, value: str) -> int:
        """The number of the instruction that computes it; -1 for any other value."""
        return self._numbers.get(value, -1)

    def line(self, number: int) -> str:
        return self._lines[number]

    def opcode(self, number: int) -> str:
        line, start = self._lines[number], self._opcode_starts[number]
        return line[start : token_end(line, start)]

    def result(self, number: int) -> str:
        """The name of an instruction's result; empty if it has none."""
        line = self._lines[number]
        start = skip_spaces(line, 0)
        return line[start : name_end(line, start)] if char_at(line, start) == ord("%") else ""

    def mentioned(self, number: int) -> list[str]:
        """The local names among an instruction's operands, without parsing it."""
        return local_names(self._lines[number], self._opcode_starts[number])

    def callee(self, number: int) -> str:
        """The `@name` of a direct call, without parsing it; empty for any other call."""
        line = self._lines[number]
        start = line.find("@", self._opcode_starts[number])
        if start < 0:
            return ""
        end = name_end(line, start)
        if (
            char_at(line, end) != ord("(")
            or line.find(" asm ", self._opcode_starts[number], start) >= 0
        ):
            return ""
        return line[start:end]

    def _add(self, line: str, start: i64) -> None:
        named = char_at(line, start) == ord("%")
        if named:
            end = name_end(line, start)
            self._numbers[line[start:end]] = len(self._lines)
            start = skip_spaces(line, skip_spaces(line, end) + 1)
        end = token_end(line, start)
        kind = _KINDS.get(line[start:end], _UNLISTED)
        if named or kind != _UNLISTED:  # and not a comment, debug record or case of a switch
            self._lines.append(line)
            self._opcode_starts.append(start)
            self.kinds.append(kind if kind not in (_UNLISTED, _TERMINATOR) else OTHER)
            if kind == _TERMINATOR:
                self.block_ends.append(len(self._lines))
                self.labels.append("")
        elif end > start and char_at(line, end - 1) == ord(":"):
            self.labels[-1] = line[start : end - 1]
            self._add(line, skip_spaces(line, end))
