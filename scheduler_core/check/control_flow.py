"""The check's own view of the block graph, by plain searches."""

from typing import final

from mypy_extensions import i64

from scheduler_core.arrays import filled
from scheduler_core.mir.function import Function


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
        self._loops_around: dict[int, list[set[int]]] = {}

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
        if source not in self._loops_around:
            self._loops_around[source] = self._find_loops(source)
        return any(destination not in loop for loop in self._loops_around[source])

    def _find_loops(self, block: int) -> list[set[int]]:
        """One for each back edge. An irreducible cycle has no known body, so it gives the least."""
        ahead = _reached(self._successors, self._successors[block], -1)
        cycle = ahead & _reached(self._predecessors, [block], -1)
        forward = [successors.copy() for successors in self._successors]
        loops: list[set[int]] = []
        for latch in cycle:
            for header in cycle.intersection(self._successors[latch]):
                body = _reached(self._predecessors, [latch], header)
                if 0 not in body:  # the header is the only way in
                    forward[latch].remove(header)
                    loops.append(body | {header})
        if block in _reached(forward, forward[block], -1):
            loops.append({block})
        return [loop for loop in loops if block in loop]


def _reached(edges: list[list[int]], starts: list[int], avoided: int) -> set[int]:
    reached: set[int] = set()
    pending = starts.copy()
    while pending:
        block = pending.pop()
        if block != avoided and block not in reached:
            reached.add(block)
            pending += edges[block]
    return reached
