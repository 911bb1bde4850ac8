"""Puts scalar work, not vector work, behind each MFMA, as LLVM's FillMFMAShadowMutation did.

It walks an order of the region and holds scalar instructions back. When it reaches an MFMA, it
takes as many of them as the shadow has slots, from above or below, whose inputs are there.
Invariant: a node is taken only after all that it depends on, and every new edge leads from a
taken node to one that is not. So the nodes in the order of taking prove that there is no cycle.
"""

from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.dag.edges import ORDER, Edges
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.mutations.mutation import mutated
from scheduler_core.mir.function import Function
from scheduler_core.sched.postra.shadow import is_scalar_work, shadow_length
from scheduler_core.support.arrays import positions
from scheduler_core.support.kinds import NodeId
from scheduler_core.target.instructions import LOAD, MATRIX, SIDE_EFFECTS, STORE, VALU

_TAKEN: Final = -1


def fill_shadows(
    function: Function, graph: Graph, order: vec[i64], open_slots: i64, *, delay_memory: bool
) -> tuple[Graph, vec[i64]]:
    """The graph with the mutation's edges, and an order of it that is close to `order`.

    `open_slots` are left of a shadow that began above the region.
    With `delay_memory`, a memory access may go behind an MFMA along with its scalar inputs.
    """
    urgent = MATRIX | SIDE_EFFECTS | (0 if delay_memory else LOAD | STORE)
    walk = _Walk(function, graph, order)
    walk.run(open_slots, urgent)
    return mutated(graph, walk.edges, walk.cluster), walk.taken


@final
class _Walk:
    def __init__(self, function: Function, graph: Graph, order: vec[i64]) -> None:
        self.edges = Edges(graph.size)
        self.cluster = graph.cluster[:]  # an MFMA and its fillers become one
        self.taken = vec[i64]()
        self._function = function
        self._graph = graph
        self._flags = function.flags[graph.region.first : graph.region.end]
        self._order = order
        self._position = positions(order)
        self._reached: i64 = -1  # a position
        self._waiting = graph.predecessors.counts()  # by node: those not yet taken
        self._scalars: list[int] = []  # a heap of the positions of those that are ready
        self._delayed: list[int] = []  # the same for others that the walk has passed
        self._fillers = vec[i64]()  # of the latest MFMA

    def run(self, open_slots: i64, urgent: i64) -> None:
        """Nodes with an `urgent` flag keep their turn, and take what was held back with them."""
        for node in self._order:
            self._offer(node)
        self._take_scalars(open_slots)
        for position in range(self._graph.size):
            self._reached = position
            node = self._order[position]
            if self._flags[node] & urgent:
                self._force(node)
                self._fill(node)
            else:
                self._offer(node)
            while self._delayed:
                self._take(self._order[heappop(self._delayed)])
        for node in self._order:
            self._take(node)

    def _fill(self, mfma: i64) -> None:
        slots = shadow_length(self._function, self._graph.region.first + mfma)
        if slots == 0:
            return
        for filler in self._fillers:
            self.edges.add(filler, mfma, ORDER)
        self._take_scalars(slots)
        successors = self._graph.successors
        for filler in self._fillers:
            self.cluster[mfma] = self.cluster[filler] = mfma
            self.edges.add(mfma, filler, ORDER)
            for later in successors.node[successors.start[mfma] : successors.start[mfma + 1]]:
                if self._flags[later] & VALU:
                    self.edges.add(filler, later, ORDER)

    def _take_scalars(self, slots: i64) -> None:
        self._fillers = vec[i64]()
        while self._scalars and len(self._fillers) < slots:
            filler = self._order[heappop(self._scalars)]
            if self._waiting[filler] != _TAKEN:
                self._take(filler)
                self._fillers = append(self._fillers, filler)

    def _force(self, node: NodeId) -> None:
        """Takes the node, and first whatever it still waits for."""
        predecessors = self._graph.predecessors
        needed = {int(self._position[node])}
        pending = [int(node)]
        while pending:
            later = pending.pop()
            for edge in range(predecessors.start[later], predecessors.start[later + 1]):
                earlier = predecessors.node[edge]
                if self._waiting[earlier] != _TAKEN and self._position[earlier] not in needed:
                    needed.add(self._position[earlier])
                    pending.append(earlier)
        for position in sorted(needed):
            self._take(self._order[position])

    def _take(self, node: NodeId) -> None:
        if self._waiting[node] == _TAKEN:
            return
        self._waiting[node] = _TAKEN
        self.taken = append(self.taken, node)
        successors = self._graph.successors
        for edge in range(successors.start[node], successors.start[node + 1]):
            self._waiting[successors.node[edge]] -= 1
            self._offer(successors.node[edge])

    def _offer(self, node: NodeId) -> None:
        if self._waiting[node] != 0:
            return
        position = self._position[node]
        passed = position <= self._reached
        if is_scalar_work(self._flags[node]):
            if passed or not self._awaits_load(node):
                heappush(self._scalars, int(position))
        elif passed:
            heappush(self._delayed, int(position))

    def _awaits_load(self, node: NodeId) -> bool:
        """Whether it reads a load's result. Hoisting it would bring the wait up with it."""
        predecessors = self._graph.predecessors
        for edge in range(predecessors.start[node], predecessors.start[node + 1]):
            if predecessors.wait[edge] and self._flags[predecessors.node[edge]] & LOAD:
                return True
        return False
