"""PressureDiff, as in LLVM: what placing each instruction next would do to pressure.

Invariant: for every node that is ready, `change[node]` is the pressure beyond it less the
pressure at the current end. Being built on values, it is exact for subregisters and in both
directions. Placing a node costs its operands, and once per value that value's readers.
"""

from typing import final

from scheduler_core.dag.values import Values
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId


@final
class PressureDiff:
    def __init__(self, values: Values, bottom_up: bool) -> None:
        self._values = values
        self._bottom_up = bottom_up
        self.change = filled(len(values.created), 0)
        self._settled = values.live_out[:]  # by value: no reader can change its liveness
        # Downward, the readers left and their sum, which names the last one.
        self._readers_left = filled(len(values.weight), 0)
        self._reader_sum = filled(len(values.weight), 0)
        for node in range(len(values.created)):
            self.change[node] = -values.created[node] if bottom_up else values.created[node]
        readers = values.readers
        for value in range(len(values.weight)):
            if self._settled[value]:
                continue
            self._readers_left[value] = readers.count(value)
            for at in range(readers.start[value], readers.start[value + 1]):
                self._reader_sum[value] += readers.items[at]
                if bottom_up:
                    self.change[readers.items[at]] += values.weight[value]
            if not bottom_up and self._readers_left[value] == 1:
                self.change[self._reader_sum[value]] -= values.weight[value]

    def place(self, node: NodeId) -> None:
        values = self._values
        reads, readers = values.reads, values.readers
        for at in range(reads.start[node], reads.start[node + 1]):
            value = reads.items[at]
            if self._settled[value]:
                continue
            if self._bottom_up:
                self._settled[value] = 1
                for other in range(readers.start[value], readers.start[value + 1]):
                    self.change[readers.items[other]] -= values.weight[value]
            else:
                self._readers_left[value] -= 1
                self._reader_sum[value] -= node
                if self._readers_left[value] == 1:
                    self.change[self._reader_sum[value]] -= values.weight[value]
