"""The check's own account of the lanes that pass from block to block.

It is the textbook solution on bit vectors, and shares nothing with the scheduler's liveness.
Only registers that some block reads before it writes them get bits.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEF, INTERNAL, UNDEF, Block, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import LaneMask

_WORD: Final = (1 << 64) - 1


@final
class _Effect:
    """What one block does, as lanes by virtual register."""

    def __init__(self, function: Function, block: Block, overwritten: vec[i64]) -> None:
        """`overwritten` is scratch space by register, and is left all zero."""
        self.exposed: dict[int, int] = {}  # read before any write
        for instruction in range(block.first, block.end):
            for operand in function.operands[instruction]:
                register = function.register[operand]
                if register >= 0 and function.role[operand] & (DEF | UNDEF | INTERNAL) == 0:
                    lanes = function.lanes[operand] & ~overwritten[register]
                    if lanes:
                        self.exposed[register] = self.exposed.get(register, 0) | int(lanes) & _WORD
            for operand in function.operands[instruction]:
                register, role = function.register[operand], function.role[operand]
                if register >= 0 and role & DEF:
                    overwritten[register] |= i64(-1) if role & UNDEF else function.lanes[operand]
        for operand in range(
            function.first_operand[block.first], function.first_operand[block.end]
        ):
            if function.register[operand] >= 0:
                overwritten[function.register[operand]] = 0


@final
class BlockEdges:
    def __init__(self, function: Function) -> None:
        self._function = function
        scratch = filled(len(function.register_file), 0)
        effects = [_Effect(function, block, scratch) for block in function.blocks]
        self._offset = filled(len(function.register_file), -1)  # of each register's first bit
        size: i64 = 0
        for effect in effects:
            for register in effect.exposed:
                if self._offset[register] < 0:
                    self._offset[register] = size
                    size += 2 * function.register_classes[register].size
        self._crossing: list[list[int]] = []
        self._killed: list[int] = []
        self._written: list[int] = []
        for block in function.blocks:
            self._summarise(block)
        self._needed_in = [self._as_bits(effect.exposed) for effect in effects]
        self._needed_out = [0] * len(effects)
        self._defined_in = [0] * len(effects)
        self._defined_out = self._written.copy()
        while self._spread_needs():
            pass
        while self._spread_definitions():
            pass

    def crossing(self, block: int) -> list[int]:
        """The registers that the block mentions, and that may be live at some block's edge."""
        return self._crossing[block]

    def live_in(self, block: int, register: int) -> LaneMask:
        needed = self._lanes(self._needed_in[block], register)
        return needed & self._lanes(self._defined_in[block], register)

    def needed_after(self, block: int, register: int) -> LaneMask:
        return self._lanes(self._needed_out[block], register)

    def _summarise(self, block: Block) -> None:
        function = self._function
        killed: dict[int, int] = {}
        written: dict[int, int] = {}
        for instruction in range(block.first, block.end):
            discarded: set[int] = set()  # the defs of one bundle take effect together
            for operand in function.operands[instruction]:
                register, role = function.register[operand], function.role[operand]
                if register < 0 or self._offset[register] < 0:
                    continue
                lanes = int(function.lanes[operand]) & _WORD if role & DEF else 0
                killed[register] = killed.get(register, 0) | lanes
                if role & DEF and role & UNDEF and register not in discarded:
                    discarded.add(register)
                    killed[register] = self._all_lanes(register)
                    written[register] = 0
                written[register] = written.get(register, 0) | lanes
        self._crossing.append(list(killed))
        self._killed.append(self._as_bits(killed))
        self._written.append(self._as_bits(written))

    def _spread_needs(self) -> bool:
        """One sweep against the flow. Returns whether anything changed."""
        blocks, changed = self._function.blocks, False
        for index in range(len(blocks) - 1, -1, -1):
            needed = 0
            for successor in blocks[index].successors:
                needed |= self._needed_in[successor]
            if needed != self._needed_out[index]:
                self._needed_out[index] = needed
                self._needed_in[index] |= needed & ~self._killed[index]
                changed = True
        return changed

    def _spread_definitions(self) -> bool:
        changed = False
        for index, block in enumerate(self._function.blocks):
            defined = 0
            for earlier in block.predecessors:
                defined |= self._defined_out[earlier]
            if defined != self._defined_in[index]:
                self._defined_in[index] = defined
                self._defined_out[index] |= defined & ~self._killed[index]
                changed = True
        return changed

    def _all_lanes(self, register: int) -> int:
        return (1 << 2 * int(self._function.register_classes[register].size)) - 1

    def _as_bits(self, lanes: dict[int, int]) -> int:
        bits = 0
        for register, mask in lanes.items():
            bits |= mask << int(self._offset[register])
        return bits

    def _lanes(self, bits: int, register: int) -> i64:
        lanes = bits >> int(self._offset[register]) & self._all_lanes(register)
        return lanes - (1 << 64) if lanes >> 63 else lanes
