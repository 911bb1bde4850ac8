"""Groups of instructions that are to run one after the other, as in IGroupLP's PipelineSolver.

Instructions are assigned in topological order, each to the first group that has room for it.
Invariant: no assigned instruction depends, however indirectly, on one in a later group. Every new
edge leads to a later group, so none can close a cycle. An instruction without a group stays free.
"""

from bisect import bisect_right
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.edges import ORDER, Edges
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.mutations.classes import classes_of
from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId
from scheduler_core.target.registers import count_registers

_NO_MARKER: Final = 1 << 40  # below every node


@final
class Group:
    """Up to `room` instructions, or dwords of their results, of the classes in `mask`.

    They come from above the node `marker`, and from among the nodes `only` if those are given.
    """

    def __init__(
        self,
        mask: int,
        room: int,
        *,
        marker: int = _NO_MARKER,
        only: list[int] | None = None,
        by_dwords: bool = False,
    ) -> None:
        self.mask = mask
        self.room = room
        self.marker = marker
        self.only = only
        self.by_dwords = by_dwords


def pipeline_edges(function: Function, graph: Graph, groups: list[Group]) -> Edges:
    """A marker ends up between its group and the next, where a later scheduler reads the same."""
    members: list[list[int]] = [[] for _ in groups]
    assignment = _best_assignment(function, graph, groups)
    for node in range(graph.size):
        if assignment[node] >= 0:
            members[assignment[node]].append(node)
    edges = Edges(graph.size)
    previous: list[int] = []
    for index, group in enumerate(groups):
        for stage in (members[index], [] if group.marker == _NO_MARKER else [group.marker]):
            for later in stage:
                for earlier in previous:
                    edges.add(earlier, later, ORDER)
            previous = stage or previous
    return edges


def _best_assignment(function: Function, graph: Graph, groups: list[Group]) -> vec[i64]:
    """Assigns in order, as LLVM does, unless more nodes get a group when scarce classes go first.

    That keeps, say, the arithmetic for an address out of a VALU group behind its load's group.
    """
    classes = filled(graph.size, 0)
    population: dict[int, int] = {}
    for node in range(graph.size):
        classes[node] = classes_of(function.flags[graph.region.first + node])
        population[classes[node]] = population.get(classes[node], 0) + 1
    rooms: dict[int, int] = {}
    for group in groups:
        rooms[group.mask] = rooms.get(group.mask, 0) + group.room
    plentiful = {
        mask
        for mask, room in rooms.items()
        if sum([count for kind, count in population.items() if kind & mask]) > room
    }
    together = _PipelineSolver(function, graph, classes, groups)
    together.fill(set(rooms))
    if len(plentiful) in (0, len(rooms)):
        return together.assignment
    apart = _PipelineSolver(function, graph, classes, groups)
    apart.fill(set(rooms) - plentiful)
    apart.fill(plentiful)
    return apart.assignment if apart.assigned > together.assigned else together.assignment


@final
class _PipelineSolver:
    def __init__(
        self, function: Function, graph: Graph, classes: vec[i64], groups: list[Group]
    ) -> None:
        self.assignment = filled(graph.size, -1)  # by node: its group
        self.assigned = 0
        self._function = function
        self._graph = graph
        self._classes = classes
        self._groups = groups
        self._markers = [group.marker for group in groups]
        self._reserved: dict[int, list[int]] = {}  # by node: the groups that name it
        for index, group in enumerate(groups):
            for node in group.only or []:
                self._reserved.setdefault(node, []).append(index)
        self._room: list[int] = []
        # By classes, then by group: a group up to which none is open to those classes.
        self._skips: dict[int, list[int]] = {}

    def fill(self, masks: set[int]) -> None:
        """Fills the groups that have one of these masks."""
        self._room = [group.room if group.mask in masks else 0 for group in self._groups]
        self._skips = {}
        successors = self._graph.successors
        earliest, latest = filled(self._graph.size, 0), self._latest_groups()
        for node in self._graph.input_order:
            if self.assignment[node] < 0:
                first = max(int(earliest[node]), bisect_right(self._markers, node))
                self._assign(node, first, latest[node])
            level = max(earliest[node], self.assignment[node])
            for edge in range(successors.start[node], successors.start[node + 1]):
                earliest[successors.node[edge]] = max(earliest[successors.node[edge]], level)

    def _latest_groups(self) -> vec[i64]:
        """For each node, the first group with a member that depends on it, or else the last."""
        graph, predecessors = self._graph, self._graph.predecessors
        latest = filled(graph.size, len(self._groups) - 1)
        for position in range(graph.size - 1, -1, -1):
            node = graph.input_order[position]
            level = self.assignment[node] if self.assignment[node] >= 0 else latest[node]
            for edge in range(predecessors.start[node], predecessors.start[node + 1]):
                latest[predecessors.node[edge]] = min(latest[predecessors.node[edge]], level)
        return latest

    def _assign(self, node: int, first: int, last: int) -> None:
        index = self._first_open(node, first)
        while index <= last:
            group = self._groups[index]
            size = self._dwords(node) if group.by_dwords else 1
            fits = size <= self._room[index] or self._room[index] == group.room
            self._room[index] -= size  # what does not fit closes the group
            if fits:
                self.assignment[node] = index
                self.assigned += 1
                return
            index = self._first_open(node, index)

    def _first_open(self, node: int, first: int) -> int:
        """The number of groups if there is none."""
        found = self._first_open_to_all(self._classes[node], first)
        for index in self._reserved.get(node, []):
            if first <= index < found and self._room[index] > 0:
                return index
        return found

    def _first_open_to_all(self, classes: int, first: int) -> int:
        groups = self._groups
        skips = self._skips.get(classes)
        if skips is None:
            skips = self._skips[classes] = list(range(1, len(groups) + 1))
        found = first
        while found < len(groups):
            group = groups[found]
            if group.mask & classes and group.only is None and self._room[found] > 0:
                break
            found = skips[found]
        while first < found:
            passed = first
            first = skips[passed]
            skips[passed] = found
        return found

    def _dwords(self, node: NodeId) -> int:
        function = self._function
        instruction = self._graph.region.first + node
        operand = function.first_operand[instruction]
        if operand == function.first_operand[instruction + 1] or not function.role[operand] & DEF:
            return 1
        register = function.register[operand]
        if register < 0:
            return len(function.physical[~register].units)
        return count_registers(function.lanes[operand])
