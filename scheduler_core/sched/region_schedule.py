"""One order of one region. It is never changed: a stage proposes a new one."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import highest
from scheduler_core.dag.graph import Graph
from scheduler_core.support.kinds import Pressure


@final
class RegionSchedule:
    """An order of one region's nodes.

    Without `peaks`, the pressure at each position is counted when it is first asked for.
    """

    def __init__(self, graph: Graph, nodes: vec[i64], peaks: vec[i64] | None = None) -> None:
        self.graph = graph
        self.nodes = nodes
        self.is_confined = False  # the limit on pressure has kept it from being otherwise
        # By chain of passes: the limit under which it last ran from here, and what it gave.
        self.tried: dict[object, tuple[int, RegionSchedule]] = {}
        self._peaks = peaks if peaks is not None else vec[i64]()
        self._peak: Pressure = -1

    def peaks(self) -> vec[i64]:
        if len(self._peaks) == 0:
            self._peaks = self.graph.values.profile(self.nodes)
        return self._peaks

    @property
    def peak(self) -> Pressure:
        if self._peak < 0:
            peak: Pressure = 0
            for pressure in self.peaks():
                peak = highest(peak, pressure)
            self._peak = peak
        return self._peak

    def is_changed(self) -> bool:
        for position in range(len(self.nodes)):
            if self.nodes[position] != position:
                return True
        return False

    def write(self, instructions: vec[i64]) -> None:
        """Puts this order into one of the whole function."""
        first, nodes = self.graph.region.first, self.nodes
        for position in range(len(nodes)):
            instructions[first + position] = first + nodes[position]
