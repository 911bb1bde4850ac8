"""The list scheduler, as LLVM's GenericScheduler: from one end, it takes the best ready node.

It improves on a base order, which breaks its ties. Ready nodes stay sorted by urgency, so a step
mostly ends at the first that it looks at. It sees only a bounded stretch of the base order, and
the work is linear in the size of the region.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, saturating_sub, sgprs, vgprs, weighted_change
from scheduler_core.dag.pressure_query import PressureQuery
from scheduler_core.model.latencies import Latencies
from scheduler_core.sched.deadlines import deadlines
from scheduler_core.sched.issue_clock import IssueClock, delay
from scheduler_core.sched.policy import MOST_EXCESS, MOST_GROWTH, MOST_STALL, Policy
from scheduler_core.sched.pressure_guard import ALLOWED, PressureGuard
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.support.arrays import backwards, filled, positions
from scheduler_core.support.kinds import NodeId, Position, Pressure

# How far a node may go ahead of its turn. More than twice the longest latency will do to hide it.
_GUARDED_REACH: Final = 768
_MOST_READY: Final = 1024  # it looks no further along the base order while so many are
_MOST_COMPARED: Final = 160
_SCALAR_WARNING: Final = 16  # SGPRs count for nothing until they are this near their limit
_RANK_BITS: Final = 24
_RANK: Final = (1 << _RANK_BITS) - 1
_PLACED: Final = -1
_WORST: Final[i64] = 1 << 62


def list_schedule(
    base: RegionSchedule,
    latencies: Latencies,
    policy: Policy,
    limit: Pressure,
    query: PressureQuery,
) -> RegionSchedule:
    return _Pass(base, latencies, policy, limit, query).run()


@final
class _Pass:
    """One pass of list scheduling over a region.

    A node's rank is its place in the base order, counted in the direction of scheduling.
    """

    def __init__(
        self,
        base: RegionSchedule,
        latencies: Latencies,
        policy: Policy,
        limit: Pressure,
        query: PressureQuery,
    ) -> None:
        graph, bottom_up = base.graph, policy.bottom_up
        self.graph = graph
        self.first = graph.region.first
        self.latencies = latencies
        self.policy = policy
        self.limit = limit
        self.query = query
        self.sequence = backwards(base.nodes) if bottom_up else base.nodes
        self.rank = positions(self.sequence)
        self.front: i64 = 0  # the first rank that is unplaced; its node is always ready
        self.horizon: i64 = 0  # the first rank that is out of reach
        self.waiting = (graph.successors if bottom_up else graph.predecessors).counts()
        self.urgency = filled(graph.size, 0)  # by node; less is more urgent
        if policy.by_deadline or policy.by_path:
            self.urgency = deadlines(graph, latencies, self.sequence, bottom_up, policy.by_deadline)
        self.ready = filled(graph.size, 0)  # urgency above rank, the most urgent last
        self.ready_count: i64 = 0
        self.cluster: i64 = -1  # of the node placed last
        self.ready_in_cluster = filled(graph.size + 1 if policy.cluster else 0, 0)
        self.clock = IssueClock(latencies, bottom_up)
        self.operands_at = filled(graph.size, 0)
        for node in range(graph.size if bottom_up else 0):
            leaves_result = graph.values.leaves_result[node]
            self.operands_at[node] = latencies.result[self.first + node] * leaves_result
        peaks = base.peaks() if policy.guarded else vec[i64]()
        self.guard = PressureGuard(backwards(peaks) if bottom_up else peaks[:], limit)
        self.is_confined = False

    def run(self) -> RegionSchedule:
        graph, policy, query = self.graph, self.policy, self.query
        sequence, waiting, ready, size = self.sequence, self.waiting, self.ready, graph.size
        reach = i64(_GUARDED_REACH) if policy.guarded else size
        order, peaks = filled(size, 0), filled(size, 0)
        for step in range(size):
            while self.horizon < min(self.front + reach, size) and self.ready_count < _MOST_READY:
                if waiting[sequence[self.horizon]] == 0:
                    self._admit(sequence[self.horizon])
                self.horizon += 1
            self.ready_count = last = self.ready_count - 1
            index = self._pick(last) if last else last
            rank = ready[index] & _RANK
            for later in range(index, last):
                ready[later] = ready[later + 1]
            node = sequence[rank]
            change = query.change(node)
            position = size - 1 - step if policy.bottom_up else step
            order[position], peaks[position] = node, self._peak_at(node, change)
            query.place(node, change)
            waiting[node] = _PLACED
            if policy.guarded and rank != self.front:
                self.guard.take(self.front, rank, change)
            while self.front < size and waiting[sequence[self.front]] == _PLACED:
                self.front += 1
            self._release(node, step + 1)
        result = RegionSchedule(graph, order, peaks)
        result.is_confined = self.is_confined
        return result

    def _pick(self, last: i64) -> i64:
        """The index of the most urgent node among those of least penalty that have room."""
        policy, least = self.policy, i64(0)
        if policy.cluster and (self.cluster < 0 or self.ready_in_cluster[self.cluster] == 0):
            least = policy.cluster
        best: i64 = -1
        best_penalty = _WORST
        for index in range(last, max(last - _MOST_COMPARED, -1), -1):
            rank = self.ready[index] & _RANK
            node, penalty = self.sequence[rank], least
            if policy.stall:
                start = self.clock.earliest(self.first + node, self.operands_at[node])
                penalty += policy.stall * min(start - self.clock.now, MOST_STALL)
            if policy.cluster and not least and self.graph.cluster[node] != self.cluster:
                penalty += policy.cluster
            if policy.weighs_pressure:
                penalty += self._pressure_penalty(node)
            if penalty < best_penalty and (not policy.guarded or self._has_room(node, rank)):
                best, best_penalty = index, penalty
                if penalty == least:
                    break
        while best < 0:
            if self.ready[last] & _RANK == self.front:
                best = last
            last -= 1
        return best

    def _pressure_penalty(self, node: NodeId) -> i64:
        policy, change = self.policy, self.query.change(node)
        if policy.excess:
            over = saturating_sub(self.query.current + change, self.limit)
            excess = 4 * (vgprs(over) + agprs(over)) + sgprs(over)
            return policy.excess * min(excess, MOST_EXCESS)
        scalars_are_scarce = sgprs(self.query.current) + _SCALAR_WARNING > sgprs(self.limit)
        growth = weighted_change(change, scalars_are_scarce)
        if policy.grows:
            return policy.grows if growth > 0 else i64(0)
        return policy.growth * max(0, min(growth + MOST_GROWTH // 2, MOST_GROWTH))

    def _has_room(self, node: NodeId, rank: Position) -> bool:
        if rank == self.front:
            return True
        change = self.query.change(node)
        if self.guard.refusal(self.front, rank, change, self._peak_at(node, change)) == ALLOWED:
            return True
        self.is_confined = True
        return False

    def _peak_at(self, node: NodeId, change: Pressure) -> Pressure:
        now, beyond = self.query.current, self.query.current + change
        if self.policy.bottom_up:
            return self.graph.values.peak_at(node, beyond, now)
        return self.graph.values.peak_at(node, now, beyond)

    def _release(self, node: NodeId, placed: i64) -> None:
        """Issues the node, and admits those that waited only for it."""
        policy, waiting, operands_at = self.policy, self.waiting, self.operands_at
        onward = self.graph.predecessors if policy.bottom_up else self.graph.successors
        start = self.clock.issue(self.first + node, operands_at[node]) if policy.stall else i64(0)
        if policy.cluster:
            self.cluster = self.graph.cluster[node]
            self.ready_in_cluster[self.cluster] -= 1
        for edge in range(onward.start[node], onward.start[node + 1]):
            other = onward.node[edge]
            if policy.stall:
                result = self.latencies.result[self.first + (other if policy.bottom_up else node)]
                operands_at[other] = max(
                    operands_at[other], start + delay(onward.wait[edge], result)
                )
            waiting[other] -= 1
            if waiting[other] == 0:
                if policy.by_age:
                    self.urgency[other] = -placed
                if self.rank[other] < self.horizon:
                    self._admit(other)

    def _admit(self, node: NodeId) -> None:
        ready, at = self.ready, self.ready_count
        key = self.urgency[node] << _RANK_BITS | self.rank[node]
        while at and ready[at - 1] < key:
            ready[at] = ready[at - 1]
            at -= 1
        ready[at] = key
        self.ready_count += 1
        if self.policy.cluster:
            self.ready_in_cluster[self.graph.cluster[node]] += 1
