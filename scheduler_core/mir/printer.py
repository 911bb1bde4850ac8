"""Prints a version of a function in a new order. All other text stays as it was parsed."""

import re
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import DEF, EARLY_CLOBBER, KILLED, UNDEF, Block, Function
from scheduler_core.mir.tokens import skip_spaces
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId, OperandId

_BARRIER: Final = "SCHED_BARRIER 0"
_LONGEST_NOP: Final = 8  # wait states
_DECLARED_ID: Final = re.compile(r"\{ *id: *(\d+), *class:")
_DEBUG_LINE: Final = re.compile(r"^ +DBG_.*", re.MULTILINE)
_REGISTER: Final = re.compile(r"%([\w-]+)(?:\.\w+)?(?::\w+)?")
_DEBUG_NUMBER: Final = re.compile(r",? debug-instr-number \d+")


def print_function(function: Function, reordering: Reordering) -> str:
    return _Printer(function, reordering).text()


@final
class _Printer:
    def __init__(self, function: Function, reordering: Reordering) -> None:
        self._function = function
        self._given = function.given()
        self._reordering = reordering
        self._parts: list[str] = []
        self._done: i64 = 0  # the end of the last parsed instruction whose place is filled
        self._names = register_names(function)
        self._is_kept = filled(self._given.size(), 0)  # by id
        for origin in function.origins:
            if origin >= 0:
                self._is_kept[origin] = 1

    def text(self) -> str:
        function, given = self._function, self._given
        for index, block in enumerate(function.blocks):
            if function is not given or self._reordering.reorders(block):
                self._print_block(block, given.blocks[index])
        self._parts.append(function.text[self._done :])
        text = "".join(self._parts)
        return text if function is given or "DBG_" not in text else self._without_dead_values(text)

    def _print_block(self, block: Block, parsed: Block) -> None:
        """Prints a block's instructions in their new order.

        Labels, comments and the debug values of dropped instructions keep their places.
        """
        text, source = self._function.text, self._function.source
        for step in range(max(block.end - block.first, parsed.end - parsed.first)):
            place = parsed.first + step
            if place < parsed.end:
                if self._done < source.text_start[place]:
                    self._parts.append(text[self._done : source.text_start[place]])
                self._done = source.text_end[place]
                if not self._is_kept[place]:
                    line_end = text.find("\n", source.text_start[place])
                    self._parts.append(text[line_end + 1 : self._done])
            if block.first + step < block.end:
                self._print_instruction(self._reordering.order[block.first + step])

    def _print_instruction(self, instruction: InstructionId) -> None:
        function, given, parts = self._function, self._given, self._parts
        text, number = function.text, function.id_of(instruction)
        done = function.source.text_start[number]
        pins, gaps = self._reordering.pins, self._reordering.gaps
        if (pins and instruction in pins) or (gaps and instruction in gaps):
            indent = text[done : skip_spaces(text, done, len(text))]
            parts += [f"{indent}{line}\n" for line in _gap(gaps.get(instruction, 0))]
        first = function.first_operand[instruction]
        shift = given.first_operand[number] - first
        for operand in range(first, function.first_operand[instruction + 1]):
            done = self._print_operand(operand, operand + shift, done)
        end = function.source.text_end[number]
        if function.origins[instruction] < 0:  # debug information stays with the original
            parts.append(_DEBUG_NUMBER.sub("", text[done:end].partition("\n")[0]) + "\n")
        else:
            parts.append(text[done:end] if ord(text[end - 1]) == 10 else text[done:end] + "\n")

    def _print_operand(self, operand: OperandId, parsed: OperandId, done: i64) -> i64:
        """Prints up to the operand's last change, if it has one, and returns how far that is.

        `killed` is optional and may be stale after a move, so it goes.
        """
        function, given = self._function, self._given
        role = given.role[parsed]
        was_flipped = (function.role[operand] ^ role) & UNDEF != 0
        flips = was_flipped != (self._reordering.undef_flips[operand] != 0)
        if role & KILLED or flips:
            done = self._print_flag(role, flips, done, function.source.operand_at[parsed])
        if function.register[operand] != given.register[parsed]:
            done = self._print_name(operand, done, function.source.operand_at[parsed])
        return done

    def _print_flag(self, role: i64, flips: bool, done: i64, at: i64) -> i64:
        text = self._function.text
        if role & KILLED or (flips and role & UNDEF):
            word = "killed " if role & KILLED else "undef "
            at = text.rfind(word, done, at)
            self._parts.append(text[done:at])
            return at + len(word)
        if role & EARLY_CLOBBER and (flag := text.rfind("early-clobber ", done, at)) >= 0:
            at = flag
        self._parts.append(text[done:at] + "undef ")
        return at

    def _print_name(self, operand: OperandId, done: i64, at: i64) -> i64:
        """Prints an operand's register.

        A new register is declared nowhere else, so its def names its class.
        """
        function = self._function
        register, written = function.register[operand], _REGISTER.match(function.text, at)
        assert written is not None
        rest = function.text[written.end(1) : written.end()]
        if function.role[operand] & DEF and ":" not in rest:
            rest += f":{function.register_classes[register].name}"
        self._parts.append(f"{function.text[done:at]}%{self._names[register]}{rest}")
        return written.end()

    def _without_dead_values(self, text: str) -> str:
        """A variable whose register has lost its def is optimised out."""
        had, has = _defined(self._given), _defined(self._function)
        gone = {self._names[each] for each in range(len(had)) if had[each] and not has[each]}

        def operand(found: re.Match[str]) -> str:
            return "$noreg" if found.group(1) in gone else found.group()

        return _DEBUG_LINE.sub(lambda line: _REGISTER.sub(operand, line.group()), text)


def _gap(wait_states: int) -> list[str]:
    """A scheduling barrier and, if there are wait states, those and another barrier."""
    counts = [min(left, _LONGEST_NOP) for left in range(wait_states, 0, -_LONGEST_NOP)]
    nops = [f"S_NOP {count - 1}" for count in counts]
    return [_BARRIER, *nops, _BARRIER] if nops else [_BARRIER]


def register_names(function: Function) -> list[str]:
    """The name of each register. Those that edits have added get the next free numbers."""
    names = function.source.register_names
    added = len(function.register_file) - len(names)
    if added == 0:
        return names
    declared = _DECLARED_ID.findall(function.text, 0, function.document.body_offset())
    first = 1 + max([int(name) for name in declared + names if name.isdecimal()], default=-1)
    return names + [str(first + number) for number in range(added)]


def _defined(function: Function) -> vec[i64]:
    defined = filled(len(function.register_file), 0)
    for operand in range(len(function.register)):
        if function.register[operand] >= 0 and function.role[operand] & DEF:
            defined[function.register[operand]] = 1
    return defined
