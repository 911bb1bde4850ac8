"""How soon each node should be placed, counted from the end at which scheduling starts."""

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.graph import Graph
from scheduler_core.model.costs import UNITS
from scheduler_core.model.latencies import Latencies
from scheduler_core.sched.issue_clock import delay
from scheduler_core.support.arrays import filled


def deadlines(
    graph: Graph, latencies: Latencies, sequence: vec[i64], bottom_up: bool, keep_pace: bool
) -> vec[i64]:
    """The latest start of each node that delays nothing after it, counted back from 0.

    With `keep_pace`, no node may start later than it would in `sequence` if nothing stalled.
    Following such deadlines hoists a load as far as its latency needs and no further, and
    leaves the rest of the order, and so its pressure, nearly as it was. Without it they
    measure the critical path alone.
    """
    onward = graph.predecessors if bottom_up else graph.successors
    first, result = graph.region.first, latencies.result
    latest, unit_needed = filled(graph.size, 0), filled(len(UNITS), 0)
    pace: i64 = 0
    for position in range(graph.size - 1, -1, -1):
        node = sequence[position]
        latency, holds = result[first + node], latencies.holds[first + node]
        start = i64(0) if bottom_up else -latency * graph.values.leaves_result[node]
        if keep_pace:
            pace -= latencies.slots[first + node]
            start = min(start, pace)
            if holds:
                start = min(start, unit_needed[latencies.unit[first + node]] - holds)
        for edge in range(onward.start[node], onward.start[node + 1]):
            other = onward.node[edge]
            cycles = delay(onward.wait[edge], result[first + other] if bottom_up else latency)
            start = min(start, latest[other] - cycles)
        if holds:
            unit_needed[latencies.unit[first + node]] = start
        latest[node] = start
    return latest
