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

_STEADY: Final = 4  # runs of an instruction that are alike, after which only some are sampled
_PERIOD: Final = 8  # of those samples, in runs
_IN_TURN: Final = counting(LANES)
_QUADS: Final = (0, 5, 3, 6, 1, 4, 2, 7)  # of each 32 lanes, as AMD documents `ds_read_b128`
_SHUFFLED: Final = vec[i64]([n & 35 | _QUADS[n >> 2 & 7] << 2 for n in range(LANES)])


@final
class Conflicts:
    """By instruction, the passes of its first few runs, and of all in the first wave that has any.

    A stride may grow from trip to trip, as it does in a scan.
    """

    def __init__(self, banks: i64, size: i64) -> None:
        self.waves: i64 = 0  # that have started
        self._passes = filled(size, 0)
        self._least_passes = filled(size, 0)  # with no conflict
        self.ways = filled(size, 0)  # of its worst conflict
        self._banks = _Banks(banks)
        self._runs = filled(size, 0)
        self._first_wave = filled(size, 0)
        self._alike = filled(size, 0)  # of its latest runs
        self._latest = filled(size, 0)
        self._latest_least = filled(size, 0)

    def slowdown(self, at: i64) -> float:
        return max(float(self._passes[at]) / float(max(self._least_passes[at], 1)), 1.0)

    def counts_run(self, at: i64) -> bool:
        return self._runs[at] < _STEADY or self._first_wave[at] == self.waves

    def is_due(self, at: i64) -> bool:
        """Whether this run is to be sampled. Otherwise it is taken to be like the last."""
        return self._alike[at] < _STEADY or self._runs[at] % _PERIOD == _PERIOD - 1

    def sample(self, addresses: vec[i64], active: i64, lanes: i64, step: Step) -> None:
        at = step.position
        taken, least, ways = self._banks.passes(addresses, active, lanes, step)
        if self._runs[at] == 0:
            self._first_wave[at] = self.waves
        if taken != self._latest[at]:
            self._alike[at] = 0
        self._latest[at], self._latest_least[at] = taken, least
        self.ways[at] = max(self.ways[at], ways)
        self.repeat(at)

    def repeat(self, at: i64) -> None:
        self._runs[at] += 1
        self._alike[at] += 1
        self._passes[at] += self._latest[at]
        self._least_passes[at] += self._latest_least[at]


@final
class _Banks:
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
