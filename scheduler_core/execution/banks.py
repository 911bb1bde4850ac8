"""Conflicts among the banks of LDS.

LDS serves as many lanes at once as its banks have bytes for. Within those, lanes that want
different words of one bank take turns, and lanes that want the same word share it.
Those of an atomic take turns even then.

Those lanes are neighbours, except that recent GPUs are reported to take the widest reads in
another order. A conflict counts only as far as both orders have it.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.execution.registers import LANES
from scheduler_core.execution.steps import ATOMIC, READS, Step
from scheduler_core.support.arrays import counting, filled

_IN_TURN: Final = counting(LANES)
_QUADS: Final = (0, 5, 3, 6, 1, 4, 2, 7)  # of each 32 lanes, as AMD documents `ds_read_b128`
_SHUFFLED: Final = vec[i64]([n & 35 | _QUADS[n >> 2 & 7] << 2 for n in range(LANES)])


@final
class Banks:
    def __init__(self, count: i64) -> None:
        self._count = count
        self._depth = filled(count, 0)
        self._words = filled(count * LANES, 0)

    def passes(
        self, addresses: vec[i64], active: i64, lanes: i64, step: Step
    ) -> tuple[i64, i64, i64]:
        """The passes that an access takes, those with no conflict, and the most on one bank."""
        found = self._passes(addresses, active, lanes, step, _IN_TURN)
        if found[0] > found[1] and step.size > 8 and step.code == READS:
            shuffled = self._passes(addresses, active, lanes, step, _SHUFFLED)
            return shuffled if shuffled[0] < found[0] else found
        return found

    def _passes(
        self, addresses: vec[i64], active: i64, lanes: i64, step: Step, order: vec[i64]
    ) -> tuple[i64, i64, i64]:
        words: i64 = 1 if step.size <= 4 else 2 if step.size <= 8 else 4
        slots = self._count // words  # a wide access is aligned, so it takes its banks together
        depth, seen, together = self._depth, self._words, min(slots, lanes)
        taken = least = ways = i64(0)
        for first in range(0, int(lanes), int(together)):
            deepest: i64 = 0
            for slot in range(slots):
                depth[slot] = 0
            for turn in range(i64(first), first + together):
                lane = order[turn]
                if active >> lane & 1:
                    word = addresses[lane] >> 2 + (words >> 1)
                    slot = word & slots - 1
                    at, end = slot * LANES, slot * LANES + depth[slot]
                    while at < end and (seen[at] != word or step.code == ATOMIC):
                        at += 1
                    if at == end:
                        seen[at] = word
                        depth[slot] += 1
                        deepest = max(deepest, depth[slot])
            taken, least, ways = taken + max(deepest, 1), least + 1, max(ways, deepest)
        return taken, least, ways
