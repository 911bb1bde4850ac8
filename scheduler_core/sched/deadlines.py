"""How soon each node should be placed, counted from the end at which scheduling starts."""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph
from scheduler_core.sched.policy import MOST_URGENCY
from scheduler_core.support.arrays import filled
from scheduler_core.target.instructions import RESOURCES


def deadlines(graph: Graph, sequence: vec[i64], bottom_up: bool, keep_pace: bool) -> vec[i64]:
    """The latest start of each node that delays nothing after it, shifted to begin at 0.

    With `keep_pace`, no node may start later than it would in `sequence` if nothing stalled.
    Following such deadlines hoists a load as far as its latency needs and no further, and
    leaves the rest of the order, and so its pressure, nearly as it was. Without it they
    measure the critical path alone.
    """
    onward = graph.predecessors if bottom_up else graph.successors
    latest = filled(graph.size, 0)
    resource_needed = filled(RESOURCES, 0)
    pace: i64 = 0
    earliest: i64 = 0
    for position in range(graph.size - 1, -1, -1):
        node = sequence[position]
        start = i64(0) if bottom_up else -graph.exit_latency[node]
        if keep_pace:
            pace -= graph.slots[node]
            start = min(start, pace)
            if graph.release_at_cycle[node] > 1:
                start = min(
                    start, resource_needed[graph.resource[node]] - graph.release_at_cycle[node]
                )
        for edge in range(onward.start[node], onward.start[node + 1]):
            start = min(start, latest[onward.node[edge]] - onward.latency[edge])
        if graph.release_at_cycle[node] > 1:
            resource_needed[graph.resource[node]] = start
        latest[node] = start
        earliest = min(earliest, start)
    for node in range(graph.size):
        latest[node] = min(latest[node] - earliest, MOST_URGENCY)
    return latest
