"""Builds the graphs of a function's regions."""

from typing import final

from mypy_extensions import i64

from scheduler_core.analysis.liveness import Liveness
from scheduler_core.analysis.memory_facts import MemoryFacts
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.counted_waits import add_counting_edges, waits_for_copies_by_count
from scheduler_core.dag.edges import Edges
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.memory import add_memory_edges
from scheduler_core.dag.mutations.clusters import find_clusters
from scheduler_core.dag.mutations.markers import add_barrier_edges, with_pipelines
from scheduler_core.dag.physical import PhysicalDependences
from scheduler_core.dag.regions import Region
from scheduler_core.dag.values import Pieces, ValueFinder
from scheduler_core.mir.function import Function
from scheduler_core.support.arrays import filled
from scheduler_core.target.instructions import DS, SMEM, VMEM
from scheduler_core.target.processors import Subtarget


@final
class GraphBuilder:
    def __init__(
        self,
        function: Function,
        liveness: Liveness,
        profile: PressureProfile,
        facts: MemoryFacts,
        target: Subtarget,
    ) -> None:
        """`profile` is of the input order."""
        self._function = function
        self._liveness = liveness
        self._profile = profile
        self._facts = facts
        self._cluster_stores = target.generation >= 11
        self._fenced: i64 = DS | SMEM | (VMEM if target.fences_wait_for_loads else 0)
        self._counts_copies = waits_for_copies_by_count(function)
        self._pieces = Pieces(function, liveness, profile)
        self._physical = PhysicalDependences(function)

    def build(self, region: Region) -> Graph:
        function = self._function
        edges = Edges(region.size)
        self._pieces.cut(region)
        finder = ValueFinder(function, self._liveness, self._profile, self._pieces, edges)
        values = finder.find(region)
        self._physical.add_edges(region, edges)
        add_memory_edges(function, region, self._facts, edges, self._fenced)
        if self._counts_copies:
            add_counting_edges(function, region, edges)
        if region.markers:
            add_barrier_edges(function, region, edges)
        if region.has_pipelines:
            graph = Graph(region, edges, values, filled(region.size, -1))
            return graph if region.unmodelled_iglp else with_pipelines(function, graph)
        cluster = find_clusters(function, region, self._facts, values, self._cluster_stores)
        return Graph(region, edges, values, cluster)
