"""Writes a function again with copies of chosen defs ahead of their uses."""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.mir.function import DEF, Function
from scheduler_core.sched.remat.analysis import RematAnalysis
from scheduler_core.sched.remat.selection import RematSelection, copy_sites
from scheduler_core.support.kinds import InstructionId

_DECLARED_ID: Final = re.compile(r"\{ *id: *(\d+), *class:")
_DEBUG_LINE: Final = re.compile(r"^ +DBG_.*", re.MULTILINE)
_REGISTER: Final = re.compile(r"%([\w-]+)(?:\.\w+)?(?::\w+)?")
_DEBUG_NUMBER: Final = re.compile(r",? debug-instr-number \d+")


@final
class Rewrite:
    def __init__(self, remat: RematAnalysis, selection: RematSelection) -> None:
        self.origins: list[int] = []  # by new instruction: the old one, or ~old for a copy
        self._remat = remat
        self._function = function = remat.function
        self._kept = selection.kept
        declared = _DECLARED_ID.findall(function.text, 0, function.body_offset)
        numbers = [int(name) for name in declared + function.register_names if name.isdecimal()]
        self._next_number = max(numbers, default=-1) + 1
        self._copies: dict[int, list[tuple[int, str]]] = {}  # by the use that they go before
        self._renamed: dict[int, dict[int, str]] = {}  # by use
        self._readers: dict[int, int] = {}  # by register: how its count of reads changes
        self._removed: set[int] = set()
        self._keeps_names = selection.moves_only
        # Latest first, so that no copy is made for a use that is itself removed.
        for register in sorted(selection.dropped, key=remat.first_def, reverse=True):
            for site in copy_sites(remat, register, selection.hot):
                uses = [use for use in site if use not in self._removed]
                if uses:
                    self._serve(register, uses)
            self._remove_if_unread(register)
        self.text = self._print()

    def _serve(self, register: int, uses: list[int]) -> None:
        names: dict[int, str] = {}
        self._copy(register, names, self._copies.setdefault(uses[0], []))
        for use in uses:
            self._renamed.setdefault(use, {})[register] = names[register]
        self._readers[register] = self._readers.get(register, 0) - len(uses)

    def _copy(self, register: int, names: dict[int, str], copies: list[tuple[int, str]]) -> None:
        for needed in self._remat.inputs(register) or []:
            if needed not in self._kept and needed not in names:
                self._copy(needed, names, copies)
        for instruction in self._remat.defs.of(register):
            for defined in self._registers(instruction, DEF):
                if defined != register or defined not in names:
                    names[defined] = self._new_name(defined)
            for read in self._registers(instruction, 0):
                if read not in names:
                    self._readers[read] = self._readers.get(read, 0) + 1
            line = _with_names(self._function, instruction, names).partition("\n")[0]
            copies.append((instruction, _DEBUG_NUMBER.sub("", line) + "\n"))

    def _new_name(self, register: int) -> str:
        if self._keeps_names:
            return self._function.register_names[register]
        self._next_number += 1
        return str(self._next_number - 1)

    def _remove_if_unread(self, register: int) -> None:
        remat = self._remat
        defs = [int(instruction) for instruction in remat.defs.of(register)]
        if register in self._kept or remat.inputs(register) is None or defs[0] in self._removed:
            return
        reads = [read for each in defs for read in self._registers(each, 0, renamed=True)]
        for defined in {other for each in defs for other in self._registers(each, DEF)}:
            if remat.uses.count(defined) + self._readers.get(defined, 0) > reads.count(defined):
                return
        self._removed.update(defs)
        for read in reads:
            self._readers[read] = self._readers.get(read, 0) - 1
        for read in reads:
            self._remove_if_unread(read)

    def _registers(self, instruction: InstructionId, role: i64, renamed: bool = False) -> list[int]:
        """Those that it defines or reads; with `renamed`, only those that keep their names."""
        function = self._function
        gone = self._renamed.get(instruction, {}) if renamed else {}
        return [
            int(function.register[operand])
            for operand in function.operands[instruction]
            if function.register[operand] >= 0
            and function.role[operand] & DEF == role
            and function.register[operand] not in gone
        ]

    def _print(self) -> str:
        function = self._function
        parts: list[str] = []
        done: i64 = 0
        for instruction in range(function.size()):
            parts.append(function.text[done : function.text_start[instruction]])
            done = function.text_end[instruction]
            for original, line in self._copies.get(instruction, []):
                parts.append(line)
                self.origins.append(~original)
            if instruction not in self._removed:
                parts.append(_with_names(function, instruction, self._renamed.get(instruction, {})))
                self.origins.append(instruction)
            else:  # the debug values that follow it stay
                done = function.text.find("\n", function.text_start[instruction]) + 1
        parts.append(function.text[done:])
        # A `killed` flag is stale once an input lives longer.
        return self._without_stale_debug_values("".join(parts).replace(" killed %", " %"))

    def _without_stale_debug_values(self, text: str) -> str:
        """A variable whose register has lost its def is optimised out."""
        if self._keeps_names or "DBG_" not in text:
            return text
        names = self._function.register_names
        gone = {names[each] for removed in self._removed for each in self._registers(removed, DEF)}

        def operand(found: re.Match[str]) -> str:
            return "$noreg" if found.group(1) in gone else found.group()

        return _DEBUG_LINE.sub(lambda line: _REGISTER.sub(operand, line.group()), text)


def _with_names(function: Function, instruction: InstructionId, names: dict[int, str]) -> str:
    parts: list[str] = []
    done = function.text_start[instruction]
    for operand in function.operands[instruction]:
        register = function.register[operand]
        if names and register in names:
            at = function.operand_at[operand] + 1
            parts += [function.text[done:at], names[register]]
            done = at + len(function.register_names[register])
            written = _REGISTER.match(function.text, at - 1)
            if written and function.role[operand] & DEF and ":" not in written.group():
                # The old register has its class from elsewhere, and the new one would have none.
                class_name = function.register_classes[register].name
                parts += [function.text[done : written.end()], ":", class_name]
                done = written.end()
    parts.append(function.text[done : function.text_end[instruction]])
    return "".join(parts)
