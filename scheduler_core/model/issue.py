"""When an instruction issues, as in LLVM's SchedBoundary for a machine that issues in order.

It waits for the instructions before it, for its operands, and for its execution resource. The
caller knows when operands are ready, from a graph's edges or from registers.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph
from scheduler_core.support.arrays import filled
from scheduler_core.target.instructions import RESOURCES

_LONG_AGO: Final = -(1 << 20)


@final
class IssueClock:
    """With `bottom_up`, time runs back from the end of a region."""

    def __init__(self, bottom_up: bool) -> None:
        self.now: i64 = 0
        self._bottom_up = bottom_up
        self._free_at = filled(RESOURCES, _LONG_AGO)

    def earliest(self, operands_at: i64, resource: i64, release_at_cycle: i64) -> i64:
        start = max(self.now, operands_at)
        if release_at_cycle == 0:
            return start
        return max(
            start, self._free_at[resource] + (release_at_cycle if self._bottom_up else i64(0))
        )

    def issue(self, operands_at: i64, resource: i64, release_at_cycle: i64, slots: i64) -> i64:
        """Returns the cycle in which it starts."""
        start = self.earliest(operands_at, resource, release_at_cycle)
        if release_at_cycle:
            self._free_at[resource] = start + (i64(0) if self._bottom_up else release_at_cycle)
        self.now = start + slots
        return start


def region_cycles(graph: Graph, order: vec[i64]) -> i64:
    """From an idle machine, until all that the region leaves to later ones is ready."""
    clock, ready, successors = IssueClock(False), filled(graph.size, 0), graph.successors
    finish: i64 = 0
    for node in order:
        start = clock.issue(
            ready[node], graph.resource[node], graph.release_at_cycle[node], graph.slots[node]
        )
        for edge in range(successors.start[node], successors.start[node + 1]):
            later = successors.node[edge]
            ready[later] = max(ready[later], start + successors.latency[edge])
        finish = max(finish, start + graph.exit_latency[node])
    return max(clock.now, finish)
