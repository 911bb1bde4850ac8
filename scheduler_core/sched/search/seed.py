"""Takes over the order that LLVM's scheduler gave a function, as far as our dependences allow."""

import re
from typing import Final

from mypy_extensions import i64

from scheduler_core.mir.function import Function
from scheduler_core.sched.schedule import FunctionSchedule, RegionSchedule
from scheduler_core.support.arrays import counting

# Scheduling changes these flags, and the printer names a class only at the first def.
_UNSTABLE: Final = re.compile(r"\b(?:undef|killed|dead) |:[a-z]\w*")


def in_order_of(schedule: FunctionSchedule, theirs: Function) -> FunctionSchedule:
    """`schedule` must be of the function as given. Instructions are matched by their text."""
    function = schedule.analysis.function
    rank = counting(function.size())
    for ours, other in zip(function.blocks, theirs.blocks, strict=False):
        places: dict[str, list[int]] = {}
        for position in range(other.end - 1, other.first - 1, -1):
            places.setdefault(_stable(theirs.line(position)), []).append(position)
        latest: i64 = 0
        for instruction in range(ours.first, ours.end):
            found = places.get(_stable(function.line(instruction)))
            latest = rank[instruction] = found.pop() if found else latest
    result = schedule.copy()
    result.regions = [
        RegionSchedule(graph, graph.order_by(rank[graph.region.first : graph.region.end]))
        for graph in schedule.analysis.graphs()
    ]
    return result


def _stable(line: str) -> str:
    return _UNSTABLE.sub("", line.partition(" :: ")[0])
