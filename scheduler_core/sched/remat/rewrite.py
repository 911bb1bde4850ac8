"""Makes the version of a function that has copies of chosen defs ahead of their uses."""

from typing import final

from mypy_extensions import i64

from scheduler_core.mir.edit import Editor
from scheduler_core.mir.function import DEF, Function
from scheduler_core.sched.remat.analysis import RematAnalysis
from scheduler_core.sched.remat.selection import RematSelection, copy_sites
from scheduler_core.support.kinds import InstructionId

_Renaming = dict[int, int]  # old registers to new ones


@final
class Rewrite:
    def __init__(self, remat: RematAnalysis, selection: RematSelection) -> None:
        self.origins: list[int] = []  # by new instruction: the old one, or ~old for a copy
        self._remat = remat
        self._function = function = remat.function
        self._kept = selection.kept
        self._editor = Editor(function)
        self._copies: dict[int, list[tuple[int, _Renaming]]] = {}  # by the use that they go before
        self._renamed: dict[int, _Renaming] = {}  # by use
        self._readers: dict[int, int] = {}  # by register: how its count of reads changes
        self._removed: set[int] = set()
        self._moves = selection.moves_only
        # Latest first, so that no copy is made for a use that is itself removed.
        for register in sorted(selection.dropped, key=remat.first_def, reverse=True):
            for site in copy_sites(remat, register, selection.hot):
                uses = [use for use in site if use not in self._removed]
                if uses:
                    self._serve(register, uses)
            self._remove_if_unread(register)
        self.function = self._edited()

    def _serve(self, register: int, uses: list[int]) -> None:
        names: _Renaming = {}
        self._copy(register, names, self._copies.setdefault(uses[0], []))
        for use in uses:
            self._renamed.setdefault(use, {})[register] = names[register]
        self._readers[register] = self._readers.get(register, 0) - len(uses)

    def _copy(self, register: int, names: _Renaming, copies: list[tuple[int, _Renaming]]) -> None:
        for needed in self._remat.inputs(register) or []:
            if needed not in self._kept and needed not in names:
                self._copy(needed, names, copies)
        for instruction in self._remat.defs.of(register):
            for defined in self._registers(instruction, DEF):
                if defined != register or defined not in names:
                    names[defined] = defined if self._moves else self._editor.new_register(defined)
            for read in self._registers(instruction, 0):
                if read not in names:
                    self._readers[read] = self._readers.get(read, 0) + 1
            copies.append((instruction, names.copy()))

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
        """The registers that it defines or reads; with `renamed`, only those not renamed."""
        function = self._function
        gone = self._renamed.get(instruction, {}) if renamed else {}
        return [
            int(function.register[operand])
            for operand in function.operands(instruction)
            if function.register[operand] >= 0
            and function.role[operand] & DEF == role
            and function.register[operand] not in gone
        ]

    def _edited(self) -> Function:
        editor = self._editor
        for block in self._function.blocks:
            editor.begin(block)
            for instruction in range(block.first, block.end):
                if instruction in self._copies:
                    for original, names in self._copies[instruction]:
                        editor.copy(original)
                        editor.rename(names)
                        self.origins.append(~original)
                if instruction not in self._removed:
                    editor.move(instruction)
                    if instruction in self._renamed:
                        editor.rename(self._renamed[instruction])
                    self.origins.append(instruction)
        return editor.finish()
