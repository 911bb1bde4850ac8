"""Keeps LLVM's scheduler after allocation from undoing an order.

That scheduler takes an LDS read to end in a third of its real time, and knows nothing of queues.
A scheduling barrier emits no code, and leaves it only the short runs between two of them.
"""

from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.target.instructions import DS, LOAD, MATRIX, STORE, VMEM


def pinned(schedule: FunctionSchedule) -> FunctionSchedule:
    """Adds a barrier behind each run of accesses or matrix instructions, and before each wait."""
    flags = schedule.analysis.function.flags
    pins: set[int] = set()
    for order in schedule.regions:
        graph, first = order.graph, order.graph.region.first
        if graph.region.markers:  # the author has steered it already
            continue
        awaited: set[int] = set()
        previous = 0
        for node in order.nodes:
            kind = int(flags[first + node] & (DS | VMEM | MATRIX))
            definers = {int(graph.values.definer[value]) for value in graph.values.reads.of(node)}
            if (previous and kind != previous) or definers & awaited:
                pins.add(first + node)
            awaited -= definers
            if flags[first + node] & (LOAD | STORE) == LOAD and kind:
                awaited.add(node)
            previous = kind
    result = schedule.copy()
    result.pins = frozenset(pins)
    return result
