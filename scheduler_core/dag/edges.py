"""Dependence edges while they are being collected."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import NodeId

# What an edge asks for. A larger number asks for the result, and for so many cycles at least.
ORDER: Final = 0
RESULT: Final = 1  # the machine model says how long that takes

_NODE_BITS: Final = 24
TARGET_SHIFT: Final = 14
SOURCE_SHIFT: Final = TARGET_SHIFT + _NODE_BITS
NODE_MASK: Final = (1 << _NODE_BITS) - 1
WAIT_MASK: Final = (1 << TARGET_SHIFT) - 1


@final
class Edges:
    """The edges of a graph that is being built.

    Each is one integer: its source, its target, and what the target waits for.
    """

    def __init__(self, nodes: i64) -> None:
        self.nodes = nodes
        self.packed = vec[i64](capacity=2 * nodes)
        self._latest = filled(nodes, -1)  # by source, to merge the repeats of one edge

    def add(self, source: i64, target: i64, wait: i64) -> None:
        """Does nothing if there is no source (-1), or if it is the target."""
        if source < 0 or source == target:
            return
        edge, latest = source << SOURCE_SHIFT | target << TARGET_SHIFT | wait, self._latest[source]
        if latest >= 0 and self.packed[latest] ^ edge <= WAIT_MASK:
            self.packed[latest] = max(self.packed[latest], edge)
        else:
            self._latest[source] = len(self.packed)
            self.packed = append(self.packed, edge)


@final
class Waiting:
    """For each key, a list of nodes that some later node must follow."""

    def __init__(self, keys: i64) -> None:
        self._head = filled(keys, -1)
        self._entries = vec[i64]()  # a node, and above it the next entry of its list

    def push(self, key: i64, node: NodeId) -> None:
        self._entries = append(self._entries, self._head[key] << _NODE_BITS | node)
        self._head[key] = len(self._entries) - 1

    def precede(self, key: i64, target: i64, edges: Edges) -> None:
        entry = self._head[key]
        while entry >= 0:
            edges.add(self._entries[entry] & NODE_MASK, target, ORDER)
            entry = self._entries[entry] >> _NODE_BITS

    def clear(self, key: i64) -> None:
        self._head[key] = -1
