"""Natural loops, as in LLVM's MachineLoopInfo, and the block frequencies guessed from them.

Loops that overlap in the text nest, so n blocks may make a nest of n loops. Nothing here lists the
blocks of each loop, which would take n squared: they are a run in one order of all the blocks.
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Final, final

from scheduler_core.mir.function import Block

_TRIPS: Final = 16
_DEEPEST: Final = 4  # deeper nests weigh no more, so that sums stay small
_IRREDUCIBLE: Final = -1  # is in a cycle that the entry reaches without passing its header


@final
class LoopBlocks:
    """The blocks of one loop, with those of its inner loops."""

    def __init__(self, order: list[int], position: list[int], first: int, end: int) -> None:
        self._order = order
        self._position = position  # of each block in that order
        self._first = first
        self._end = end

    def __contains__(self, block: int) -> bool:
        return block >= 0 and self._first <= self._position[block] < self._end

    def __iter__(self) -> Iterator[int]:
        return iter(self._order[self._first : self._end])


@final
class Loops:
    """A loop with several entries has the first for its header, in a depth-first search."""

    def __init__(self, blocks: list[Block]) -> None:
        search = _Search(blocks)
        self.depth = [0] * len(blocks)
        self.header = [-1] * len(blocks)  # of each block's innermost loop
        self.blocks: dict[int, LoopBlocks] = {}  # by header
        self.outer: dict[int, int] = {}  # by header: that of the loop around it, or -1
        self.own_blocks: dict[int, list[int]] = {}  # by header, without those of inner loops
        self._graph = blocks
        self._latches = search.latches
        self._cycles: list[set[int]] | None = None
        if search.latches:
            self._nest(search.preorder, _enclosing_headers(search))

    def frequency(self, block: int) -> int:
        return int(_TRIPS ** min(self.depth[block], _DEEPEST))

    def leaves_loop(self, source: int, destination: int) -> bool:
        """Whether `source` may be in a loop that `destination` is not in.

        Back edges to one header count apart, since one may close a loop inside the other.
        """
        if self._cycles is None:
            self._cycles = [
                _cycle(self._graph, header, latch)
                for header, latches in self._latches.items()
                for latch in latches
            ]
        for cycle in self._cycles:
            if _IRREDUCIBLE in cycle or (source in cycle and destination not in cycle):
                return True
        return False

    def _nest(self, preorder: list[int], enclosing: list[int]) -> None:
        """A header comes before all its blocks in `preorder`."""
        size = [1] * len(enclosing)  # of a header: the blocks of its loop
        for block in reversed(preorder):
            if enclosing[block] >= 0:
                size[enclosing[block]] += size[block]
        order, position = [0] * len(preorder), [-1] * len(enclosing)
        free = {-1: 0}  # by header: the next position within its loop
        for block in preorder:
            outer = enclosing[block]
            first = position[block] = free[outer]
            order[first], free[outer] = block, first + size[block]
            self.header[block], self.depth[block] = outer, self.depth[outer] if outer >= 0 else 0
            if block in self._latches:
                free[block], self.outer[block], self.own_blocks[block] = first + 1, outer, []
                self.header[block] = block
                self.depth[block] += 1
                self.blocks[block] = LoopBlocks(order, position, first, first + size[block])
        for block, header in enumerate(self.header):
            if header >= 0:
                self.own_blocks[header].append(block)


@final
class _Search:
    """A depth-first search from the entry, which sorts the edges."""

    def __init__(self, blocks: list[Block]) -> None:
        self.count = len(blocks)
        self.preorder = [0] if blocks else []
        self.latches: dict[int, list[int]] = {}  # by header, the sources of its back edges
        # All other edges, by the last block that is on the search's way to both of their ends.
        self.edges_under: dict[int, list[tuple[int, int]]] = {}
        number, next_successor = {0: 0}, [0] * len(blocks)
        path = self.preorder.copy()  # the numbers in `preorder` of the open blocks
        while path:
            block = self.preorder[path[-1]]
            successors = blocks[block].successors
            if next_successor[block] == len(successors):
                path.pop()
                continue
            successor = successors[next_successor[block]]
            next_successor[block] += 1
            ancestor = block
            if successor in number:
                ancestor = self.preorder[path[bisect_right(path, number[successor]) - 1]]
            else:
                number[successor] = len(self.preorder)
                path.append(len(self.preorder))
                self.preorder.append(successor)
            if ancestor == successor:
                self.latches.setdefault(successor, []).append(block)
            else:
                self.edges_under.setdefault(ancestor, []).append((block, successor))


def _enclosing_headers(search: _Search) -> list[int]:
    """For each block, the header of the innermost loop that has it and is not its own; or -1.

    Inner loops are found first, and each then counts as its header alone, so that no edge is walked
    twice. An edge is added only once all the loops that it enters from outside are complete.
    """
    enclosing, merged_into = [-1] * search.count, list(range(search.count))
    sources: dict[int, list[int]] = {}
    for header in reversed(search.preorder):
        for source, target in search.edges_under.get(header, []):
            sources.setdefault(_outermost(merged_into, target), []).append(source)
        pending = search.latches.get(header, []).copy()
        while pending:
            block = _outermost(merged_into, pending.pop())
            if block != header:
                enclosing[block] = merged_into[block] = header
                pending += sources.pop(block, [])
    return enclosing


def _outermost(merged_into: list[int], block: int) -> int:
    while merged_into[block] != block:
        merged_into[block] = merged_into[merged_into[block]]
        block = merged_into[block]
    return block


def _cycle(blocks: list[Block], header: int, latch: int) -> set[int]:
    """The blocks that reach a latch without passing its header."""
    body = {header}
    pending = [latch]
    while pending:
        block = pending.pop()
        if block not in body:
            body.add(block)
            pending.extend(blocks[block].predecessors)
    return body | {_IRREDUCIBLE} if header != 0 and 0 in body else body
