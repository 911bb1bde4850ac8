"""A program in some order, and a wave's way through it."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.model.path import LoopNest, Visit
from scheduler_core.model.program import Program
from scheduler_core.support.arrays import filled

_HORIZON: Final = 400  # instructions, within which a load from memory ends


@final
class Walk:
    def __init__(
        self, program: Program, order: vec[i64], nest: LoopNest, trips: list[int], path: list[Visit]
    ) -> None:
        self.program = program
        self.order = order
        self.nest = nest
        self.trips = trips
        self.path = path
        self.spilled: dict[int, int] = {}  # by block, the registers that allocation will spill
        self._visited, self._sizes = vec[i64](), vec[i64]()  # the block of each visit, and its size

    def around(self, block: i64) -> "Walk":
        """The part whose time a new order of one block can change; itself if that is most of it.

        The part shares this walk's order and spills.
        """
        blocks, path = self.program.blocks, self.path
        if len(self._visited) == 0:
            self._visited = vec[i64]([visit.block for visit in path])
            self._sizes = vec[i64]([blocks[at].end - blocks[at].first for at in self._visited])
        visited, sizes, count = self._visited, self._sizes, len(self._visited)
        is_near = filled(count, 0)
        for is_forward in (True, False):
            distance: i64 = _HORIZON
            for step in range(count):
                at = step if is_forward else count - 1 - step
                if visited[at] == block or distance < _HORIZON:
                    is_near[at] = 1
                distance = i64(0) if visited[at] == block else distance + sizes[at]
        saved: i64 = 0
        for at in range(count):
            saved += -2 * sizes[at] if is_near[at] else sizes[at]
        if saved <= 0:
            return self
        near = [path[at] for at in range(count) if is_near[at]]
        part = Walk(self.program, self.order, self.nest, self.trips, near)
        part.spilled = self.spilled
        return part
