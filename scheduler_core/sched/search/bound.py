"""A lower bound on the pressure of every legal order of a region.

Just before a node issues, the nodes already placed include its ancestors, exclude it and its
descendants, and are closed under dependences. The least pressure over all such sets is a
minimum cut, and every order must pass through one of them. The same holds just after the node.
Any flow is at most that cut, so stopping early leaves the bound sound.
"""

from typing import Final, final

from librt.vecs import append, pop, vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph, Links
from scheduler_core.sched.search.weights import Weights
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import NodeId, ValueId

_ENDLESS: Final = 1 << 40
_PLACED: Final = 1
_UNPLACED: Final = 2


def pressure_bound(graph: Graph, weights: Weights, order: vec[i64], probes: i64) -> i64:
    """Probes the peak of each of `probes` stretches of `order`, if that could raise the bound."""
    bound = max(weights.top, weights.count(graph.values.bottom))
    profile = graph.values.profile(order)
    stretches = min(probes, graph.size)
    peaks = [(-1, 0)] * stretches
    for position in range(graph.size):
        stretch = position * stretches // graph.size
        peaks[stretch] = max(peaks[stretch], (weights.count(profile[position]), order[position]))
    for pressure, node in sorted(peaks, reverse=True):
        if pressure > bound:
            bound = max(bound, _least_at(graph, weights, node, True) + weights.unread[node])
        if pressure > bound:
            bound = max(bound, _least_at(graph, weights, node, False) + weights.early_clobber[node])
    return bound


def _least_at(graph: Graph, weights: Weights, node: NodeId, is_placed: bool) -> i64:
    side = filled(graph.size, 0)
    _mark(graph.predecessors, node, side, _PLACED)
    _mark(graph.successors, node, side, _UNPLACED)
    side[node] = _PLACED if is_placed else _UNPLACED
    return _Network(graph, weights, side).least_pressure()


def _mark(links: Links, start: i64, side: vec[i64], mark: i64) -> None:
    pending = vec[i64]([start])
    while len(pending):
        pending, node = pop(pending)
        for edge in range(links.start[node], links.start[node + 1]):
            if side[links.node[edge]] == 0:
                side[links.node[edge]] = mark
                pending = append(pending, links.node[edge])


@final
class _Network:
    """Vertices are the undecided nodes, the values, a source (placed) and a sink (unplaced).

    Arcs 2n and 2n + 1 are each other's reverse.
    """

    def __init__(self, graph: Graph, weights: Weights, side: vec[i64]) -> None:
        self._side = side
        self._source = graph.size + len(weights.of_value)
        self._sink = self._source + 1
        self._tail, self._head, self._room = vec[i64](), vec[i64](), vec[i64]()
        self._certain = weights.top  # what is live whichever way the undecided nodes go
        for value in range(len(weights.of_value)):
            if weights.of_value[value]:
                self._add_value(graph, value, weights.of_value[value])
        earlier = graph.predecessors
        for node in range(graph.size):
            for edge in range(earlier.start[node], earlier.start[node + 1]):
                if side[node] == 0 and side[earlier.node[edge]] == 0:
                    self._add_arc(node, earlier.node[edge], _ENDLESS)

    def least_pressure(self) -> i64:
        arcs = Buckets(self._sink + 1, self._tail, counting(len(self._tail)))
        total = self._certain
        while True:
            pushed = self._push_along_tree(arcs)
            if pushed == 0:
                return total
            total += pushed

    def _add_value(self, graph: Graph, value: ValueId, weight: i64) -> None:
        values = graph.values
        definer = values.definer[value]
        if definer < 0:
            self._certain -= weight
        start = self._vertex(definer) if definer >= 0 else self._source
        if start == self._sink:
            return
        readers = values.readers.of(value)
        outlives = values.live_out[value] != 0
        for reader in readers:
            outlives = outlives or self._side[reader] == _UNPLACED
        if outlives and start == self._source:
            self._certain += weight
        elif outlives:
            self._add_arc(start, self._sink, weight)
        else:
            self._add_arc(start, graph.size + value, weight)
            for reader in readers:
                if self._side[reader] == 0:
                    self._add_arc(graph.size + value, reader, _ENDLESS)

    def _vertex(self, node: NodeId) -> i64:
        if self._side[node] == 0:
            return node
        return self._source if self._side[node] == _PLACED else self._sink

    def _add_arc(self, tail: i64, head: i64, room: i64) -> None:
        self._tail = append(append(self._tail, tail), head)
        self._head = append(append(self._head, head), tail)
        self._room = append(append(self._room, room), 0)

    def _push_along_tree(self, arcs: Buckets) -> i64:
        """One breadth-first search, then flow along every path that it found to the sink."""
        reached_by = filled(self._sink + 1, -1)
        queue = vec[i64]([self._source])
        pushed: i64 = 0
        index: i64 = 0
        while index < len(queue):
            vertex = queue[index]
            index += 1
            for at in range(arcs.start[vertex], arcs.start[vertex + 1]):
                arc = arcs.items[at]
                head = self._head[arc]
                if self._room[arc] == 0 or head == self._source:
                    continue
                if head == self._sink:
                    pushed += self._push(arc, reached_by)
                elif reached_by[head] < 0:
                    reached_by[head] = arc
                    queue = append(queue, head)
        return pushed

    def _push(self, last_arc: i64, reached_by: vec[i64]) -> i64:
        amount: i64 = _ENDLESS
        arc = last_arc
        while arc >= 0 and amount:
            amount = min(amount, self._room[arc])
            arc = reached_by[self._tail[arc]]
        arc = last_arc
        while arc >= 0 and amount:
            self._room[arc] -= amount
            self._room[arc ^ 1] += amount
            arc = reached_by[self._tail[arc]]
        return amount
