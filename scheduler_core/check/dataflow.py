"""The check's own account of the lanes that pass from block to block.

A lane is needed where some path reads it before a write, and defined where some path has written
it since it was last discarded. Both are least solutions of equations that only add lanes, so
sweeping until nothing changes finds them in any order. Registers do not affect each other, and are
solved as many at a time as fit in a word. This trusts the parser's operands and successors, and
shares nothing with the scheduler's liveness.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEF, INTERNAL, UNDEF, Function
from scheduler_core.support.arrays import Buckets, filled

_WORD: Final = 64


@final
class BlockEdges:
    """The lanes that are live into and out of each block, as the checker counts them.

    A mention is one register in one block. `of_block` lists those that may cross an edge.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        most = len(function.register)
        self._count: i64 = 0
        # By mention.
        self.register, self._block = filled(most, 0), filled(most, 0)
        self._exposed = filled(most, 0)  # read before any write
        self._killed, self._written = filled(most, 0), filled(most, 0)
        # By register: its latest mention, and then its first bit among those that cross edges.
        self._latest = filled(len(function.register_file), -1)
        self._offset = filled(len(function.register_file), -1)
        sources, targets = vec[i64](), vec[i64]()
        for index, block in enumerate(function.blocks):
            self._summarise(index, block.first, block.end)
            for successor in block.successors:
                sources, targets = append(sources, index), append(targets, successor)
        self._successors = Buckets(len(function.blocks), sources, targets)
        self._predecessors = Buckets(len(function.blocks), targets, sources)
        self.live_in, self.needed_after = filled(self._count, 0), filled(self._count, 0)
        words = self._place_bits()
        crossing, blocks, places = vec[i64](), vec[i64](), vec[i64]()
        for mention in range(self._count):
            if self._offset[self.register[mention]] >= 0:
                crossing, blocks = append(crossing, mention), append(blocks, self._block[mention])
                places = append(places, self._offset[self.register[mention]] // _WORD)
        self.of_block = Buckets(len(function.blocks), blocks, crossing)
        of_word = Buckets(words, places, crossing)
        for word in range(words):
            self._solve(of_word.of(word))

    def _summarise(self, block: i64, first: i64, end: i64) -> None:
        function, starts, first_mention = self._function, self._function.first_operand, self._count
        latest, exposed, killed, written = self._latest, self._exposed, self._killed, self._written
        for instruction in range(first, end):
            for operand in range(starts[instruction], starts[instruction + 1]):
                register = function.register[operand]
                if register < 0:
                    continue
                if latest[register] < first_mention:
                    self.register[self._count], self._block[self._count] = register, block
                    latest[register] = self._count
                    self._count += 1
                mention = latest[register]
                if function.role[operand] & (DEF | UNDEF | INTERNAL) == 0:
                    exposed[mention] |= function.lanes[operand] & ~killed[mention]
                elif function.role[operand] & (DEF | UNDEF) == DEF | UNDEF:
                    written[mention] = 0  # first, since the defs of a bundle take effect together
            for operand in range(starts[instruction], starts[instruction + 1]):
                register, role = function.register[operand], function.role[operand]
                if register >= 0 and role & DEF:
                    written[latest[register]] |= function.lanes[operand]
                    killed[latest[register]] |= i64(-1) if role & UNDEF else function.lanes[operand]

    def _place_bits(self) -> i64:
        """Gives bits to each register that some block reads first. Returns the count of words."""
        used: i64 = 0
        for mention in range(self._count):
            register = self.register[mention]
            if self._exposed[mention] and self._offset[register] < 0:
                bits = 2 * self._function.register_classes[register].size
                used += -used % _WORD if used % _WORD + bits > _WORD else i64(0)
                self._offset[register] = used
                used += bits
        return (used + _WORD - 1) // _WORD

    def _solve(self, mentions: vec[i64]) -> None:
        blocks, classes = len(self._function.blocks), self._function.register_classes
        needed_in, defined_out, killed = filled(blocks, 0), filled(blocks, 0), filled(blocks, 0)
        for mention in mentions:
            block, register = self._block[mention], self.register[mention]
            shift = self._offset[register] % _WORD
            needed_in[block] |= _shifted(self._exposed[mention], shift)
            defined_out[block] |= _shifted(self._written[mention], shift)
            killed[block] |= _shifted(self._killed[mention] & classes[register].lanes, shift)
        needed_out = _spread(needed_in, killed, filled(blocks, -1), self._predecessors, False)
        # A lane that a block does not need is of no use beyond that block either.
        defined_in = _spread(defined_out, killed, needed_in, self._successors, True)
        for mention in mentions:
            block, register = self._block[mention], self.register[mention]
            shift, lanes = self._offset[register] % _WORD, classes[register].lanes
            self.live_in[mention] = (needed_in[block] & defined_in[block]) >> shift & lanes
            self.needed_after[mention] = needed_out[block] >> shift & lanes


def _shifted(lanes: i64, shift: i64) -> i64:
    """Shifts lanes left into a signed word, with the same result in compiled code and in Python."""
    if shift == 0:
        return lanes
    sign = i64(1) << _WORD - 1 - shift
    return (lanes ^ sign) - sign << shift


def _spread(
    given: vec[i64], killed: vec[i64], wanted: vec[i64], onward: Buckets, downward: bool
) -> vec[i64]:
    """Carries what each block gives along the edges. Returns what reaches each; `given` grows."""
    count = len(given)
    reaching, carried, again = filled(count, 0), filled(count, 0), True
    while again:
        again = False
        for step in range(count):
            block = step if downward else count - 1 - step
            lanes = given[block]
            if lanes == carried[block]:
                continue
            carried[block] = lanes
            for edge in range(onward.start[block], onward.start[block + 1]):
                other = onward.items[edge]
                if lanes & wanted[other] & ~reaching[other]:
                    reaching[other] |= lanes & wanted[other]
                    given[other] |= reaching[other] & ~killed[other]
                    again = again or (other <= block if downward else other >= block)
    return reaching
