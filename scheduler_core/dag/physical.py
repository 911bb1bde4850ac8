"""Dependences through physical registers, unit by unit.

Defs marked `dead` may pass each other, but none may enter the range of a live value. That is
what lets scalar arithmetic move although nearly all of it writes SCC.
"""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.dag.edges import ORDER, RESULT, Edges, Waiting
from scheduler_core.dag.regions import Region
from scheduler_core.mir.function import DEAD, DEF, INTERNAL, UNDEF, Function
from scheduler_core.support.arrays import filled
from scheduler_core.target.registers import UNIT_COUNT


@final
class PhysicalDependences:
    """One instance serves a function's regions in turn."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._key = filled(UNIT_COUNT, -1)  # by unit: its number among those that the region writes

    def add_edges(self, region: Region, edges: Edges) -> None:
        written = self._number_written_units(region)
        if len(written):
            self._walk(region, edges, len(written))
        for unit in written:
            self._key[unit] = -1

    def _number_written_units(self, region: Region) -> vec[i64]:
        function = self._function
        written = vec[i64]()
        for operand in range(
            function.first_operand[region.first], function.first_operand[region.end]
        ):
            if function.register[operand] < 0 and function.role[operand] & DEF:
                for unit in function.physical[~function.register[operand]].units:
                    if self._key[unit] < 0:
                        self._key[unit] = len(written)
                        written = append(written, unit)
        return written

    def _walk(self, region: Region, edges: Edges, keys: i64) -> None:
        function, starts = self._function, self._function.first_operand
        live_def = filled(keys, -1)
        readers, dead_defs = Waiting(keys), Waiting(keys)
        for node in range(region.size):
            first, end = starts[region.first + node], starts[region.first + node + 1]
            for operand in range(first, end):
                register = function.register[operand]
                if register >= 0 or function.role[operand] & (DEF | UNDEF | INTERNAL):
                    continue
                for unit in function.physical[~register].units:
                    key = self._key[unit]
                    if key >= 0:
                        edges.add(live_def[key], node, RESULT)
                        # A `dead` flag can be wrong about a reserved register; keep the order.
                        dead_defs.precede(key, node, edges)
                        readers.push(key, node)
            for operand in range(first, end):
                register = function.register[operand]
                if register >= 0 or function.role[operand] & DEF == 0:
                    continue
                for unit in function.physical[~register].units:
                    key = self._key[unit]
                    edges.add(live_def[key], node, ORDER)
                    readers.precede(key, node, edges)
                    if function.role[operand] & DEAD:
                        dead_defs.push(key, node)
                    else:
                        dead_defs.precede(key, node, edges)
                        dead_defs.clear(key)
                        readers.clear(key)
                        live_def[key] = node
