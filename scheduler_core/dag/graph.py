"""A region's dependence graph. Any order that respects its edges is legal."""

from heapq import heapify, heappop, heappush
from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.dag.edges import Edges
from scheduler_core.dag.regions import Region
from scheduler_core.dag.values import Values
from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import NodeId


@final
class Links:
    """Edges by one of their ends: those of `node` are `start[node]` to `start[node + 1] - 1`."""

    def __init__(self, nodes: i64, here: vec[i64], there: vec[i64], latency: vec[i64]) -> None:
        grouped = Buckets(nodes, here, there)
        self.start = grouped.start
        self.node = grouped.items
        self.latency = Buckets(nodes, here, latency).items

    def counts(self) -> vec[i64]:
        counts = filled(len(self.start) - 1, 0)
        for node in range(len(counts)):
            counts[node] = self.start[node + 1] - self.start[node]
        return counts


@final
class Graph:
    def __init__(
        self, function: Function, region: Region, edges: Edges, values: Values, cluster: vec[i64]
    ) -> None:
        size = region.size
        self.region = region
        self.size = size
        self.values = values
        self.cluster = cluster
        self.successors = Links(size, edges.source, edges.target, edges.latency)
        self.predecessors = Links(size, edges.target, edges.source, edges.latency)
        self.slots, self.resource, self.release_at_cycle = (
            filled(size, 0),
            filled(size, 0),
            filled(size, 0),
        )
        self.latency = filled(size, 0)
        for node in range(size):
            opcode = function.opcodes[region.first + node]
            self.slots[node], self.latency[node] = opcode.slots, opcode.latency
            self.resource[node], self.release_at_cycle[node] = (
                opcode.resource,
                opcode.release_at_cycle,
            )
        self.exit_latency = filled(size, 0)  # until what it leaves to later regions is ready
        for value in range(len(values.weight)):
            if values.live_out[value] and values.definer[value] >= 0:
                self.exit_latency[values.definer[value]] = self.latency[values.definer[value]]
        self.input_order = self._nearest_order(edges)

    def fewest_cycles(self) -> i64:
        """No order is shorter than one that never stalls."""
        total: i64 = 0
        for slots in self.slots:
            total += slots
        return total

    def set_timing(
        self, node: NodeId, slots: i64, latency: i64, resource: i64, release_at_cycle: i64
    ) -> None:
        """In place of that of LLVM's machine model."""
        self.slots[node], self.latency[node] = slots, latency
        self.resource[node], self.release_at_cycle[node] = resource, release_at_cycle
        if self.exit_latency[node]:
            self.exit_latency[node] = latency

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

    def _nearest_order(self, edges: Edges) -> vec[i64]:
        """The input's order, changed only as far as edges that point backwards demand."""
        for edge in range(len(edges.source)):
            if edges.source[edge] > edges.target[edge]:
                return self.order_by(counting(self.size))
        return counting(self.size)
