"""Branch and bound: finds an order of a small region within a limit, or proves there is none.

Two rules of dominance keep it small. What is live depends only on the set of nodes placed, so a
set that failed once is never tried again. And a ready node that fits and frees as much as it
defines is placed without branching: moving it up can only lower the pressure that it passes.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph
from scheduler_core.sched.search.weights import Weights
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId

LARGEST_REGION: Final = 120
FOUND: Final = 0
IMPOSSIBLE: Final = 1
GAVE_UP: Final = 2


@final
class ExactSearch:
    """Nodes are tried in the order of `guide`. `order` is valid once `run` has said FOUND."""

    def __init__(self, graph: Graph, weights: Weights, guide: vec[i64], limit: i64) -> None:
        values = graph.values
        self.order = filled(graph.size, 0)
        self._graph = graph
        self._weights = weights
        self._guide = guide
        self._limit = limit
        self._work_left: i64 = 0
        self._waiting = graph.predecessors.counts()  # -1 once placed
        self._readers_left = filled(len(values.weight), 0)
        for value in range(len(values.weight)):
            self._readers_left[value] = values.readers.count(value) + values.live_out[value]
        self._failed: set[int] = set()

    def run(self, work: i64) -> i64:
        self._work_left = work
        if self._extend(0, 0, self._weights.top):
            return FOUND
        return IMPOSSIBLE if self._work_left > 0 else GAVE_UP

    def _extend(self, count: i64, placed: int, pressure: i64) -> bool:
        if count == self._graph.size:
            return True
        self._work_left -= self._graph.size
        if self._work_left <= 0 or placed in self._failed:
            return False
        choices: list[tuple[int, int]] = []
        for node in self._guide:
            if self._waiting[node] == 0:
                after = self._pressure_after(node, pressure)
                if self._fits(node, pressure, after):
                    if after <= pressure:
                        choices = [(node, after)]
                        break
                    choices.append((node, after))
        for chosen, beyond in choices:
            self.order[count] = chosen
            self._count(chosen, -1)
            if self._extend(count + 1, placed | 1 << chosen, beyond):
                return True
            self._count(chosen, 1)
        self._failed.add(placed)
        return False

    def _pressure_after(self, node: NodeId, pressure: i64) -> i64:
        reads = self._graph.values.reads
        for at in range(reads.start[node], reads.start[node + 1]):
            if self._readers_left[reads.items[at]] == 1:
                pressure -= self._weights.of_value[reads.items[at]]
        return pressure + self._weights.created[node]

    def _fits(self, node: NodeId, before: i64, after: i64) -> bool:
        weights = self._weights
        return (
            max(before + weights.early_clobber[node], after + weights.unread[node]) <= self._limit
        )

    def _count(self, node: NodeId, step: i64) -> None:
        """Places the node with a step of -1, and takes it back with 1."""
        reads, successors = self._graph.values.reads, self._graph.successors
        self._waiting[node] += step
        for at in range(reads.start[node], reads.start[node + 1]):
            self._readers_left[reads.items[at]] += step
        for edge in range(successors.start[node], successors.start[node + 1]):
            self._waiting[successors.node[edge]] += step
