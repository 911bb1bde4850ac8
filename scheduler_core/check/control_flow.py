"""The check's own view of the block graph, by plain searches."""

from typing import final

from mypy_extensions import i64

from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import filled


@final
class ControlFlow:
    def __init__(self, function: Function) -> None:
        self._successors = [block.successors for block in function.blocks]
        self._predecessors = [block.predecessors for block in function.blocks]
        self.block_of = filled(function.size(), 0)
        for index, block in enumerate(function.blocks):
            for instruction in range(block.first, block.end):
                self.block_of[instruction] = index
        self._bypassed: dict[int, set[int]] = {}  # by block: those that can be reached without it
        self._loops: list[set[int]] = []
        self._forward = [successors.copy() for successors in self._successors]
        self._is_reducible = True
        for latch, header in _retreating_edges(self._successors):
            body = _reached(self._predecessors, [latch], header)
            if 0 in body:  # there is a way in past the header
                self._is_reducible = False
            else:
                self._forward[latch].remove(header)
                self._loops.append(body | {header})

    def always_precedes(self, earlier: i64, later: i64) -> bool:
        """Whether every path to one instruction passes the other."""
        above, below = int(self.block_of[earlier]), int(self.block_of[later])
        if above == below:
            return earlier < later
        if above not in self._bypassed:
            self._bypassed[above] = _reached(self._successors, [0], above)
        return below not in self._bypassed[above]

    def may_leave_loop(self, source: int, destination: int) -> bool:
        """Whether threads that passed `source` on different trips can meet in `destination`."""
        if any(source in loop and destination not in loop for loop in self._loops):
            return True
        if self._is_reducible or source == destination:
            return False
        # An irreducible cycle has no known body, so any other block may be outside it.
        return source in _reached(self._forward, self._forward[source], -1)


def _retreating_edges(successors: list[list[int]]) -> list[tuple[int, int]]:
    """The edges that lead back onto the path of a depth-first search. Every cycle has one."""
    edges: list[tuple[int, int]] = []
    path = [0] if successors else []
    on_path, taken = {0}, {0: 0}
    while path:
        block = path[-1]
        if taken[block] == len(successors[block]):
            on_path.remove(path.pop())
            continue
        successor = successors[block][taken[block]]
        taken[block] += 1
        if successor in on_path:
            edges.append((block, successor))
        elif successor not in taken:
            taken[successor] = 0
            on_path.add(successor)
            path.append(successor)
    return edges


def _reached(edges: list[list[int]], starts: list[int], avoided: int) -> set[int]:
    reached: set[int] = set()
    pending = starts.copy()
    while pending:
        block = pending.pop()
        if block != avoided and block not in reached:
            reached.add(block)
            pending += edges[block]
    return reached
