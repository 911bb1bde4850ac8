"""Turns a region's markers into edges, so that no strategy has to know of them."""

from typing import Final

from scheduler_core.dag.edges import ORDER, Edges
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.mutations.classes import NAMED, barred_by, classes_of
from scheduler_core.dag.mutations.iglp import iglp_pipelines
from scheduler_core.dag.mutations.mutation import mutated
from scheduler_core.dag.mutations.pipelines import Group, pipeline_edges
from scheduler_core.dag.regions import Region
from scheduler_core.mir.function import Function
from scheduler_core.mir.markers import BARRIER, GROUP_BARRIER, IGLP
from scheduler_core.support.kinds import NodeId

# Each pipeline costs a few passes over the graph. Groups with further ids stay empty.
_MOST_PIPELINES: Final = 64


def add_barrier_edges(function: Function, region: Region, edges: Edges) -> None:
    """All that markers ask for without pointing against the input order."""
    if region.unmodelled_iglp:
        for node in range(1, region.size):
            edges.add(node - 1, node, ORDER)
        return
    barriers = {
        int(marker.instruction - region.first): int(barred_by(marker.operands[0]))
        for marker in region.markers
        if marker.name == BARRIER
    }
    if barriers:
        _chain(list(barriers), edges)
        _keep_sides(function, region, barriers, edges, downward=True)
        _keep_sides(function, region, barriers, edges, downward=False)
    # An IGLP_OPT counts only as a region's last marker, and must do the same for llc after us.
    last = region.markers[-1]
    for marker in region.markers:
        if IGLP in (marker.name, last.name):
            edges.add(marker.instruction - region.first, last.instruction - region.first, ORDER)


def with_pipelines(function: Function, graph: Graph) -> Graph:
    """Where two pipelines contradict each other, the one that comes first has its way."""
    region = graph.region
    by_id: dict[int, list[Group]] = {}
    for marker in region.markers:
        if marker.name == GROUP_BARRIER:
            mask, size, sync_id = marker.operands
            node = marker.instruction - region.first
            by_id.setdefault(sync_id, []).append(Group(mask & NAMED, size, marker=node))
    pipelines = list(by_id.values())
    if len(pipelines) > _MOST_PIPELINES:
        edges = Edges(graph.size)
        for groups in pipelines[_MOST_PIPELINES:]:
            _chain([group.marker for group in groups], edges)
        graph = mutated(graph, edges, graph.cluster)
        pipelines = pipelines[:_MOST_PIPELINES]
    if region.iglp_variant >= 0:
        pipelines += iglp_pipelines(function, graph, region.iglp_variant)
    for groups in pipelines:
        graph = mutated(graph, pipeline_edges(function, graph, groups), graph.cluster)
    return graph


def _chain(nodes: list[int], edges: Edges) -> None:
    for index in range(1, len(nodes)):
        edges.add(nodes[index - 1], nodes[index], ORDER)


def _keep_sides(
    function: Function, region: Region, barriers: dict[int, int], edges: Edges, *, downward: bool
) -> None:
    """Ties each node to the nearest barrier on one side that bars it; their chain does the rest."""
    nearest = {int(classes_of(flags)): -1 for flags in function.flags[region.first : region.end]}
    for step in range(region.size):
        node: NodeId = step if downward else region.size - 1 - step
        if node in barriers:
            for classes in list(nearest):
                if classes & barriers[node]:
                    nearest[classes] = node
            continue
        barrier = nearest[classes_of(function.flags[region.first + node])]
        if barrier >= 0:
            edges.add(barrier if downward else node, node if downward else barrier, ORDER)
