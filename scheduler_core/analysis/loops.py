"""Natural loops, as in LLVM's MachineLoopInfo, and the block frequencies guessed from them."""

from typing import Final, final

from scheduler_core.mir.function import Block

_TRIPS: Final = 16
_DEEPEST: Final = 4  # deeper nests weigh no more, so that sums stay small


@final
class Loops:
    def __init__(self, blocks: list[Block]) -> None:
        count = len(blocks)
        self.depth = [0] * count
        self.header = [-1] * count  # of each block's innermost loop
        self.blocks: dict[int, set[int]] = {}  # by header, inner loops included
        self._cycles: list[set[int]] = []  # one for each back edge
        self._irreducible = False
        for header, latches in _back_edges(blocks).items():
            cycles = [_body(blocks, header, latch) for latch in latches]
            self._cycles += cycles
            self.blocks[header] = {block for cycle in cycles for block in cycle}
            self._irreducible = self._irreducible or (header != 0 and 0 in self.blocks[header])
        for header in sorted(self.blocks, key=lambda header: -len(self.blocks[header])):
            for block in self.blocks[header]:
                self.depth[block] += 1
                self.header[block] = header

    def frequency(self, block: int) -> int:
        return int(_TRIPS ** min(self.depth[block], _DEEPEST))

    def leaves_loop(self, source: int, destination: int) -> bool:
        """Whether `source` may be in a loop that `destination` is not in.

        Back edges to one header count apart, since one may close a loop inside the other.
        """
        if self._irreducible:
            return True
        for cycle in self._cycles:
            if source in cycle and destination not in cycle:
                return True
        return False


def _back_edges(blocks: list[Block]) -> dict[int, list[int]]:
    latches: dict[int, list[int]] = {}
    next_successor = [0] * len(blocks)
    seen, open_blocks = {0}, {0}
    path = [0] if blocks else []
    while path:
        block = path[-1]
        successors = blocks[block].successors
        if next_successor[block] == len(successors):
            open_blocks.remove(path.pop())
            continue
        successor = successors[next_successor[block]]
        next_successor[block] += 1
        if successor in open_blocks:
            latches.setdefault(successor, []).append(block)
        elif successor not in seen:
            seen.add(successor)
            open_blocks.add(successor)
            path.append(successor)
    return latches


def _body(blocks: list[Block], header: int, latch: int) -> set[int]:
    body = {header}
    pending = [latch]
    while pending:
        block = pending.pop()
        if block not in body:
            body.add(block)
            pending.extend(blocks[block].predecessors)
    return body
