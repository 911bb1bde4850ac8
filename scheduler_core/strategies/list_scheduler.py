"""The list scheduler: builds an order from one end, taking the best ready node at each step.

It improves on a base order, which breaks its ties. A step looks at a bounded number of ready
nodes, so the work is linear in the size of the region.
"""

from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.arrays import backwards, filled, positions
from scheduler_core.dag.graph import Graph
from scheduler_core.pressure.packed import above, agprs, file_change, sgprs, vgprs
from scheduler_core.pressure.probe import Probe
from scheduler_core.strategies.headroom import REACH, Headroom
from scheduler_core.strategies.policy import MOST_EXCESS, MOST_GROWTH, MOST_STALL, Policy
from scheduler_core.strategies.urgency import deadlines
from scheduler_core.target.instructions import UNITS
from scheduler_core.target.registers import AGPR, SGPR, VGPR

_MOST_READY: Final = 160
_REFILL_BELOW: Final = 128  # leaves room for nodes that have just become ready
_WORST: Final[i64] = 1 << 62


def list_schedule(
    graph: Graph, base: vec[i64], policy: Policy, limit: i64, probe: Probe
) -> vec[i64]:
    """`limit` is packed."""
    order = _Pass(graph, base, policy, limit, probe).run()
    return backwards(order) if policy.upward else order


@final
class _Pass:
    def __init__(
        self, graph: Graph, base: vec[i64], policy: Policy, limit: i64, probe: Probe
    ) -> None:
        upward = policy.upward
        self.graph = graph
        self.policy = policy
        self.limit = limit
        self.probe = probe
        self.sequence = backwards(base) if upward else base
        self.rank = positions(self.sequence)
        self.front: i64 = 0  # the first rank that is unplaced; its node is always ready
        self.waiting = (graph.successors if upward else graph.predecessors).counts()
        self.ready = filled(_MOST_READY + 1, 0)
        self.ready_count: i64 = 0
        self.overflow: list[int] = []  # a heap of ranks
        self.urgency = filled(graph.size, 0)  # the part of the key that is fixed once ready
        if policy.deadline or policy.path:
            latest = deadlines(graph, self.sequence, upward, policy.deadline != 0)
            for node in range(graph.size):
                self.urgency[node] = latest[node] * (policy.deadline or policy.path)
        self.clock: i64 = 0
        self.operands_at = graph.exit_latency[:] if upward else filled(graph.size, 0)
        self.unit_at = filled(UNITS, -MOST_STALL)
        self.cluster: i64 = -2  # of the node placed last
        peaks = graph.values.profile(base) if policy.guarded else vec[i64]()
        self.headroom = Headroom(backwards(peaks) if upward else peaks, limit)

    def run(self) -> vec[i64]:
        size = self.graph.size
        order = filled(size, 0)
        for node in self.sequence:
            if self.waiting[node] == 0:
                self._release(node, 0)
        for step in range(size):
            self._refill()
            index = self._pick() if self.ready_count > 1 else 0
            order[step] = self.ready[index]
            self.ready_count -= 1
            self.ready[index] = self.ready[self.ready_count]
            self._place(order[step], step + 1)
        return order

    def _pick(self) -> i64:
        policy, cluster, rank = self.policy, self.graph.cluster, self.rank
        ready, urgency = self.ready, self.urgency
        best_index: i64 = 0
        best_rank: i64 = 0
        best_key: i64 = _WORST
        for index in range(self.ready_count):
            node = ready[index]
            key = urgency[node]
            if policy.stall:
                key += policy.stall * min(self._issue_time(node) - self.clock, MOST_STALL)
            if cluster[node] != self.cluster:
                key += policy.cluster
            if key > best_key:
                continue
            if policy.weighs_pressure:
                key += self._pressure_key(node)
            better = key < best_key or (key == best_key and rank[node] < best_rank)
            if better and (not policy.guarded or self._has_room(node)):
                best_index, best_rank, best_key = index, rank[node], key
        return best_index

    def _issue_time(self, node: i64) -> i64:
        time = max(self.clock, self.operands_at[node])
        hold = self.graph.hold[node]
        if hold:
            return max(
                time, self.unit_at[self.graph.unit[node]] + (hold if self.policy.upward else 0)
            )
        return time

    def _pressure_key(self, node: i64) -> i64:
        policy = self.policy
        change = self.probe.change(node)
        key: i64 = 0
        if policy.excess:
            over = above(self.probe.current + change, self.limit)
            excess = 4 * (vgprs(over) + agprs(over)) + sgprs(over)
            key += policy.excess * min(excess, MOST_EXCESS)
        if policy.grows or policy.growth:
            growth = 4 * (file_change(change, VGPR) + file_change(change, AGPR))
            # Scalar registers count only once they are scarce.
            if sgprs(self.probe.current) + 16 > sgprs(self.limit):
                growth += file_change(change, SGPR)
            key += policy.grows if growth > 0 else 0
            key += policy.growth * max(0, min(growth + MOST_GROWTH // 2, MOST_GROWTH))
        return key

    def _has_room(self, node: i64) -> bool:
        position = self.rank[node]
        if position == self.front:
            return True
        if position > self.front + REACH:
            return False
        change = self.probe.change(node)
        now, beyond = self.probe.current, self.probe.current + change
        if self.policy.upward:
            now, beyond = beyond, now
        return self.headroom.allows(position, change, self.graph.values.peak_at(node, now, beyond))

    def _place(self, node: i64, placed: i64) -> None:
        graph, upward = self.graph, self.policy.upward
        change = self.probe.change(node)
        self.probe.place(node, change)
        if self.policy.guarded:
            self.headroom.take(self.front, self.rank[node], change)
        self.waiting[node] = -1
        while self.front < graph.size and self.waiting[self.sequence[self.front]] < 0:
            self.front += 1
        start = self._issue_time(node)
        self.clock = start + graph.slots[node]
        if graph.hold[node]:
            self.unit_at[graph.unit[node]] = start + (0 if upward else graph.hold[node])
        self.cluster = graph.cluster[node] if graph.cluster[node] >= 0 else -2
        onward = graph.predecessors if upward else graph.successors
        for edge in range(onward.start[node], onward.start[node + 1]):
            other = onward.node[edge]
            self.operands_at[other] = max(self.operands_at[other], start + onward.latency[edge])
            self.waiting[other] -= 1
            if self.waiting[other] == 0:
                self._release(other, placed)

    def _release(self, node: i64, placed: i64) -> None:
        self.urgency[node] += self.policy.age * (self.graph.size - placed)
        if self.ready_count < _MOST_READY:
            self.ready[self.ready_count] = node
            self.ready_count += 1
        else:
            heappush(self.overflow, int(self.rank[node]))

    def _refill(self) -> None:
        overflow = self.overflow
        while overflow and (self.ready_count < _REFILL_BELOW or overflow[0] == self.front):
            rank: i64 = heappop(overflow)
            if self.ready_count >= _MOST_READY:
                self._evict()
            self.ready[self.ready_count] = self.sequence[rank]
            self.ready_count += 1

    def _evict(self) -> None:
        """Makes room by sending back the ready node that is furthest ahead."""
        furthest: i64 = 0
        for index in range(self.ready_count):
            if self.rank[self.ready[index]] > self.rank[self.ready[furthest]]:
                furthest = index
        heappush(self.overflow, int(self.rank[self.ready[furthest]]))
        self.ready_count -= 1
        self.ready[furthest] = self.ready[self.ready_count]
