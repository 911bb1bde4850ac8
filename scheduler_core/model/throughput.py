"""From the clocks of one wave alone to the clocks for each wave when many share a SIMD.

Waves that are out of step form a closed queue at the busiest unit, and mean value analysis gives
its throughput: one wave takes its own time, and many tend to that unit's. Waves of one work-group
are in step at each barrier, so they first queue among themselves, and the groups then queue.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.model.costs import UNITS

# Below this use of the busiest unit, more waves or an order with fewer stalls would still help.
_SATURATED: Final = 0.85


def shared_clocks(alone: float, busy: float, waves: i64) -> float:
    """The clocks per wave, if each takes `alone` by itself and keeps one unit `busy` that long."""
    if busy <= 0:
        return alone / float(waves)
    elsewhere, queued, each = max(alone - busy, 0.0), 0.0, alone
    for count in range(1, waves + 1):
        at_unit = busy * (1 + queued)
        each = (elsewhere + at_unit) / float(count)
        queued = at_unit / each
    return each


@final
class Usage:
    """What one wave needs in one case. `in_step` waves of its work-group are on its SIMD."""

    def __init__(self, in_step: i64) -> None:
        self.alone = 0.0
        self.busy = vec[float]([0.0] * len(UNITS))
        self.has_barriers = False
        self._in_step = in_step
        self.group_alone = 0.0  # for those waves, up to the latest barrier
        self._alone_then = 0.0
        self._busy_then = self.busy[:]

    def close_phase(self) -> None:
        """Sums up the stretch that ends here, at a barrier or at the end of the kernel."""
        busiest = 0.0
        for unit in range(len(self.busy)):
            busiest = max(busiest, self.busy[unit] - self._busy_then[unit])
            self._busy_then[unit] = self.busy[unit]
        each = shared_clocks(self.alone - self._alone_then, busiest, self._in_step)
        self.group_alone += float(self._in_step) * each
        self._alone_then = self.alone

    def exchanged(self, old: "Usage", new: "Usage") -> "Usage":
        """What it would be if a part of the path that needs `old` needed `new`."""
        result = Usage(self._in_step)
        result.has_barriers = self.has_barriers
        result.alone = self.alone + new.alone - old.alone
        result.group_alone = self.group_alone + new.group_alone - old.group_alone
        for unit in range(len(self.busy)):
            result.busy[unit] = self.busy[unit] + new.busy[unit] - old.busy[unit]
        return result

    def busiest(self) -> float:
        most = 0.0
        for clocks in self.busy:
            most = max(most, clocks)
        return most

    def clocks(self, waves: i64) -> float:
        """The clocks per wave with so many on a SIMD. Only whole work-groups run."""
        size, busiest = self._in_step, self.busiest()
        groups = max(waves // size, 1)
        if not self.has_barriers:
            return shared_clocks(self.alone, busiest, groups * size)
        return shared_clocks(self.group_alone, float(size) * busiest, groups) / float(size)

    def bound(self, waves: int) -> str:
        busiest = self.busiest()
        if busiest < _SATURATED * self.clocks(waves) or busiest == 0:
            return "latency"
        # A matrix instruction may keep the VALU just as busy, and is then the cause.
        return UNITS[max([unit for unit in range(len(UNITS)) if self.busy[unit] == busiest])]
