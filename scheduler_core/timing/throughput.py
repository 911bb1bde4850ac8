"""From the clocks of one wave alone to the clocks for each wave when many share a SIMD.

Waves that are out of step form a closed queue at the busiest unit, and mean value analysis gives
its throughput: one wave takes its own time, and many tend to that unit's. Waves of one work-group
are in step at each barrier, so they first queue among themselves, and the groups then queue.
"""

from typing import Final, final

from scheduler_core.timing.costs import UNITS

# Below this use of the busiest unit, more waves or an order with fewer stalls would still help.
_SATURATED: Final = 0.85


def shared_clocks(alone: float, busy: float, waves: int) -> float:
    """For each of `waves` that take `alone` by themselves, and keep one unit `busy` that long."""
    if busy <= 0:
        return alone / waves
    elsewhere, queued, each = max(alone - busy, 0.0), 0.0, alone
    for count in range(1, waves + 1):
        at_unit = busy * (1 + queued)
        each = (elsewhere + at_unit) / count
        queued = at_unit / each
    return each


@final
class Usage:
    """What one wave needs in one case. `in_step` waves of its work-group are on its SIMD."""

    def __init__(self, in_step: int) -> None:
        self.alone = 0.0
        self.busy = [0.0] * len(UNITS)
        self._in_step = in_step
        self._group_alone = 0.0  # for those waves, up to the latest barrier
        self._alone_then = 0.0
        self._busy_then = self.busy.copy()
        self._has_barriers = False

    def pass_barrier(self) -> None:
        busiest = max([now - then for now, then in zip(self.busy, self._busy_then, strict=True)])
        each = shared_clocks(self.alone - self._alone_then, busiest, self._in_step)
        self._group_alone += self._in_step * each
        self._alone_then, self._busy_then = self.alone, self.busy.copy()
        self._has_barriers = True

    def finish(self) -> None:
        if self._has_barriers:
            self.pass_barrier()

    def clocks(self, waves: int) -> float:
        """Only whole work-groups run."""
        size, busiest = self._in_step, max(self.busy)
        groups = max(waves // size, 1)
        if not self._has_barriers:
            return shared_clocks(self.alone, busiest, groups * size)
        return shared_clocks(self._group_alone, size * busiest, groups) / size

    def bound(self, waves: int) -> str:
        busiest = max(self.busy)
        is_saturated = busiest >= _SATURATED * self.clocks(waves) and busiest > 0
        # A matrix instruction may keep the VALU just as busy, and is then the cause.
        unit = max([(clocks, unit) for unit, clocks in enumerate(self.busy)])[1]
        return UNITS[unit] if is_saturated else "latency"
