"""Decides whether a node may go ahead of its turn without pushing later pressure over a limit.

Invariant: for each unplaced position p of the base order, `_peaks[p]` is at least the pressure
there if all unplaced nodes now followed in base order. Taking a node early changes the pressure
at the positions that it overtakes by no more than its current PressureDiff.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import (
    GUARDS,
    UNLIMITED,
    agprs,
    fits,
    highest,
    highest_change,
    pack,
    saturating_sub,
    sgprs,
    vgprs,
)
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import Position, Pressure

# More than twice the longest memory latency, and what keeps the work linear.
REACH: Final = 768
_PLACED: Final = -1


@final
class PressureGuard:
    def __init__(self, peaks: vec[i64], limit: Pressure) -> None:
        """`peaks` are packed, by position, in the direction of scheduling."""
        self._peaks = peaks
        self._limit = limit
        # By position: the change with which it was last refused, and the peak in its way.
        self._refused_change = filled(len(peaks), 0)
        self._refused_at = filled(len(peaks), -1)

    def allows(self, front: i64, position: Position, change: Pressure, own_peak: Pressure) -> bool:
        """`front` is the first position that is unplaced."""
        if self._refused_at[position] >= front and self._refused_change[position] == change:
            return False
        peaks = self._peaks
        if not fits(own_peak, highest(self._limit, peaks[front])):
            return False
        growth = highest_change(change, 0)
        if growth == 0:
            return True
        most = self._most_before(growth) | GUARDS
        for overtaken in range(front, position):
            if peaks[overtaken] != _PLACED and (most - peaks[overtaken]) & GUARDS != GUARDS:
                self._refused_at[position], self._refused_change[position] = overtaken, change
                return False
        return True

    def take(self, front: i64, position: Position, change: Pressure) -> None:
        peaks = self._peaks
        if change:
            for overtaken in range(front, position):
                if peaks[overtaken] != _PLACED:
                    peaks[overtaken] += change
        peaks[position] = _PLACED

    def _most_before(self, growth: i64) -> i64:
        """The most pressure that can take this growth; a file that does not grow has no limit."""
        room = saturating_sub(self._limit, growth)
        return pack(
            sgprs(room) if sgprs(growth) else UNLIMITED,
            vgprs(room) if vgprs(growth) else UNLIMITED,
            agprs(room) if agprs(growth) else UNLIMITED,
        )
