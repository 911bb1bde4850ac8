"""The occupancy that scheduling aims at, as in SIMachineFunctionInfo, and why it changed.

Invariant: 1 <= get() <= limits.cap. The record is a goal, not a measurement.
"""

from typing import Final, final

from scheduler_core.results import Hints, OccupancyChange
from scheduler_core.target.limits import FunctionLimits

# More waves than this hide no more latency in a function that waits for memory anyway.
_MEMORY_BOUND_WAVES: Final = 4


@final
class OccupancyRecord:
    def __init__(self, limits: FunctionLimits, hints: Hints) -> None:
        self.limits = limits
        self.hints = hints
        self.initial = limits.cap
        self.history: list[OccupancyChange] = []
        self._waves = limits.cap
        self._may_fall = hints.memory_bound or hints.wave_limiter

    def get(self) -> int:
        return self._waves

    def min_allowed(self) -> int:
        """The fewest waves that a schedule may leave in exchange for a shorter latency."""
        return min(self._waves, _MEMORY_BOUND_WAVES) if self._may_fall else self._waves

    def limit(self, waves: int, reason: str) -> None:
        self._set(min(self._waves, max(waves, 1)), reason)

    def increase(self, waves: int, reason: str) -> None:
        self._set(min(max(self._waves, waves), self.limits.cap), reason)

    def copy(self) -> "OccupancyRecord":
        twin = OccupancyRecord(self.limits, self.hints)
        twin._waves = self._waves
        twin.history = self.history.copy()
        return twin

    def _set(self, waves: int, reason: str) -> None:
        if waves != self._waves:
            self._waves = waves
            self.history.append(OccupancyChange(waves=waves, reason=reason))
