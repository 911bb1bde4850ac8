"""Groups of instructions that run best side by side. They are a preference, never a rule."""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.analysis.pressure import sgprs
from scheduler_core.dag.regions import Region
from scheduler_core.dag.values import Values
from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId
from scheduler_core.target.instructions import EXPORT, LOAD, READS_CARRY, STORE


def find_clusters(
    function: Function, region: Region, facts: MemoryFacts, values: Values, cluster_stores: bool
) -> vec[i64]:
    """The cluster of each node, named after one of its nodes, or -1."""
    cluster = filled(region.size, -1)
    # By address base: the offset, node and dwords of each access.
    neighbours: dict[int, list[tuple[int, int, int]]] = {}
    first_export: i64 = -1
    for node in range(region.size):
        flags = function.flags[region.first + node]
        kind = flags & (LOAD | STORE)
        if flags & EXPORT:
            first_export = node if first_export < 0 else first_export
            cluster[node] = first_export
        elif kind == LOAD or (kind == STORE and cluster_stores):
            use = facts.use(function.id_of(region.first + node))
            dwords = sum([(operand.size + 3) // 4 for operand in use.operands])
            if dwords > 0:
                base = 2 * use.neighbours + (kind == STORE)
                neighbours.setdefault(base, []).append((use.offset, node, dwords))
        elif flags & READS_CARRY:
            _join_carry(node, values, cluster)
    if neighbours:
        most = function.document.field("maxMemoryClusterDWords") or ""
        for accesses in neighbours.values():
            _join_neighbours(sorted(accesses), int(most) if most.isdecimal() else 8, cluster)
    return cluster


def _join_carry(node: NodeId, values: Values, cluster: vec[i64]) -> None:
    for value in values.reads.of(node):
        definer = values.definer[value]
        only_reader = values.readers.count(value) == 1
        if definer >= 0 and sgprs(values.weight[value]) and only_reader and cluster[definer] < 0:
            cluster[node] = cluster[definer] = definer


def _join_neighbours(
    accesses: list[tuple[int, int, int]], most_dwords: int, cluster: vec[i64]
) -> None:
    leader, total = -1, most_dwords
    for _, node, dwords in accesses:
        if total + dwords > most_dwords:
            leader, total = node, 0
        else:
            cluster[node] = cluster[leader] = leader
        total += dwords
