"""Dependences through memory and side effects."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.dag.alias import Access, may_overlap
from scheduler_core.dag.edges import ORDER, RESULT, Edges
from scheduler_core.dag.regions import Region
from scheduler_core.mir.function import Function
from scheduler_core.support.kinds import NodeId
from scheduler_core.target.instructions import FENCE, FP_EXCEPTION, LOAD, SIDE_EFFECTS, STORE

# A store that finds this many accesses to compare with becomes a barrier, so work stays linear.
_MOST_TRACKED: Final = 512


def add_memory_edges(
    function: Function, region: Region, facts: MemoryFacts, edges: Edges, fenced: i64
) -> None:
    """Orders the accesses of a region that may not change places.

    `fenced` has the flags of the accesses whose end a fence waits for.
    """
    chain = _Chain(function, region, facts, edges)
    for node in range(region.size):
        flags = function.flags[region.first + node]
        if flags & SIDE_EFFECTS:
            chain.add_barrier(node, fenced if flags & FENCE else i64(0))
        elif flags & (LOAD | STORE):
            chain.add_access(node, flags & STORE != 0)
        elif flags & FP_EXCEPTION:
            chain.add_between_barriers(node)
    if facts.compiler.kept:
        nodes = {function.id_of(region.first + at): at for at in range(int(region.size))}
        for instruction, later in nodes.items():
            for earlier in facts.compiler.kept.get(instruction, []):
                edges.add(nodes.get(earlier, -1), later, ORDER)


@final
class _Chain:
    """The latest barrier, and what came after it."""

    def __init__(
        self, function: Function, region: Region, facts: MemoryFacts, edges: Edges
    ) -> None:
        self._function = function
        self._first = region.first
        self._facts = facts
        self._edges = edges
        self._barrier: i64 = -1
        self._since_barrier = vec[i64]()
        self._loads: list[Access] = []
        self._stores: list[Access] = []

    def add_barrier(self, node: NodeId, awaited: i64) -> None:
        self.add_between_barriers(node)
        for earlier in self._since_barrier:
            waits = self._function.flags[self._first + earlier] & awaited != 0
            self._edges.add(earlier, node, RESULT if waits else ORDER)
        self._barrier = node
        self._since_barrier = vec[i64]()
        self._loads, self._stores = [], []

    def add_between_barriers(self, node: NodeId) -> None:
        self._edges.add(self._barrier, node, ORDER)
        self._since_barrier = append(self._since_barrier, node)

    def add_access(self, node: NodeId, stores: bool) -> None:
        number = self._function.id_of(self._first + node)
        use = self._facts.use(number)
        ordered, constant = not use.operands, not stores
        for operand in use.operands:
            ordered = ordered or operand.ordered
            constant = constant and operand.constant
        if ordered or (stores and len(self._loads) + len(self._stores) >= _MOST_TRACKED):
            self.add_barrier(node, 0)
        elif not constant:
            access = Access(node, number, use, self._function.opcodes[self._first + node])
            self.add_between_barriers(node)
            self._follow(self._stores, access)
            if stores:
                self._follow(self._loads, access)
            (self._stores if stores else self._loads).append(access)

    def _follow(self, earlier: list[Access], access: Access) -> None:
        for other in earlier:
            if may_overlap(other, access, self._facts):
                self._edges.add(other.node, access.node, ORDER)
