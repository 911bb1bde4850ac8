"""When each instruction of an order can issue: after those before it, its operands and its unit."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph
from scheduler_core.model.costs import UNITS
from scheduler_core.model.latencies import Latencies
from scheduler_core.support.arrays import filled

_LONG_AGO: Final = -(1 << 20)


def delay(wait: i64, result: i64) -> i64:
    """The cycles between the two ends of an edge, whose source has that latency."""
    return max(wait, result) if wait else wait


@final
class IssueClock:
    """Tells when instructions can issue, as a pass places them.

    With `bottom_up`, time runs back from the end of a region.
    """

    def __init__(self, latencies: Latencies, bottom_up: bool) -> None:
        self.now: i64 = 0
        self._latencies = latencies
        self._bottom_up = bottom_up
        self._free_at = filled(len(UNITS), _LONG_AGO)

    def earliest(self, instruction: i64, operands_at: i64) -> i64:
        start, holds = max(self.now, operands_at), self._latencies.holds[instruction]
        if holds == 0:
            return start
        free_at = self._free_at[self._latencies.unit[instruction]]
        return max(start, free_at + holds if self._bottom_up else free_at)

    def issue(self, instruction: i64, operands_at: i64) -> i64:
        """Issues an instruction, and returns the cycle in which it starts."""
        start, holds = self.earliest(instruction, operands_at), self._latencies.holds[instruction]
        if holds:
            unit = self._latencies.unit[instruction]
            self._free_at[unit] = start if self._bottom_up else start + holds
        self.now = start + self._latencies.slots[instruction]
        return start


def region_stalls(graph: Graph, latencies: Latencies, order: vec[i64]) -> i64:
    """The cycles in which nothing issues, until all that it leaves to later regions is ready."""
    clock, ready, edges = IssueClock(latencies, False), filled(graph.size, 0), graph.successors
    first = graph.region.first
    finish: i64 = 0
    issuing: i64 = 0
    for node in order:
        start, result = clock.issue(first + node, ready[node]), latencies.result[first + node]
        issuing += clock.now - start
        for edge in range(edges.start[node], edges.start[node + 1]):
            later = edges.node[edge]
            ready[later] = max(ready[later], start + delay(edges.wait[edge], result))
        finish = max(finish, start + result * graph.values.leaves_result[node])
    return max(clock.now, finish) - issuing
