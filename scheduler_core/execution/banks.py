"""Conflicts among the banks of LDS.

LDS serves as many lanes at once as its banks have bytes for. Within those, lanes that want
different words of one bank take turns, and lanes that want the same word share it.
"""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.execution.registers import LANES
from scheduler_core.support.arrays import filled


@final
class Banks:
    def __init__(self, count: i64) -> None:
        self._count = count
        self._depth = filled(count, 0)
        self._words = filled(count * LANES, 0)

    def passes(self, addresses: vec[i64], active: i64, lanes: i64, size: i64) -> tuple[i64, i64]:
        """The passes that an access takes, and those that it would take with no conflict."""
        words: i64 = 1 if size <= 4 else 2 if size <= 8 else 4
        slots = self._count // words  # a wide access is aligned, so it takes its banks together
        depth, seen, together = self._depth, self._words, min(slots, lanes)
        taken = least = i64(0)
        for first in range(0, int(lanes), int(together)):
            deepest: i64 = 0
            for slot in range(slots):
                depth[slot] = 0
            for lane in range(i64(first), first + together):
                if active >> lane & 1:
                    word = addresses[lane] >> 2 + (words >> 1)
                    slot = word & slots - 1
                    at, end = slot * LANES, slot * LANES + depth[slot]
                    while at < end and seen[at] != word:
                        at += 1
                    if at == end:
                        seen[at] = word
                        depth[slot] += 1
                        deepest = max(deepest, depth[slot])
            taken, least = taken + max(deepest, 1), least + 1
        return taken, least
