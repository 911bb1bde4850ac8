"""The way that a wave is taken to go through a function: every block, and each loop in turn.

Both sides of a branch run, as they do when lanes diverge. A loop is walked twice: once for its
first trip, and once for all the others, which find the loads of the trip before in flight.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.loops import Loops
from scheduler_core.mir.function import Block

UNKNOWN_TRIPS: Final = 16
# Loops with more levels inside them are walked once, so that the path stays short.
_LEVELS_WALKED_TWICE: Final = 2
# A time must fit in 64 bits. No real wave runs a block this often: it would take minutes.
_MOST_VISITS: Final = float(1 << 36)
_LARGEST_FLOAT: Final = 1e300


@final
class Visit:
    def __init__(self, block: i64, times: float) -> None:
        self.block = block
        self.times = times


@final
class LoopNest:
    """The loops in the order in which a wave enters them, which a new layout seldom changes."""

    def __init__(self, blocks: list[Block], loops: Loops) -> None:
        self.loops = loops
        self.order = _reverse_postorder(blocks)
        self.headers = [block for block in self.order if block in loops.blocks]
        self.shape = tuple([loops.depth[header] for header in self.headers])

    def path(self, trips: list[int]) -> list[Visit]:
        """The blocks that a wave visits, given the trips of each of `headers`."""
        visits: list[Visit] = []
        self._walk(self.order, -1, 1.0, dict(zip(self.headers, trips, strict=True)), visits)
        return bounded(visits)

    def _walk(
        self, blocks: list[int], header: int, times: float, trips: dict[int, int], path: list[Visit]
    ) -> None:
        loops = self.loops
        inside: set[int] = set()
        for at, block in enumerate(blocks):
            if block in inside:
                continue
            if block == header or block not in trips:
                path.append(Visit(block, times))
                continue
            members = loops.blocks[block]
            body = [each for each in blocks[at:] if each in members and each not in inside]
            inside.update(body)
            levels = 1 + max([loops.depth[each] for each in body]) - loops.depth[block]
            count = trips[block]
            if count > 1 and levels <= _LEVELS_WALKED_TWICE:
                self._walk(body, block, times, trips, path)
                count -= 1
            self._walk(body, block, min(times * count, _LARGEST_FLOAT), trips, path)


def bounded(path: list[Visit]) -> list[Visit]:
    """The path, scaled if its clocks would not fit in a result."""
    scale = _MOST_VISITS / max([_MOST_VISITS] + [visit.times for visit in path])
    return path if scale == 1 else [Visit(each.block, each.times * scale) for each in path]


def _reverse_postorder(blocks: list[Block]) -> list[int]:
    """Where the edges leave a choice, the block that is laid out first comes first."""
    finished: list[int] = []
    seen = {0}
    stack = [(0, sorted(blocks[0].successors))] if blocks else []
    while stack:
        pending = stack[-1][1]
        if not pending:
            finished.append(stack.pop()[0])
        elif (successor := pending.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, sorted(blocks[successor].successors)))
    return finished[::-1]
