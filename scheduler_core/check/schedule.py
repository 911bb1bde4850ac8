"""Checks a new order of a function. It is legal if, block by block:

- it has the same instructions, and none has crossed a boundary, or a `SCHED_BARRIER` whose mask
  forbids it;
- every read of a register, lane by lane, sees the def that it saw before, and so does the end
  of the block, with the new `undef` flags taken at their word;
- no access has crossed a barrier, or a store that it may overlap.

A schedule that fails is a bug in gcnsched, and is never emitted.
"""

from typing import final

from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.check.dataflow import BlockEdges
from scheduler_core.check.markers import check_markers
from scheduler_core.check.memory import check_memory
from scheduler_core.check.opcodes import is_pinned
from scheduler_core.check.registers import RegisterReplay
from scheduler_core.check.violation import violation
from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import Block, Function
from scheduler_core.support.arrays import filled


@final
class ScheduleChecker:
    """One instance serves all the orders of a function."""

    def __init__(self, function: Function, facts: MemoryFacts) -> None:
        self._function = function
        self._facts = facts
        self._edges: BlockEdges | None = None

    def check(self, reordering: Reordering) -> None:
        function = self._function
        if len(reordering.order) != function.size():
            raise IllegalScheduleError(f"the schedule of {function.name} has the wrong length")
        registers: RegisterReplay | None = None
        for index, block in enumerate(function.blocks):
            if reordering.reorders(block):
                self._edges = self._edges or BlockEdges(function)
                registers = registers or RegisterReplay(function, self._edges, reordering)
                _check_boundaries(function, block, reordering)
                check_markers(function, block, reordering.order)
                registers.check_block(index)
                check_memory(function, self._facts, block, reordering.order)


def _check_boundaries(function: Function, block: Block, reordering: Reordering) -> None:
    seen = filled(block.end - block.first, 0)
    furthest: i64 = -1
    for position in range(block.first, block.end):
        instruction = reordering.order[position]
        if not block.first <= instruction < block.end or seen[instruction - block.first]:
            raise violation(function, position, "is replaced by a repeated or foreign instruction")
        seen[instruction - block.first] = 1
        if (instruction != position or furthest > position) and is_pinned(function, position):
            raise violation(function, position, "is a boundary, and was moved or crossed")
        furthest = max(furthest, instruction)
