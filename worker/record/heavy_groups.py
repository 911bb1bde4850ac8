"""Finds the few groups to which memory gives far more work than the rest, as a long sequence does.

The model runs a sample of the groups, and would miss those. Here many groups each run as far as
the main loop, which shows the words that they have loaded to decide their way. A bound
is such a word, or the difference of two. So the groups with the largest of those run in full.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import combinations
from math import prod
from typing import Final

from scheduler_core.execution.grid import moved, spread
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.main_loops import MainLoops
from scheduler_core.execution.sample import Sample
from scheduler_core.target.module_target import Shape

_MOST_ON_AN_AXIS: Final = 1024
_MOST_LOADS: Final = 6  # the last ones, whose words are compared
_MOST_HEAVY: Final = 4
_HEAVY: Final = 2  # times the work of the heaviest group that the sample has

_Words = tuple[tuple[int, ...], ...]  # by load


def heavy_groups(
    sample: Sample, live: LiveMemory, loads: Collection[int]
) -> tuple[tuple[Shape, int], ...]:
    """Each with how many are like it. `loads` are those that have decided a branch."""
    groups, compared = sample.groups, sorted(loads)[-_MOST_LOADS:]
    places = {tuple(tuple(each.get(load, ())) for load in loads) for each in live.reads.values()}
    loops, visited = MainLoops(sample.code).headers, sample.traces[0].visited()
    if len(places) < 2 or not loops:  # All groups then have the same bounds, or none.
        return ()
    loop = next((header for header in loops if header in visited), loops[0])
    run = partial(sample.executor.run, wave=groups.wave, budget=sample.budget, until=loop)
    least = _HEAVY * groups.longest * groups.work_of(groups.sampled)
    found: dict[_Words, tuple[float, Shape, int]] = {}
    for line in _lines_through(groups.sampled, sample.dispatch.grid):
        busy = [group for group in line if run(group).is_cut_short]
        words = {group: _words_of(live, group, compared) for group in busy}
        alike = Counter(words.values())
        bounds = {group: _possible_bounds(each) for group, each in words.items()}
        for column in zip(*bounds.values(), strict=True):
            group = busy[column.index(max(column))]
            if (work := groups.work_of(group)) > least:
                count = prod(sample.dispatch.grid) * alike[words[group]] // len(line)
                found.setdefault(words[group], (work, group, count))
    heaviest = sorted(found.values(), reverse=True)[:_MOST_HEAVY]
    return tuple((group, count) for _, group, count in heaviest)


def _lines_through(group: Shape, grid: Shape) -> Iterator[list[Shape]]:
    """Along each axis, since a table of bounds is mostly indexed by one."""
    for axis, size in enumerate(grid):
        places = spread((size, 1, 1), _MOST_ON_AN_AXIS)
        yield [moved(group, axis, place - group[axis]) for place, _, _ in places]


def _words_of(live: LiveMemory, group: Shape, loads: list[int]) -> _Words:
    reads = live.reads.get(group, {})
    # They count as signed, since -1 often stands for nothing at all.
    return tuple(
        tuple((word ^ 1 << 31) - (1 << 31) for word in reads.get(load, {}).values())
        for load in loads
    )


def _possible_bounds(words: _Words) -> list[int]:
    """The largest word of each load, and the largest difference between each two loads' words."""
    differences = (
        [abs(a - b) for a, b in zip(one, other, strict=False)]
        for one, other in combinations(words, 2)
    )
    return [max(each, default=0) for each in (*words, *differences)]
