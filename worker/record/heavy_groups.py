"""Finds the few groups to which memory gives far more work than the rest, as a long sequence does.

The model runs a sample of the groups, and would miss those or overrate them. Here many groups each
run as far as the main loop, which shows the words that they have loaded to decide their way. A
bound is such a word, or the difference of two. So the groups with the largest of those run in full.
"""

from collections.abc import Collection, Iterator
from itertools import combinations
from math import prod
from statistics import median
from typing import Final, NamedTuple

from scheduler_core.execution.arithmetic import signed
from scheduler_core.execution.grid import FEW_PROBES, moved, spread
from scheduler_core.execution.groups import ALIKE
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.main_loops import MainLoops
from scheduler_core.execution.sample import Sample
from scheduler_core.target.module_target import Shape

_MOST_ON_AN_AXIS: Final = 1024
_MOST_LOADS: Final = 6  # the last ones, whose words are compared
_HEAVY: Final = 4  # times the work of the median group that has any


class _Peak(NamedTuple):
    """A group with the largest bound on one line through the grid."""

    work: float
    group: Shape
    share: float  # of that line's groups, which are like it


def heavy_groups(
    sample: Sample, live: LiveMemory, loads: Collection[int]
) -> tuple[tuple[Shape, int], ...]:
    """The heaviest, if it stands out, with how many are like it. `loads` have decided a branch."""
    places = {tuple(tuple(each.get(load, ())) for load in loads) for each in live.reads.values()}
    loops = MainLoops(sample.code).headers if len(places) > 1 else []
    if not loops:  # All groups then have the same bounds, or none.
        return ()
    visited = sample.traces[0].visited()
    loop = next((header for header in loops if header in visited), loops[0])
    search, grid = _Search(sample, live, sorted(loads)[-_MOST_LOADS:], loop), sample.dispatch.grid
    usual = [sample.probes.work_of(each) for each in search.busy(spread(grid, FEW_PROBES))]
    peaks = [peak for axis in range(3) for peak in search.peaks(sample.group, axis)]
    if not peaks or (top := max(peaks)).work <= _HEAVY * median(usual or [0.0]):
        return ()
    shares = (
        max(
            (e.share for e in search.peaks(top.group, axis) if e.work >= ALIKE * top.work),
            default=0,
        )
        for axis in range(3)
    )
    count = prod(max(share * size, 1) for share, size in zip(shares, grid, strict=True))
    return ((top.group, round(count)),)


class _Search(NamedTuple):
    sample: Sample
    live: LiveMemory
    loads: list[int]
    loop: int  # its header

    def busy(self, groups: list[Shape]) -> list[Shape]:
        """Those that reach the loop."""
        run, wave, budget = self.sample.executor.run, self.sample.probes.wave, self.sample.budget
        return [each for each in groups if run(each, wave, budget, until=self.loop).is_cut_short]

    def peaks(self, group: Shape, axis: int) -> Iterator[_Peak]:
        """On the line through a group, since a table of bounds is mostly indexed by one axis."""
        places = spread((self.sample.dispatch.grid[axis], 1, 1), _MOST_ON_AN_AXIS)
        busy = self.busy([moved(group, axis, place - group[axis]) for place, _, _ in places])
        for bounds in zip(*map(self._possible_bounds, busy), strict=True):
            ranked = sorted(zip(bounds, busy, strict=True), key=lambda each: -each[0])
            alike = [each for bound, each in ranked if bound >= ALIKE * ranked[0][0]] or busy
            most, least = map(self.sample.probes.work_of, (alike[0], alike[-1]))
            if least > ALIKE**2 * most:  # Otherwise these words are no bound.
                yield _Peak(most, alike[0], len(alike) / len(places))

    def _possible_bounds(self, group: Shape) -> list[int]:
        """The largest word of each load, and the largest difference between two loads' words."""
        reads = self.live.reads.get(group, {})
        # They count as signed, since -1 often stands for nothing at all.
        words = [[signed(word) for word in reads.get(load, {}).values()] for load in self.loads]
        differences = [
            [abs(a - b) for a, b in zip(one, other, strict=False)]
            for one, other in combinations(words, 2)
        ]
        return [max(each, default=0) for each in (*words, *differences)]
