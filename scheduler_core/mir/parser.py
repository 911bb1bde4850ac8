"""Reads the blocks of a function's body, and hands each instruction to the operand reader."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.errors import MirError
from scheduler_core.mir.function import Block, Function, Source
from scheduler_core.mir.inline_asm import flag_undeclared_effects
from scheduler_core.mir.instruction_reader import InstructionReader
from scheduler_core.mir.module import Document
from scheduler_core.mir.tokens import SPACE, decimal, name_end, skip_spaces
from scheduler_core.mir.variants import choose_variants
from scheduler_core.target.instructions import ENDS_FLOW, InstructionSet

_BODY: Final = re.compile(r"^body: *\|[-+]? *\n", re.MULTILINE)
_LABEL_END: Final = re.compile(r":\s*(;.*)?$")
_BLOCK_REFERENCE: Final = "%bb."


def parse_function(document: Document, instructions: InstructionSet) -> Function:
    return _BodyParser(Function(document, instructions, Source())).parse()


@final
class _BodyParser:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.reader = InstructionReader(function)
        self.listed_successors: dict[int, list[int]] = {}
        self.bundle_start: i64 = -1

    def parse(self) -> Function:
        function = self.function
        text = function.text
        size: i64 = len(text)
        body = _BODY.match(text, function.document.body_offset() + 1)
        if body is None:
            raise self._error(max(size - 1, 0), f"function '{function.name}' has no body")
        start: i64 = body.end()
        while start < size and ord(text[start]) <= SPACE:
            end: i64 = text.find("\n", start)
            if end < 0:
                end = size
            first = skip_spaces(text, start, end)
            if first < end:
                self._read_line(start, first, end)
            start = end + 1
        if self.bundle_start >= 0:
            raise self._error(self.bundle_start, "this bundle has no closing '}'")
        self.reader.finish()
        choose_variants(function)
        self._link_blocks()
        flag_undeclared_effects(function)
        return function

    def _read_line(self, start: i64, first: i64, end: i64) -> None:
        function = self.function
        text = function.text
        initial: i64 = ord(text[first])
        if initial in (ord(";"), ord("#")):
            return
        if initial == ord("b") and text.startswith("bb.", first):
            self._open_block(start, first, end)
        elif not function.blocks:
            raise self._error(start, "expected a block label such as 'bb.0:'")
        elif initial == ord("s") and text.startswith("successors:", first):
            listed = self.listed_successors.setdefault(len(function.blocks) - 1, [])
            comment = text.find(";", first, end)  # it repeats them
            listed.extend(_blocks_named(text, first, comment if comment >= 0 else end))
        elif initial != ord("l") or not text.startswith("liveins:", first):
            self._read_instruction(start, first, end)

    def _open_block(self, start: i64, first: i64, end: i64) -> None:
        text = self.function.text
        digits = first + len("bb.")
        number = decimal(text, digits, name_end(text, digits, end))
        has_colon = ord(text[end - 1]) == ord(":") or _LABEL_END.search(text, first, end)
        if number < 0 or not has_colon or self.bundle_start >= 0:
            raise self._error(start, f"malformed or misplaced block label '{text[first:end]}'")
        self.function.blocks.append(Block(number, self.function.size(), start))

    def _read_instruction(self, start: i64, first: i64, end: i64) -> None:
        function = self.function
        block = function.blocks[-1]
        if ord(function.text[first]) == ord("}"):
            if self.bundle_start < 0:
                raise self._error(start, "'}' closes no bundle")
            self.bundle_start = -1
        elif self.reader.read(start, first, end, self.bundle_start >= 0):
            self.bundle_start = start
        block.end = function.size()
        if block.end > block.first:
            function.source.text_end[block.end - 1] = min(end + 1, len(function.text))

    def _link_blocks(self) -> None:
        blocks = self.function.blocks
        index_of = {block.number: index for index, block in enumerate(blocks)}
        for index, block in enumerate(blocks):
            if index_of[block.number] != index:
                raise self._error(block.offset, f"bb.{block.number} is defined twice")
            listed = self.listed_successors.get(index)
            for number in listed if listed is not None else self._implied_successors(index):
                successor = index_of.get(number)
                if successor is None:
                    raise self._error(block.offset, f"successor bb.{number} is not defined")
                if successor not in block.successors:
                    block.successors.append(successor)
                    blocks[successor].predecessors.append(index)

    def _implied_successors(self, index: int) -> list[int]:
        """The successors of a block without a list: those that it names, and perhaps the next."""
        function, source = self.function, self.function.source
        block = function.blocks[index]
        named: list[int] = []
        for instruction in range(block.first, block.end):
            if function.opcodes[instruction].name != "PHI":
                start, end = source.text_start[instruction], source.text_end[instruction]
                named.extend(_blocks_named(function.text, start, end))
        stops = block.end > block.first and function.flags[block.end - 1] & ENDS_FLOW != 0
        if not stops and index + 1 < len(function.blocks):
            named.append(function.blocks[index + 1].number)
        return named

    def _error(self, offset: i64, cause: str) -> MirError:
        return MirError(self.function.line_number(offset), cause)


def _blocks_named(text: str, at: i64, end: i64) -> list[int]:
    numbers: list[int] = []
    while (found := text.find(_BLOCK_REFERENCE, at, end)) >= 0:
        at = found + len(_BLOCK_REFERENCE)
        if (number := decimal(text, at, name_end(text, at, end))) >= 0:
            numbers.append(number)
    return numbers
