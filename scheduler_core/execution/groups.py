"""Which work-groups of a grid have work, and which one stands for them."""

from math import dist, prod
from typing import Final, final

from scheduler_core.execution.effort import Effort, mean_of, ratios
from scheduler_core.execution.grid import (
    FEW_PROBES,
    FIRST_GROUP,
    MANY_PROBES,
    is_inside,
    middle_of,
    moved,
    spread,
)
from scheduler_core.execution.guesses import Attempt
from scheduler_core.execution.probes import Probes
from scheduler_core.execution.trace import Trace
from scheduler_core.target.module_target import Shape

ALIKE: Final = 0.9  # of a heavy group's work, from which another counts as one like it
_FEW_GROUPS: Final = 8
_UNEVEN: Final = 1.1  # the ratio of two groups' work, from which more groups are run
_MOST_WHOLE_RUNS: Final = 64
_AT_ONCE: Final = 512  # groups, which is about as many as a GPU runs
_FARTHEST_NEIGHBOUR: Final = 16


@final
class Groups:
    """Without a grid, the group on which the guess was tried stands for all."""

    def __init__(
        self,
        attempt: Attempt,
        probes: Probes,
        depends_on_memory: bool,
        heavy: tuple[tuple[Shape, int], ...],
    ) -> None:
        """`heavy` are groups that a sample would miss, each with how many are like it."""
        self._executor = attempt.executor
        self._probes = probes
        self._most_probes = FEW_PROBES if depends_on_memory else MANY_PROBES
        grid = attempt.executor.dispatch.grid  # An option may have replaced the recorded one.
        self._heavy = {group: count for group, count in heavy if is_inside(group, grid)}
        self._has_gaps = False  # idle groups inside the box
        # The groups with work to do are within this box, which starts at the first.
        self.busy_grid: Shape = grid
        self.idle: Trace | None = None  # of one of the others
        self.sampled = attempt.guess.group
        # The effort of the box's mean group, and the work of its heaviest, over the sampled one's.
        self.fullness = Effort(1.0, 1.0, 1.0, 1.0)
        self.longest = 1.0
        self.mean: Effort | None = None  # of a wave in the box, if its groups differ
        if not self._executor.dispatch.has_grid:
            return
        if self.sampled == FIRST_GROUP:
            self._find_busy_box()
        middle = middle_of(self.busy_grid)
        some = [self.sampled, FIRST_GROUP, middle, *spread(self.busy_grid, FEW_PROBES)]
        self._has_gaps = any(probes.is_idle(group) for group in some)
        if depends_on_memory or self._has_gaps or self._differ([*some, *self._heavy]):
            self._weigh_spread_groups(middle)
        else:
            self.sampled = middle
            self._weigh_edges()

    def step_to_neighbour(self, axis: int) -> int:
        """From the sampled group to the nearest one with work, along an axis that has several."""
        place, count = self.sampled[axis], self.busy_grid[axis]
        for distance in range(1, _FARTHEST_NEIGHBOUR + 1 if self._has_gaps else 1):
            for step in (distance, -distance):
                neighbour = moved(self.sampled, axis, step)
                if 0 <= place + step < count and not self._probes.is_idle(neighbour):
                    return step
        return -1 if place + 1 == count else 1

    def _differ(self, groups: list[Shape]) -> bool:
        """The last groups on an axis may have less to do. A sample would weigh those poorly."""
        width, height, depth = [max(count - 1, 1) for count in self.busy_grid]
        inner = [self._probes.work_of(at) for at in groups if is_inside(at, (width, height, depth))]
        return max([self._probes.work_of(group) for group in groups]) > _UNEVEN * min(inner)

    def _find_busy_box(self) -> None:
        """The axes through the first group suggest one, but the work may lie in a triangle."""
        grid, probes = self.busy_grid, self._probes
        counts = [probes.busy_count(axis) for axis in range(3)]
        x, y, z = [count for count, _ in counts]
        # The smaller the box, the more work a few groups outside it could add.
        count = min(FEW_PROBES * (prod(grid) // (x * y * z)), self._most_probes)
        outside = [
            at for at in [*self._heavy, *spread(grid, count)] if not is_inside(at, (x, y, z))
        ]
        if all(probes.does_little(probes.trace(group, probes.wave)) for group in outside):
            self.busy_grid = x, y, z
            self.idle = next((trace for _, trace in reversed(counts) if trace), None)

    def _weigh_spread_groups(self, middle: Shape) -> None:
        """Runs groups from all over the box, and samples one with the work of those that count."""
        shares, size = self._shares(), prod(self.busy_grid)
        work = {group: self._probes.work_of(group) for group in shares}
        efforts = [(self._probes.effort(group), share) for group, share in shares.items()]
        self.mean = mean = mean_of(efforts)
        typical = sum([work[group] ** 2 * share for group, share in shares.items()]) / mean.work
        heaviest = max(work, key=work.__getitem__)
        if heaviest in self._heavy and _AT_ONCE * work[heaviest] > size * mean.work:
            typical = work[heaviest]  # the launch lasts as long as this group does
        # The middle goes first wherever it will do, so that other code samples the same group.
        for group in (middle, self.sampled, *shares):
            if typical / 2 <= self._probes.work_of(
                group
            ) <= 2 * typical and not self._probes.is_idle(group):
                self.sampled = group
                break
        else:
            self.sampled = heaviest
        own = self._probes.effort(self.sampled)
        self.fullness = ratios(mean, own)
        self.longest = max(work[heaviest] / own.work, 1.0)

    def _shares(self) -> dict[Shape, float]:
        """Some groups, each with the share of the box that it stands for."""
        census = spread(self.busy_grid, self._most_probes)
        idle = [each for each in census if self._has_gaps and self._probes.is_idle(each)]
        busy = [each for each in census if each not in idle]
        for count in (FEW_PROBES, min(_MOST_WHOLE_RUNS, self._most_probes)):
            chosen = _some_of(busy, count) if idle else spread(self.busy_grid, count)
            if _has_sure_mean([self._probes.work_of(group) for group in chosen]):
                break
        shares = {self.sampled: 0.0}  # It may be the only one with work that has been found.
        shares.update({group: len(busy) / len(census) / len(chosen) for group in chosen})
        shares.update({group: 1 / len(census) for group in idle})
        return self._with_heavy_groups(shares) if self._heavy else shares

    def _with_heavy_groups(self, sampled: dict[Shape, float]) -> dict[Shape, float]:
        """Those have been counted, so any that the sample has met by chance are taken out of it."""
        size, least = (
            prod(self.busy_grid),
            ALIKE * min([self._probes.work_of(at) for at in self._heavy]),
        )
        light = {
            group: share for group, share in sampled.items() if self._probes.work_of(group) < least
        }
        rest = max(1 - sum(self._heavy.values()) / size, 0.0)
        whole: float = sum(light.values(), 0.0) or 1.0
        shares = {group: rest * share / whole for group, share in light.items()}
        return shares | {group: min(count / size, 1.0) for group, count in self._heavy.items()}

    def _weigh_edges(self) -> None:
        """The last group on an axis may have less to do, which counts where they are few."""
        fullness = 1.0
        for axis, count in enumerate(self.busy_grid):
            if 1 < count <= _FEW_GROUPS:
                last = moved(self.sampled, axis, count - 1 - self.sampled[axis])
                edge = self._instructions_at(last)
                share = min(edge / (self._instructions_at(self.sampled) or 1), 1.0)
                fullness *= (count - 1 + share) / count
        self.fullness = Effort(fullness, fullness, fullness, fullness)

    def _instructions_at(self, group: Shape) -> float:
        executor = self._executor
        waves = {executor.dispatch.waves * eighths // 8 for eighths in (1, 3, 5, 7)}
        traces = [self._probes.trace(group, wave) for wave in sorted(waves)]
        return sum([executor.code.instructions_run(trace) for trace in traces])


def _some_of(groups: list[Shape], count: int) -> list[Shape]:
    """Those of a small grid come in order, so the first few would not do."""
    return [groups[at[0]] for at in spread((len(groups), 1, 1), count)]


def _has_sure_mean(work: list[float]) -> bool:
    """They come in mirrored pairs, so a steady slope adds nothing to the error."""
    pairs = [work[at] + work[at + 1] for at in range(0, len(work) - 1, 2)]
    means = [sum(pairs) / len(pairs) for _ in pairs]
    return dist(pairs, means) <= (_UNEVEN - 1) * sum(pairs)  # the standard error is within that
