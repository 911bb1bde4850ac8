"""Runs chains of passes over a function's regions under one limit, and keeps what saves time."""

from typing import Final, final

from scheduler_core.analysis.pressure import fits
from scheduler_core.model.walk import Walk
from scheduler_core.sched.passes import Chain, Passes
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.support.kinds import Pressure

# The regions that stall most are judged by the function's time, and the rest by their own stalls.
_MOST_TIMED: Final = 12
_LEAST_TIMED_SHARE: Final = 0.01  # of all stalls


def shortened(
    schedule: FunctionSchedule,
    passes: Passes,
    waves: int,
    limit: Pressure,
    among: list[int] | None = None,
) -> FunctionSchedule:
    """Hides latency within `limit`.

    No position that was within `limit` ends above it, and none above it rises. `among` has the
    indices of the regions that may change; None means all.
    """
    indices = list(range(len(schedule.regions))) if among is None else among
    return _Shortening(schedule, passes, 1 if passes.alone else waves, limit).run(indices)


@final
class _Shortening:
    def __init__(self, base: FunctionSchedule, passes: Passes, waves: int, limit: Pressure) -> None:
        self._base = base
        self._passes = passes
        self._waves = waves
        self._limit = limit
        self._regions = base.regions.copy()
        self._confined: set[int] = set()

    def run(self, indices: list[int]) -> FunctionSchedule:
        base, timed = self._base, list[int]()
        times = base.model.kernel().workload.times
        stalls = {index: int(base.stalls(base.regions[index])) for index in indices}
        weights = {at: stalls[at] * times[base.regions[at].graph.region.block] for at in indices}
        least = _LEAST_TIMED_SHARE * sum(weights.values())
        for index in sorted(indices, key=weights.__getitem__, reverse=True):
            if self._passes.keeps_slower:
                self._regions[index] = self._chained(index, self._passes.chains[0])
            elif weights[index] > least and len(timed) < _MOST_TIMED:
                timed.append(index)
            elif stalls[index]:
                order = self._chained(index, self._passes.chains[0])
                if base.stalls(order) < stalls[index]:
                    self._regions[index] = order
        result = base.with_regions(self._regions.copy())
        if timed:
            result = self._by_time(result, timed)
        result.confined = sorted(self._confined)
        return result

    def _by_time(self, start: FunctionSchedule, indices: list[int]) -> FunctionSchedule:
        """Each trial times only the stretch of the path that its region can change."""
        kernel, waves = start.model.kernel(), self._waves
        walk, whole, is_exact = start.walk(), start.usages(), True
        for index in indices:
            block = self._regions[index].graph.region.block
            part = walk.around(block)
            old = whole if part is walk and is_exact else kernel.usages(part)
            for chain in self._passes.chains:
                if (
                    chain is not self._passes.chains[0]
                    and whole.stalls(waves) < self._passes.enough
                ):
                    break
                kept, order = self._regions[index], self._chained(index, chain)
                if order.nodes == kept.nodes:
                    continue
                self._put(index, order, walk)
                new = kernel.usages(part)
                trial = new if part is walk else whole.exchanged(old, new)
                before = old if part is walk else whole
                if trial.weighted_log_time(waves) < before.weighted_log_time(waves):
                    whole, old, is_exact = trial, new, part is walk
                else:
                    self._put(index, kept, walk)
        result = start.with_regions(self._regions)
        if is_exact:
            result.figures.usages = whole
        return result

    def _put(self, index: int, order: RegionSchedule, walk: Walk) -> None:
        reg_limits, block = self._base.reg_limits, order.graph.region.block
        respills = reg_limits.spilled(order.peak) != reg_limits.spilled(self._regions[index].peak)
        self._regions[index] = order
        order.write(walk.order)
        if respills:
            peaks = [each.peak for each in self._regions if each.graph.region.block == block]
            walk.spilled[block] = max([int(reg_limits.spilled(peak)) for peak in peaks])

    def _chained(self, index: int, chain: Chain) -> RegionSchedule:
        """What the chain makes of a region. An earlier result serves if the limit cannot matter."""
        start = self._regions[index]
        limit, order = start.tried.get(chain, (-1, start))
        is_as_free = not order.is_confined or fits(self._limit, limit)
        if order is start or not (
            limit == self._limit or (is_as_free and fits(order.peak, self._limit))
        ):
            order, is_confined = start, False
            for policy, assumed in chain.passes:
                order = self._base.reschedule(order, policy, self._limit, assumed)
                is_confined = order.is_confined = is_confined or order.is_confined
            start.tried[chain] = self._limit, order
        if order.is_confined:
            self._confined.add(index)
        return order
