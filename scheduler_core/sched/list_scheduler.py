"""The list scheduler, as LLVM's GenericScheduler: from one end, it takes the best ready node.

It improves on a base order, which breaks its ties. A step looks at a bounded number of ready
nodes, so the work is linear in the size of the region.
"""

from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, saturating_sub, sgprs, vgprs, weighted_change
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.pressure_query import PressureQuery
from scheduler_core.model.issue import IssueClock
from scheduler_core.sched.deadlines import deadlines
from scheduler_core.sched.policy import MOST_EXCESS, MOST_GROWTH, MOST_STALL, Policy
from scheduler_core.sched.pressure_guard import REACH, PressureGuard
from scheduler_core.support.arrays import backwards, filled, positions
from scheduler_core.support.kinds import NodeId, Pressure

_MOST_READY: Final = 160
_REFILL_BELOW: Final = 128  # leaves room for nodes that have just become ready
_SCALAR_WARNING: Final = 16  # SGPRs count for nothing until they are this near their limit
_NO_CLUSTER: Final[i64] = -2  # not -1, which the unclustered nodes share
_WORST: Final[i64] = 1 << 62


def list_schedule(
    graph: Graph, base: vec[i64], policy: Policy, limit: Pressure, query: PressureQuery
) -> vec[i64]:
    """`limit` is packed."""
    order = _Pass(graph, base, policy, limit, query).run()
    return backwards(order) if policy.bottom_up else order


@final
class _Pass:
    def __init__(
        self, graph: Graph, base: vec[i64], policy: Policy, limit: Pressure, query: PressureQuery
    ) -> None:
        bottom_up = policy.bottom_up
        self.graph = graph
        self.policy = policy
        self.limit = limit
        self.query = query
        self.sequence = backwards(base) if bottom_up else base
        self.rank = positions(self.sequence)
        self.front: i64 = 0  # the first rank that is unplaced; its node is always ready
        self.waiting = (graph.successors if bottom_up else graph.predecessors).counts()
        self.ready = filled(_MOST_READY + 1, 0)
        self.keys = filled(_MOST_READY + 1, 0)  # of the ready nodes, at this step
        self.ready_count: i64 = 0
        self.overflow: list[int] = []  # a heap of ranks
        self.urgency = filled(graph.size, 0)  # the part of the key that is fixed once ready
        if policy.deadline or policy.path:
            latest = deadlines(graph, self.sequence, bottom_up, policy.deadline != 0)
            for node in range(graph.size):
                self.urgency[node] = latest[node] * (policy.deadline or policy.path)
        self.scalars_are_scarce = False
        self.clock = IssueClock(bottom_up)
        self.operands_at = graph.exit_latency[:] if bottom_up else filled(graph.size, 0)
        self.cluster: i64 = _NO_CLUSTER  # of the node placed last
        peaks = graph.values.profile(base) if policy.guarded else vec[i64]()
        self.guard = PressureGuard(backwards(peaks) if bottom_up else peaks, limit)

    def run(self) -> vec[i64]:
        size = self.graph.size
        order = filled(size, 0)
        for node in self.sequence:
            if self.waiting[node] == 0:
                self._release(node, 0)
        for step in range(size):
            self._refill()
            index = self._pick() if self.ready_count > 1 else i64(0)
            order[step] = self.ready[index]
            self.ready_count -= 1
            self.ready[index] = self.ready[self.ready_count]
            self._place(order[step], step + 1)
        return order

    def _pick(self) -> i64:
        """The index of the best ready node. The costly guard is asked only about a winner."""
        policy, cluster, last_cluster = self.policy, self.graph.cluster, self.cluster
        ready, keys, urgency, rank = self.ready, self.keys, self.urgency, self.rank
        per_stall, per_break, weighs_pressure = policy.stall, policy.cluster, policy.weighs_pressure
        clock, operands_at = self.clock, self.operands_at
        resource, release_at_cycle = self.graph.resource, self.graph.release_at_cycle
        too_far = self.front + REACH if policy.guarded else self.graph.size
        best: i64 = 0
        best_key, best_rank = _WORST, self.graph.size
        for index in range(self.ready_count):
            node = ready[index]
            if rank[node] > too_far:
                keys[index] = _WORST
                continue
            key = urgency[node]
            if per_stall:
                start = clock.earliest(operands_at[node], resource[node], release_at_cycle[node])
                key += per_stall * min(start - clock.now, MOST_STALL)
            if per_break and cluster[node] != last_cluster:
                key += per_break
            if weighs_pressure:
                key += self._pressure_key(node)
            keys[index] = key
            if key < best_key or (key == best_key and rank[node] < best_rank):
                best, best_key, best_rank = index, key, rank[node]
        if policy.guarded and not self._has_room(ready[best]):
            return self._least_key_with_room()
        return best

    def _least_key_with_room(self) -> i64:
        ready, keys, rank = self.ready, self.keys, self.rank
        best: i64 = 0
        while rank[ready[best]] != self.front:
            best += 1
        best_key, best_rank = keys[best], self.front
        for index in range(self.ready_count):
            key, node = keys[index], ready[index]
            precedes = key < best_key or (key == best_key and rank[node] < best_rank)
            if precedes and self._has_room(node):
                best, best_key, best_rank = index, key, rank[node]
        return best

    def _pressure_key(self, node: NodeId) -> i64:
        policy = self.policy
        change = self.query.change(node)
        if policy.excess:
            over = saturating_sub(self.query.current + change, self.limit)
            excess = 4 * (vgprs(over) + agprs(over)) + sgprs(over) if over else i64(0)
            return policy.excess * min(excess, MOST_EXCESS)
        growth = weighted_change(change, self.scalars_are_scarce)
        if policy.grows:
            return policy.grows if growth > 0 else i64(0)
        return policy.growth * max(0, min(growth + MOST_GROWTH // 2, MOST_GROWTH))

    def _has_room(self, node: NodeId) -> bool:
        position = self.rank[node]
        if position == self.front:
            return True
        change = self.query.change(node)
        now, beyond = self.query.current, self.query.current + change
        if self.policy.bottom_up:
            now, beyond = beyond, now
        own_peak = self.graph.values.peak_at(node, now, beyond)
        return self.guard.allows(self.front, position, change, own_peak)

    def _place(self, node: NodeId, placed: i64) -> None:
        graph, bottom_up = self.graph, self.policy.bottom_up
        change = self.query.change(node)
        self.query.place(node, change)
        self.scalars_are_scarce = sgprs(self.query.current) + _SCALAR_WARNING > sgprs(self.limit)
        if self.policy.guarded:
            self.guard.take(self.front, self.rank[node], change)
        self.waiting[node] = -1
        while self.front < graph.size and self.waiting[self.sequence[self.front]] < 0:
            self.front += 1
        resource, release_at_cycle = graph.resource[node], graph.release_at_cycle[node]
        start = self.clock.issue(
            self.operands_at[node], resource, release_at_cycle, graph.slots[node]
        )
        self.cluster = graph.cluster[node] if graph.cluster[node] >= 0 else _NO_CLUSTER
        onward = graph.predecessors if bottom_up else graph.successors
        for edge in range(onward.start[node], onward.start[node + 1]):
            other = onward.node[edge]
            self.operands_at[other] = max(self.operands_at[other], start + onward.latency[edge])
            self.waiting[other] -= 1
            if self.waiting[other] == 0:
                self._release(other, placed)

    def _release(self, node: NodeId, placed: i64) -> None:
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
