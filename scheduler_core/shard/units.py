"""A module as units of work, their digests, and batches of them."""

from typing import Final, final

from scheduler_core.ir.analysis.call_order import CallOrder
from scheduler_core.ir.analysis.symbols import SymbolGraph
from scheduler_core.shard.coupling import DependencyGraph
from scheduler_core.shard.digest import Hasher, digest_of
from scheduler_core.support.graph_walks import reachable, strongly_connected

# LLVM's MIR printer walks the whole module once for each function that it prints.
_MOST_FUNCTIONS: Final = 64


@final
class UnitGraph:
    """The components of the needs graph, numbered so that each comes after all that it needs."""

    def __init__(self, graph: SymbolGraph, order: CallOrder, needs: DependencyGraph) -> None:
        self._graph = graph
        self._order = order
        components = strongly_connected(needs.edges, list(range(len(needs.edges))))
        self.unit_of = [0] * len(needs.edges)
        for unit, nodes in enumerate(components):
            for node in nodes:
                self.unit_of[node] = unit
        count = len(graph.symbols)
        self.members = [sorted([node for node in nodes if node < count]) for nodes in components]
        self.costs = [sum([graph.symbols[n].cost for n in members]) for members in self.members]
        self._dependencies = [
            list({self.unit_of[need] for node in nodes for need in needs.edges[node]} - {unit})
            for unit, nodes in enumerate(components)
        ]
        self._solitary = self.unit_of[needs.solitary] if needs.solitary >= 0 else -1

    def closure(self, units: list[int]) -> list[int]:
        """The symbols of these units and of all that they need, in module order."""
        return sorted(
            [n for unit in reachable(self._dependencies, units) for n in self.members[unit]]
        )

    def digests(self, with_lines: bool) -> list[str]:
        """Each covers its unit and, through their digests, all the units that it needs."""
        hasher = Hasher(self._graph, with_lines)
        module = hasher.module()
        symbols = self._graph.symbols
        digests: list[str] = []
        for unit, members in enumerate(self.members):
            own = [hasher.symbol(symbols[n]) for n in members]
            entries = [symbols[n].token for n in members if n in self._order.cycle_entries]
            needed = sorted([digests[need] for need in self._dependencies[unit]])
            digests.append(digest_of([module, *own, *entries, *needed]))
        return digests

    def batches(self, wanted: list[int], cost: int, bound_functions: bool) -> list[list[int]]:
        """Group the wanted units into shards of about this cost, the largest first.

        Callers go first and take along the wanted units that they need. A batch stays open until
        its own cost matches that of what it only carries, so all batches together, the last
        aside, cost at most twice the module. The last may join one that has its callees.
        """
        pending = set(wanted)
        batches: list[_Batch] = []
        if self._solitary in pending:
            pending.remove(self._solitary)
            batches.append(_Batch())
            self._add(self._solitary, {self._solitary}, batches[-1])
        alone = len(batches)
        batch = _Batch()
        for unit in sorted(pending, reverse=True):
            if unit in pending:
                self._add(unit, pending, batch)
                full = batch.own >= cost or (bound_functions and batch.size >= _MOST_FUNCTIONS)
                if full and batch.own >= batch.carried:
                    batches.append(batch)
                    batch = _Batch()
        if batch.units and not self._join_its_callees(batch, batches[alone:]):
            batches.append(batch)
        batches.sort(key=_Batch.total, reverse=True)
        return [batch.units for batch in batches]

    def _join_its_callees(self, last: "_Batch", others: list["_Batch"]) -> bool:
        """Moves its units into the batch that has most of its code, if one has over half of that.

        Otherwise a small kernel that is left over would have a large callee compiled once more.
        """
        shared = [sum([self.costs[unit] for unit in last.present & o.present]) for o in others]
        if not shared or 2 * max(shared) <= last.total():
            return False
        host = others[shared.index(max(shared))]
        host.units += last.units
        host.own += last.total() - max(shared)
        return True

    def _add(self, root: int, pending: set[int], batch: "_Batch") -> None:
        batch.present.add(root)
        stack = [root]
        while stack:
            unit = stack.pop()
            if unit in pending:
                pending.remove(unit)
                batch.units.append(unit)
                batch.own += self.costs[unit]
                batch.size += len(self.members[unit])
            else:
                batch.carried += self.costs[unit]
            for need in self._dependencies[unit]:
                if need not in batch.present:
                    batch.present.add(need)
                    stack.append(need)


@final
class _Batch:
    def __init__(self) -> None:
        self.units: list[int] = []
        self.present: set[int] = set()
        self.own = 0
        self.carried = 0
        self.size = 0

    def total(self) -> int:
        return self.own + self.carried
