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

# The answers of the guard.
ALLOWED: Final = 0
OWN_PEAK: Final = 1  # the node itself would be over the limit
LATER_PEAK: Final = 2  # one that it overtakes would


@final
class PressureGuard:
    def __init__(self, peaks: vec[i64], limit: Pressure) -> None:
        """`peaks` are packed, by position, in the direction of scheduling. It uses them up."""
        self._peaks = peaks
        self._limit = limit
        # By position that is unplaced: the next such. Placing one walks from the front anyway.
        self._next = following = filled(len(peaks), 0)
        for position in range(len(peaks)):
            following[position] = position + 1
        # By position: the change with which it was last refused, and the peak in its way.
        self._refused_change = filled(len(peaks), 0)
        self._refused_at = filled(len(peaks), -1)

    def refusal(self, front: i64, position: Position, change: Pressure, own_peak: Pressure) -> i64:
        """Why the node may not go ahead, or ALLOWED. `front` is the first unplaced position."""
        if self._refused_at[position] >= front and self._refused_change[position] == change:
            return LATER_PEAK
        if not fits(own_peak, highest(self._limit, self._peaks[front])):
            return OWN_PEAK
        growth = highest_change(change, 0)
        if growth == 0:
            return ALLOWED
        most, overtaken = self._most_before(growth) | GUARDS, front
        while overtaken < position:
            if (most - self._peaks[overtaken]) & GUARDS != GUARDS:
                self._refused_at[position], self._refused_change[position] = overtaken, change
                return LATER_PEAK
            overtaken = self._next[overtaken]
        return ALLOWED

    def take(self, front: i64, position: Position, change: Pressure) -> None:
        """Places a node that is not at the front."""
        peaks, overtaken = self._peaks, front
        peaks[overtaken] += change
        while self._next[overtaken] < position:
            overtaken = self._next[overtaken]
            peaks[overtaken] += change
        self._next[overtaken] = self._next[position]

    def _most_before(self, growth: i64) -> i64:
        """The most pressure that can take this growth; a file that does not grow has no limit."""
        room = saturating_sub(self._limit, growth)
        return pack(
            sgprs(room) if sgprs(growth) else UNLIMITED,
            vgprs(room) if vgprs(growth) else UNLIMITED,
            agprs(room) if agprs(growth) else UNLIMITED,
        )
