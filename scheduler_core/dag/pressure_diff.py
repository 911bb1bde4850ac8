"""PressureDiff, as in LLVM: what placing each instruction next would do to pressure.

Invariant: for every node that is ready, `change[node]` is the pressure beyond it less the
pressure at the current end. Being built on values, it is exact for subregisters and in both
directions. Placing a node costs its operands, and once per value that value's readers.
"""

from typing import Final, final

from scheduler_core.dag.values import Values
from scheduler_core.support.kinds import NodeId

_ONE_READER: Final = 1 << 24


@final
class PressureDiff:
    def __init__(self, values: Values, bottom_up: bool) -> None:
        self._values = values
        self._bottom_up = bottom_up
        self.change = change = values.created[:]
        # By value. Upward, 1 once it is live. Downward, the count of the readers left, and below
        # that their XOR, which names the last one. Leaving the region counts as two readers.
        self._state = state = values.live_out[:]
        start, readers, weight = values.readers.start, values.readers.items, values.weight
        for node in range(len(change) if bottom_up else 0):
            change[node] = -change[node]
        for value in range(len(state)):
            if bottom_up:
                for at in range(start[value], start[value] if state[value] else start[value + 1]):
                    change[readers[at]] += weight[value]
                continue
            left = (2 * state[value] + start[value + 1] - start[value]) * _ONE_READER
            for at in range(start[value], start[value + 1]):
                left ^= readers[at]
            state[value] = left
            if _ONE_READER <= left < 2 * _ONE_READER:
                change[left - _ONE_READER] -= weight[value]

    def place(self, node: NodeId) -> None:
        values, state, change = self._values, self._state, self.change
        for at in range(values.reads.start[node], values.reads.start[node + 1]):
            value = values.reads.items[at]
            if not self._bottom_up:
                left = state[value] = state[value] - _ONE_READER ^ node
                if _ONE_READER <= left < 2 * _ONE_READER:
                    change[left - _ONE_READER] -= values.weight[value]
            elif not state[value]:
                state[value] = 1
                for other in range(values.readers.start[value], values.readers.start[value + 1]):
                    change[values.readers.items[other]] -= values.weight[value]
