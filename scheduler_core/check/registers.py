"""Replays the register reads and writes of a block in both orders, part by part."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.check.dataflow import BlockEdges
from scheduler_core.check.violation import violation
from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import DEAD, DEF, INTERNAL, SUBREGISTER, UNDEF, Block, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId, LaneMask, OperandId, RegisterId
from scheduler_core.target.instructions import LOAD, STORE
from scheduler_core.target.registers import LOW_HALVES, UNIT_COUNT

_FROM_EARLIER_BLOCK: Final[i64] = -1


@final
class _Contents:
    """What each cell holds: 2n if operand n wrote it, 2n + 1 if its `undef` discarded it.

    The cells are the physical register units, then the parts of each virtual register. A part is
    32 bits, or 16 in a function that has operands of that size.
    """

    def __init__(self, function: Function, flips: vec[i64]) -> None:
        self.function = function
        self.flips = flips
        self.lanes_per_cell: i64 = 2
        for lanes in function.lanes:
            if (lanes ^ lanes >> 1) & LOW_HALVES:
                self.lanes_per_cell = 1
        self.first_cell = first_cell = filled(len(function.register_file) + 1, UNIT_COUNT)
        for register, register_class in enumerate(function.register_classes):
            cells = register_class.size * (3 - self.lanes_per_cell)
            first_cell[register + 1] = first_cell[register] + cells
        self.cells = filled(first_cell[-1], _FROM_EARLIER_BLOCK)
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
        function, cells = self.function, self.cells
        first, end = function.first_operand[instruction], function.first_operand[instruction + 1]
        for operand in range(first, end):
            register = function.register[operand]
            if function.role[operand] & DEF and register >= 0 and self.discards(operand):
                for cell in range(self.first_cell[register], self.first_cell[register + 1]):
                    cells[cell] = 2 * operand + 1
        for operand in range(first, end):
            if function.role[operand] & DEF == 0:
                continue
            register, lanes = function.register[operand], function.lanes[operand]
            if register < 0:
                for cell in function.physical[~register].units:
                    cells[cell] = 2 * operand
                continue
            for cell in range(self.first_cell[register], self.first_cell[register + 1]):
                if lanes & 1:
                    cells[cell] = 2 * operand
                lanes >>= self.lanes_per_cell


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
        self._newest_accessed = filled(len(self._new.cells), _FROM_EARLIER_BLOCK)  # by cell

    def check_block(self, index: int) -> None:
        function, edges, old, new = self._function, self._edges, self._old, self._new
        block, starts = function.blocks[index], function.first_operand
        old.block_start = new.block_start = 2 * starts[block.first]
        for mention in edges.of_block.of(index):
            self._on_entry[edges.register[mention]] = edges.live_in[mention]
        # Each cell that an instruction reads, followed by what it holds in the old order.
        reads = vec[i64](capacity=8 * (block.end - block.first))
        first_read = filled(block.end - block.first + 1, 0)
        for instruction in range(block.first, block.end):
            for operand in range(starts[instruction], starts[instruction + 1]):
                if function.role[operand] & (DEF | UNDEF | INTERNAL) == 0:
                    reads = self._add_values(
                        function.register[operand], function.lanes[operand], reads
                    )
            first_read[instruction + 1 - block.first] = len(reads)
            old.write(instruction)
        for position in range(block.first, block.end):
            instruction = self._order[position]
            is_access = function.flags[instruction] & (LOAD | STORE) != 0
            place = instruction - block.first
            for at in range(first_read[place], first_read[place + 1], 2):
                if new.holds(reads[at]) != reads[at + 1]:
                    seen = self._describe(new.holds(reads[at]))
                    raise violation(function, instruction, f"reads {seen}")
                if is_access:
                    self._check_access_operand(instruction, reads[at])
            self._check_partial_defs(instruction)
            new.write(instruction)
        self._check_block_end(block, index)

    def _add_values(self, register: RegisterId, lanes: LaneMask, found: vec[i64]) -> vec[i64]:
        """Appends each cell that has a value at this point of the old order, and that value.

        A lane that held no value in the old order may hold anything in the new one.
        """
        old = self._old
        if register < 0:
            for cell in self._function.physical[~register].units:
                found = append(append(found, cell), old.holds(cell))
            return found
        entering = self._on_entry[register]
        for cell in range(old.first_cell[register], old.first_cell[register + 1]):
            if lanes & 1:
                content = old.holds(cell)
                if entering & 1 if content == _FROM_EARLIER_BLOCK else ~content & 1:
                    found = append(append(found, cell), content)
            lanes, entering = lanes >> old.lanes_per_cell, entering >> old.lanes_per_cell
        return found

    def _check_partial_defs(self, instruction: InstructionId) -> None:
        """Checks that a partial def without `undef`, which reads its register, finds a value."""
        function, starts, new = self._function, self._function.first_operand, self._new
        for operand in range(starts[instruction], starts[instruction + 1]):
            role, register = function.role[operand], function.register[operand]
            if role & DEF == 0 or role & SUBREGISTER == 0 or new.discards(operand):
                continue
            if self._on_entry[register] == 0 and not new.was_written(register):
                raise violation(function, instruction, "lacks 'undef' on a register's first def")

    def _check_access_operand(self, instruction: InstructionId, cell: i64) -> None:
        """Checks that accesses see a register's values in their old order.

        The alias rules rely on it: they take equal base registers for equal addresses.
        """
        newest = self._newest_accessed[cell]
        if newest >= self._new.block_start and newest > self._new.holds(cell):
            cause = "was overtaken by an access that uses a later value of its register"
            raise violation(self._function, instruction, cause)
        self._newest_accessed[cell] = self._new.holds(cell)

    def _check_block_end(self, block: Block, index: int) -> None:
        function, edges, old = self._function, self._edges, self._old
        left = vec[i64]()
        for mention in edges.of_block.of(index):
            left = self._add_values(edges.register[mention], edges.needed_after[mention], left)
        for at in range(0, len(left), 2):
            self._check_left_behind(block, left[at])
        starts = function.first_operand
        for operand in range(starts[block.first], starts[block.end]):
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
