"""Replays the register reads and writes of a block in both orders, 16 bits at a time."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.check.dataflow import BlockEdges
from scheduler_core.check.violation import violation
from scheduler_core.mir.function import DEAD, DEF, INTERNAL, SUBREGISTER, UNDEF, Block, Function
from scheduler_core.mir.printer import Reordering
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId, LaneMask, OperandId, RegisterId
from scheduler_core.target.instructions import LOAD, STORE
from scheduler_core.target.registers import UNIT_COUNT, lane_mask

_FROM_EARLIER_BLOCK: Final[i64] = -1
_ALL_BUT_SIGN: Final[i64] = 0x7FFFFFFFFFFFFFFF
_LANE: Final = vec[i64]([lane_mask(16 * bit, 16) for bit in range(64)])


@final
class _Contents:
    """What each cell holds: 2n if operand n wrote it, 2n + 1 if its `undef` discarded it.

    The cells are the physical register units, then the lanes of each virtual register.
    """

    def __init__(self, function: Function, flips: vec[i64]) -> None:
        self.function = function
        self.flips = flips
        self.first_cell = filled(len(function.register_file) + 1, UNIT_COUNT)
        for register, register_class in enumerate(function.register_classes):
            self.first_cell[register + 1] = self.first_cell[register] + 2 * register_class.size
        self.cells = filled(self.first_cell[len(function.register_file)], _FROM_EARLIER_BLOCK)
        self.block_start: i64 = 0

    def holds(self, cell: i64) -> i64:
        content = self.cells[cell]
        return content if content >= self.block_start else _FROM_EARLIER_BLOCK

    def was_written(self, register: RegisterId) -> bool:
        for cell in range(self.first_cell[register], self.first_cell[register + 1]):
            if self.holds(cell) != _FROM_EARLIER_BLOCK:
                return True
        return False

    def discards(self, operand: OperandId) -> bool:
        marked = self.function.role[operand] & UNDEF != 0
        return marked != (self.flips[operand] != 0)

    def write(self, instruction: InstructionId) -> None:
        function = self.function
        for operand in function.operands[instruction]:
            register = function.register[operand]
            if register >= 0 and function.role[operand] & DEF and self.discards(operand):
                for cell in range(self.first_cell[register], self.first_cell[register + 1]):
                    self.cells[cell] = 2 * operand + 1
        for operand in function.operands[instruction]:
            if function.role[operand] & DEF:
                for cell in self.cells_of(function.register[operand], function.lanes[operand]):
                    self.cells[cell] = 2 * operand

    def cells_of(self, register: RegisterId, lanes: LaneMask) -> vec[i64]:
        if register < 0:
            return self.function.physical[~register].units
        cells = vec[i64](capacity=4)
        cell = self.first_cell[register]
        while lanes:
            if lanes & 1:
                cells = append(cells, cell)
            lanes = lanes >> 1 & _ALL_BUT_SIGN
            cell += 1
        return cells


@final
class RegisterReplay:
    """Blocks must be checked in layout order."""

    def __init__(self, function: Function, edges: BlockEdges, reordering: Reordering) -> None:
        self._function = function
        self._edges = edges
        self._order = reordering.order
        self._old = _Contents(function, filled(len(function.register), 0))
        self._new = _Contents(function, reordering.undef_flips)
        self._on_entry = filled(len(function.register_file), 0)  # the lanes that come in live
        self._reads = filled(len(function.register), 0)  # by operand: the lanes that hold a value
        self._newest_accessed = filled(len(self._new.cells), _FROM_EARLIER_BLOCK)  # by cell

    def check_block(self, index: int) -> None:
        function = self._function
        block = function.blocks[index]
        self._old.block_start = self._new.block_start = 2 * function.first_operand[block.first]
        for register in self._edges.crossing(index):
            self._on_entry[register] = self._edges.live_in(index, register)
        expected, expected_at = vec[i64](), vec[i64]()
        for instruction in range(block.first, block.end):
            expected_at = append(expected_at, len(expected))
            self._find_reads(instruction)
            expected = self._append_reads(self._old, instruction, expected)
            self._old.write(instruction)
        for position in range(block.first, block.end):
            instruction = self._order[position]
            at = expected_at[instruction - block.first]
            for seen in self._append_reads(self._new, instruction, vec[i64](capacity=16)):
                if seen != expected[at]:
                    raise violation(function, instruction, f"reads {self._describe(seen)}")
                at += 1
            self._check_partial_defs(instruction)
            if function.flags[instruction] & (LOAD | STORE):
                self._check_access_operands(instruction)
            self._new.write(instruction)
        self._check_block_end(block, index)

    def _find_reads(self, instruction: InstructionId) -> None:
        """A lane that held no value in the old order may hold anything in the new one."""
        function = self._function
        for operand in function.operands[instruction]:
            register = function.register[operand]
            if register >= 0 and function.role[operand] & DEF == 0:
                self._reads[operand] = self._defined(register, function.lanes[operand])

    def _defined(self, register: RegisterId, lanes: LaneMask) -> LaneMask:
        """Those of `lanes` that have a value at this point of the old order."""
        old = self._old
        defined: i64 = 0
        for bit in range(old.first_cell[register + 1] - old.first_cell[register]):
            lane = lanes & _LANE[bit]
            if lane:
                content = old.holds(old.first_cell[register] + bit)
                if content == _FROM_EARLIER_BLOCK:
                    defined |= lane & self._on_entry[register]
                elif content & 1 == 0:
                    defined |= lane
        return defined

    def _append_reads(
        self, contents: _Contents, instruction: InstructionId, seen: vec[i64]
    ) -> vec[i64]:
        function = self._function
        for operand in function.operands[instruction]:
            if function.role[operand] & (DEF | UNDEF | INTERNAL) == 0:
                lanes = self._reads[operand]
                for cell in contents.cells_of(function.register[operand], lanes):
                    seen = append(seen, contents.holds(cell))
        return seen

    def _check_partial_defs(self, instruction: InstructionId) -> None:
        """Without `undef`, a partial def reads its register, so there must be something in it."""
        function, new = self._function, self._new
        for operand in function.operands[instruction]:
            role, register = function.role[operand], function.register[operand]
            if role & DEF == 0 or role & SUBREGISTER == 0 or new.discards(operand):
                continue
            if self._on_entry[register] == 0 and not new.was_written(register):
                raise violation(function, instruction, "lacks 'undef' on a register's first def")

    def _check_access_operands(self, instruction: InstructionId) -> None:
        """Accesses must see a register's values in their old order.

        The alias rules rely on it: they take equal base registers for equal addresses.
        """
        function, new = self._function, self._new
        for operand in function.operands[instruction]:
            if function.role[operand] & (DEF | UNDEF | INTERNAL):
                continue
            for cell in new.cells_of(function.register[operand], self._reads[operand]):
                newest = self._newest_accessed[cell]
                if newest >= new.block_start and newest > new.holds(cell):
                    cause = "was overtaken by an access that uses a later value of its register"
                    raise violation(function, instruction, cause)
                self._newest_accessed[cell] = new.holds(cell)

    def _check_block_end(self, block: Block, index: int) -> None:
        function, old = self._function, self._old
        for register in self._edges.crossing(index):
            lanes = self._defined(register, self._edges.needed_after(index, register))
            for cell in old.cells_of(register, lanes):
                self._check_left_behind(block, cell)
        for operand in range(
            function.first_operand[block.first], function.first_operand[block.end]
        ):
            register, role = function.register[operand], function.role[operand]
            if register < 0 and role & (DEF | DEAD) == DEF:
                for cell in function.physical[~register].units:
                    if old.holds(cell) == 2 * operand:
                        self._check_left_behind(block, cell)

    def _check_left_behind(self, block: Block, cell: i64) -> None:
        found = self._new.holds(cell)
        if found != self._old.holds(cell):
            cause = f"ends its block, which now leaves behind {self._describe(found)}"
            raise violation(self._function, self._order[block.end - 1], cause)

    def _describe(self, content: i64) -> str:
        if content == _FROM_EARLIER_BLOCK:
            return "a value from before the block, ahead of its def"
        function = self._function
        writer = next(
            function.line(instruction)
            for instruction in range(function.size())
            if function.first_operand[instruction + 1] > content // 2
        )
        if content % 2:
            return f"lanes discarded by a stale 'undef' in '{writer}'"
        return f"the wrong def, '{writer}'"
