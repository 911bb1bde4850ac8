"""Routes a scheduler's pressure questions to PressureDiff or the tracker, and counts them."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import file_change
from scheduler_core.analysis.tracker import Tracker
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.pressure_diff import PressureDiff
from scheduler_core.errors import PressureMismatchError
from scheduler_core.mir.function import DEF, IMPLICIT, SUBREGISTER, Function
from scheduler_core.results import Queries
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId, Pressure
from scheduler_core.target.registers import FILE_NAMES

# The path of a query: the diff, or why the tracker answers.
_DIFF: Final = 0
_OFF: Final = 1
_TOP_DOWN: Final = 2
_PHYSICAL: Final = 3
_SUBREGISTER_DEF: Final = 4
_REASONS: Final = ("", "off", "top-down", "physical-register", "subregister-def")


@final
class QueryRouting:
    """How one strategy's questions are answered, and how many there were."""

    def __init__(self, mode: str, expensive_checks: bool) -> None:
        self.mode = mode
        self.expensive_checks = expensive_checks
        self.by_diff: i64 = 0
        self.by_tracker = filled(len(_REASONS), 0)  # by reason
        self.checked: i64 = 0
        self.mismatches = 0

    def queries(self) -> Queries:
        fallbacks = {
            _REASONS[path]: int(self.by_tracker[path])
            for path in range(1, len(_REASONS))
            if self.by_tracker[path]
        }
        return Queries(
            diff=self.by_diff,
            tracker=sum(fallbacks.values()),
            checked=self.checked,
            mismatches=self.mismatches,
            fallbacks=fallbacks,
        )


@final
class PressureQuery:
    """Follows one pass over one region."""

    def __init__(
        self, analysis: FunctionAnalysis, graph: Graph, bottom_up: bool, routing: QueryRouting
    ) -> None:
        function, region = analysis.function, graph.region
        self.current = graph.values.bottom if bottom_up else graph.values.top
        self._function = function
        self._first = region.first
        self._routing = routing
        self._diff = PressureDiff(graph.values, bottom_up)
        self._tracker: Tracker | None = None
        self._path = vec[i64]()
        if routing.mode != "full" or routing.expensive_checks:
            self._path = _paths(function, graph, bottom_up, routing.mode)
            reads, after = analysis.liveness.reads, analysis.profile.live_after
            self._tracker = Tracker(function, reads, after, region.first, region.end, bottom_up)

    def change(self, node: NodeId) -> Pressure:
        """The packed pressure beyond a ready node, less `current`."""
        if self._tracker is not None:
            return self._change_with_tracker(node, self._tracker)
        self._routing.by_diff += 1
        return self._diff.change[node]

    def place(self, node: NodeId, change: Pressure) -> None:
        self.current += change
        self._diff.place(node)
        if self._tracker is not None:
            self._tracker.place(node)

    def _change_with_tracker(self, node: NodeId, tracker: Tracker) -> i64:
        if self._path[node] != _DIFF:
            self._routing.by_tracker[self._path[node]] += 1
            return tracker.change(node)
        self._routing.by_diff += 1
        if self._routing.expensive_checks:
            self._compare(node, self._diff.change[node], tracker.change(node))
        return self._diff.change[node]

    def _compare(self, node: NodeId, got: i64, expected: i64) -> None:
        self._routing.checked += 1
        if got == expected:
            return
        self._routing.mismatches += 1
        differences = [
            f"{FILE_NAMES[file]}: got {file_change(self.current + got, file)}, "
            f"expected {file_change(self.current + expected, file)}"
            for file in range(3)
            if file_change(got, file) != file_change(expected, file)
        ]
        raise PressureMismatchError(
            f"PressureDiff mismatch in {self._function.name} at "
            f"'{self._function.line(self._first + node)}': {'; '.join(differences)}"
        )


def _paths(function: Function, graph: Graph, bottom_up: bool, mode: str) -> vec[i64]:
    if mode != "classic":
        return filled(graph.size, _DIFF if mode == "full" else _OFF)
    paths = filled(graph.size, _DIFF if bottom_up else _TOP_DOWN)
    for node in range(graph.size if bottom_up else 0):
        instruction = graph.region.first + node
        for operand in function.operands(instruction):
            register, role = function.register[operand], function.role[operand]
            if role & IMPLICIT:
                continue
            if register < 0 and function.physical[~register].name != "noreg":
                paths[node] = _PHYSICAL
            elif role & DEF and role & SUBREGISTER:
                paths[node] = _SUBREGISTER_DEF
    return paths
