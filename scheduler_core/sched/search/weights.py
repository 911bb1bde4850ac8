"""A region's values weighed in the one count of registers that decides its waves."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, vgprs
from scheduler_core.dag.graph import Graph
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import Pressure


@final
class Weights:
    """Counts VGPRs, AGPRs or their sum."""

    def __init__(self, graph: Graph, count_vgprs: bool, count_agprs: bool) -> None:
        values = graph.values
        self._count_vgprs, self._count_agprs = count_vgprs, count_agprs
        self.of_value = self._counts(values.weight)
        self.created = self._counts(values.created)  # these three are by node
        self.unread = self._counts(values.unread)
        self.early_clobber = self._counts(values.early_clobber)
        self.top = self.count(values.top)

    def count(self, pressure: Pressure) -> i64:
        vector = vgprs(pressure) if self._count_vgprs else i64(0)
        return vector + (agprs(pressure) if self._count_agprs else i64(0))

    def _counts(self, pressures: vec[i64]) -> vec[i64]:
        counts = filled(len(pressures), 0)
        for index in range(len(pressures)):
            counts[index] = self.count(pressures[index])
        return counts
