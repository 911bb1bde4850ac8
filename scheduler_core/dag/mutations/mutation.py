"""A mutation adds edges that correctness does not need, to ask for a certain order."""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.edges import Edges
from scheduler_core.dag.graph import Graph


def mutated(graph: Graph, extra: Edges, cluster: vec[i64]) -> Graph:
    """A new graph with the edges of both. It uses `extra` up."""
    successors = graph.successors
    for node in range(graph.size):
        for edge in range(successors.start[node], successors.start[node + 1]):
            extra.add(node, successors.node[edge], successors.wait[edge])
    return Graph(graph.region, extra, graph.values, cluster)
