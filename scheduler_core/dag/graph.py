"""A region's dependence graph. Any order that respects its edges is legal."""

from heapq import heapify, heappop, heappush
from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.dag.edges import NODE_MASK, SOURCE_SHIFT, TARGET_SHIFT, WAIT_MASK, Edges
from scheduler_core.dag.regions import Region
from scheduler_core.dag.values import Values
from scheduler_core.support.arrays import counting, filled


@final
class Links:
    """Edges by one of their ends: those of `node` are `start[node]` to `start[node + 1] - 1`."""

    def __init__(self, edges: Edges, here: i64, there: i64) -> None:
        """`here` and `there` are the shifts at which a packed edge has the two ends."""
        packed, start = edges.packed, filled(edges.nodes + 1, 0)
        node, wait = filled(len(packed), 0), filled(len(packed), 0)
        for edge in packed:
            start[edge >> here & NODE_MASK] += 1
        for index in range(edges.nodes):
            start[index + 1] += start[index]
        for index in range(len(packed) - 1, -1, -1):
            edge = packed[index]
            at = start[edge >> here & NODE_MASK] - 1
            start[edge >> here & NODE_MASK] = at
            node[at], wait[at] = edge >> there & NODE_MASK, edge & WAIT_MASK
        self.start, self.node, self.wait = start, node, wait

    def counts(self) -> vec[i64]:
        counts = filled(len(self.start) - 1, 0)
        for node in range(len(counts)):
            counts[node] = self.start[node + 1] - self.start[node]
        return counts


@final
class Graph:
    def __init__(self, region: Region, edges: Edges, values: Values, cluster: vec[i64]) -> None:
        self.region = region
        self.size = region.size
        self.values = values
        self.cluster = cluster
        self.successors = Links(edges, SOURCE_SHIFT, TARGET_SHIFT)
        self.predecessors = Links(edges, TARGET_SHIFT, SOURCE_SHIFT)
        self.input_order = counting(self.size)
        for edge in edges.packed:
            if edge >> SOURCE_SHIFT > edge >> TARGET_SHIFT & NODE_MASK:  # a marker has asked for it
                self.input_order = self.order_by(self.input_order)
                break

    def order_by(self, rank: vec[i64]) -> vec[i64]:
        """The legal order that always takes the ready node of lowest rank."""
        waiting, size = self.predecessors.counts(), int(self.size)
        ready = [int(rank[node]) * size + node for node in range(size) if waiting[node] == 0]
        heapify(ready)
        order = vec[i64]()
        while ready:
            node = heappop(ready) % size
            order = append(order, node)
            for edge in range(self.successors.start[node], self.successors.start[node + 1]):
                later = self.successors.node[edge]
                waiting[later] -= 1
                if waiting[later] == 0:
                    heappush(ready, int(rank[later]) * size + int(later))
        assert len(order) == self.size, "the dependence graph has a cycle"
        return order
