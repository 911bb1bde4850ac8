"""Which instructions every path to another must pass, as in LLVM's MachineDominatorTree."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import filled


@final
class Dominators:
    def __init__(self, function: Function) -> None:
        self.block_of: vec[i64] = filled(function.size(), 0)  # by instruction
        for index, block in enumerate(function.blocks):
            for instruction in range(block.first, block.end):
                self.block_of[instruction] = index
        # By block, a bit for each block that dominates it; -1 while it seems unreachable.
        self._above = [-1] * len(function.blocks)
        changed = bool(function.blocks)
        while changed:
            changed = False
            for index, block in enumerate(function.blocks):
                common = -1 if index else 0
                for predecessor in block.predecessors:
                    common &= self._above[predecessor]
                if common | 1 << index != self._above[index]:
                    self._above[index] = common | 1 << index
                    changed = True

    def dominates(self, earlier: i64, later: i64) -> bool:
        """Whether every path to `later` passes `earlier` first. False if no path reaches it."""
        above, below = int(self.block_of[earlier]), int(self.block_of[later])
        if self._above[below] < 0:
            return False
        return earlier < later if above == below else self._above[below] >> above & 1 == 1
