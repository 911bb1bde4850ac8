"""The built-in pipelines that `IGLP_OPT` asks for, as in LLVM's IGroupLP, sized to a region."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph, Links
from scheduler_core.dag.mutations.classes import (
    DS,
    DS_READ,
    DS_WRITE,
    MFMA,
    VALU,
    VMEM_READ,
    classes_of,
)
from scheduler_core.dag.mutations.pipelines import Group
from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import filled

_HEAD_START: Final = 4  # LDS reads ahead of the first MFMA, and MFMAs whose reads may be among them


def iglp_pipelines(function: Function, graph: Graph, variant: int) -> list[list[Group]]:
    gemm = _Gemm(function, graph)
    return [gemm.small()] if variant == 0 else gemm.single_wave()


@final
class _Gemm:
    """A region, read as one trip of a GEMM's loop."""

    def __init__(self, function: Function, graph: Graph) -> None:
        self._function = function
        self._graph = graph
        self._mfmas = self._all(MFMA)

    def small(self) -> list[Group]:
        """The groups of variant 0. Spare rounds let an MFMA wait for more than two reads."""
        return [Group(MFMA, 1), Group(DS, 2)] * (3 * len(self._mfmas))

    def single_wave(self) -> list[list[Group]]:
        """The groups of variant 1: an MFMA behind each LDS read and each step of refilling LDS."""
        reads = self._all(DS_READ)
        feeds = self._ancestors(self._mfmas[:_HEAD_START])
        opening = Group(DS_READ, _HEAD_START, only=[read for read in reads if feeds[read]])
        groups = [opening, Group(MFMA, 1)]
        groups += [Group(DS_READ, 1), Group(MFMA, 1)] * max(len(reads) - _HEAD_START, 0)

        writes = [write for write in self._all(DS_WRITE) if not self._is(write, DS_READ)]
        permuted = [write for write in writes if self._permutes(write)]
        batches = self._batches(permuted)
        for batch in batches:
            groups += self._refill(batch) if len(batch) == 1 else []
        plain = [Group(DS_WRITE, 1), _loads(None), Group(MFMA, 1)]
        groups += plain * (len(writes) - len(permuted))
        for batch in batches:
            groups += self._refill(batch) if len(batch) == 2 else []
        if not permuted:
            return [groups]
        return [groups, [Group(MFMA, 1), Group(VALU, 2)] * len(self._mfmas)]

    def _batches(self, writes: list[int]) -> list[list[int]]:
        """Pairs the writes for which the same loads wait, since those reuse their registers."""
        batches: list[list[int]] = []
        single: dict[tuple[int, ...], list[int]] = {}
        for write in writes:
            loads = tuple(self._reloads(write))
            if loads and loads in single:
                single.pop(loads).append(write)
            else:
                batches.append([write])
                single[loads] = batches[-1]
        return batches

    def _refill(self, writes: list[int]) -> list[Group]:
        """The groups that permute, write, and load the next trip's data into freed registers."""
        groups: list[Group] = []
        for write in writes:
            groups += [Group(VALU, 4, only=self._permutes(write)), Group(DS_WRITE, 1, only=[write])]
            groups += [Group(MFMA, 1)] if len(writes) > 1 else []
        return groups + [_loads(self._reloads(writes[-1])), Group(MFMA, 1)] * 2

    def _permutes(self, write: int) -> list[int]:
        opcodes, first = self._function.opcodes, self._graph.region.first
        sources = _linked(self._graph.predecessors, write)
        return [node for node in sources if opcodes[first + node].name == "V_PERM_B32_e64"]

    def _reloads(self, write: int) -> list[int]:
        """The loads that overwrite what the write's permutes read."""
        successors = self._graph.successors
        later = {node for permute in self._permutes(write) for node in _linked(successors, permute)}
        return sorted([node for node in later if self._is(node, VMEM_READ)])

    def _ancestors(self, nodes: list[int]) -> vec[i64]:
        """Marks with 1 each node that one of `nodes` depends on."""
        found = filled(self._graph.size, 0)
        pending = nodes.copy()
        while pending:
            for earlier in _linked(self._graph.predecessors, pending.pop()):
                if not found[earlier]:
                    found[earlier] = 1
                    pending.append(earlier)
        return found

    def _all(self, mask: int) -> list[int]:
        return [node for node in range(int(self._graph.size)) if self._is(node, mask)]

    def _is(self, node: int, mask: int) -> bool:
        return classes_of(self._function.flags[self._graph.region.first + node]) & mask != 0


def _loads(only: list[int] | None) -> Group:
    return Group(VMEM_READ, 4, only=only, by_dwords=True)


def _linked(links: Links, node: int) -> list[int]:
    return [int(other) for other in links.node[links.start[node] : links.start[node + 1]]]
