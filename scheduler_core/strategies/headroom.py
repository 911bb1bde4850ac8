"""Decides whether a node may go ahead of its turn without pushing later pressure over a limit.

Invariant: for each unplaced position p of the base order, `_peaks[p]` is at least the pressure
there if all unplaced nodes now followed in base order. Taking a node early changes the pressure
at the positions that it overtakes by no more than its current PressureDiff.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.arrays import filled
from scheduler_core.pressure.packed import above, highest, highest_change

# More than twice the longest memory latency, and what keeps the work linear.
REACH: Final = 768
_PLACED: Final = -1


@final
class Headroom:
    def __init__(self, peaks: vec[i64], limit: i64) -> None:
        """`peaks` are packed, by position, in the direction of scheduling."""
        self._peaks = peaks
        self._limit = limit
        self._highest = filled(len(peaks) + 1, 0)  # over the unplaced positions before each one
        self._known: i64 = 0  # the last position for which `_highest` is up to date

    def allows(self, position: i64, change: i64, own_peak: i64) -> bool:
        while self._known < position:
            peak = max(self._peaks[self._known], 0)
            self._highest[self._known + 1] = highest(self._highest[self._known], peak)
            self._known += 1
        overtaken = self._highest[position]
        allowed = highest(self._limit, overtaken)
        return above(highest(overtaken + highest_change(change, 0), own_peak), allowed) == 0

    def take(self, front: i64, position: i64, change: i64) -> None:
        """`front` is the first position that was unplaced."""
        if change:
            for overtaken in range(front, position):
                if self._peaks[overtaken] != _PLACED:
                    self._peaks[overtaken] += change
        self._peaks[position] = _PLACED
        self._known = front
        self._highest[front] = 0
