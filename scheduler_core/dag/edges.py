"""Dependence edges while they are being collected."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId


@final
class Edges:
    """Each says that `target` issues at least `latency` cycles after `source`, and after it."""

    def __init__(self, nodes: i64) -> None:
        self.nodes = nodes
        self.source = vec[i64]()
        self.target = vec[i64]()
        self.latency = vec[i64]()
        self._latest = filled(nodes, -1)  # by source, to merge the repeats of one edge

    def add(self, source: i64, target: i64, latency: i64) -> None:
        """Does nothing if there is no source (-1), or if it is the target."""
        if source < 0 or source == target:
            return
        latest = self._latest[source]
        if latest >= 0 and self.target[latest] == target:
            self.latency[latest] = max(self.latency[latest], latency)
            return
        self._latest[source] = len(self.source)
        self.source = append(self.source, source)
        self.target = append(self.target, target)
        self.latency = append(self.latency, latency)


@final
class Waiting:
    """For each key, a list of nodes that some later node must follow."""

    def __init__(self, keys: i64) -> None:
        self._head = filled(keys, -1)
        self._node = vec[i64]()
        self._next = vec[i64]()

    def push(self, key: i64, node: NodeId) -> None:
        self._node = append(self._node, node)
        self._next = append(self._next, self._head[key])
        self._head[key] = len(self._node) - 1

    def precede(self, key: i64, target: i64, edges: Edges) -> None:
        entry = self._head[key]
        while entry >= 0:
            edges.add(self._node[entry], target, 0)
            entry = self._next[entry]

    def clear(self, key: i64) -> None:
        self._head[key] = -1
