"""What one wave did: the blocks that it ran, and the cache lines that it touched.

Most trips of a long loop are skipped, and the visits of those that ran count for them.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.execution.steps import READS, Step

# What the executor had to presume, as bits.
BRANCHES: Final = 1  # which way one goes
TRIPS: Final = 2  # how often a loop runs
ADDRESSES: Final = 4
CALLS: Final = 8  # that a callee whose code is not at hand takes no time
UNFINISHED: Final = 16  # it ran out of work, and left loops early
ANGLES: Final = 32  # that one is not huge

_MOST_WEIGHT: Final = 1e30  # so that a deep nest stays finite


@final
class Access:
    """One run of a memory instruction outside LDS."""

    def __init__(self, step: Step, visit: i64, address: i64, first_line: i64) -> None:
        self.step = step
        self.visit = visit
        self.address = address  # of its first lane
        self.first_line = first_line  # in `Trace.lines`
        self.end_line = first_line
        self.lanes: i64 = 0
        self.places: i64 = 0  # addresses unlike the lane before's; of an atomic, distinct ones
        self.loose_quads: i64 = 0  # fours of lanes that do not want neighbouring elements
        self.is_guessed = False


@final
class Skip:
    """The accesses from `first` up to `end` ran `factor` more times than the trace shows."""

    def __init__(self, first: i64, end: i64, factor: float) -> None:
        self.first = first
        self.end = end
        self.factor = factor


@final
class Trace:
    def __init__(self) -> None:
        self.blocks = vec[i64]()  # by visit
        self.weights = vec[float]()
        self.entries = vec[i64]()  # the visits at which it entered a loop
        self.surplus_entries: dict[int, float] = {}  # by header: what their weights have too much
        self.accesses: list[Access] = []
        self.lines = vec[i64]()
        self.skips: list[Skip] = []
        self.guessed_branches: list[int] = []  # the blocks after which it had to choose a way
        # Where origins are followed: each branch's block, with the sources of its condition.
        self.conditions: list[tuple[int, int]] = []
        self.presumed: i64 = 0
        self.is_cut_short = False  # at the block where the executor was told to stop
        self.work: i64 = 0  # that the executor spent on it

    def visit(self, block: i64) -> None:
        self.blocks, self.weights = append(self.blocks, block), append(self.weights, 1.0)

    def repeat(self, first_visit: i64, end_visit: i64, factor: float) -> None:
        for visit in range(first_visit, end_visit):
            self.weights[visit] = min(self.weights[visit] * (1 + factor), _MOST_WEIGHT)

    def counts(self, block_count: i64) -> vec[float]:
        """How often each block ran."""
        counts = vec[float]([0.0] * block_count)
        for visit in range(len(self.blocks)):
            counts[self.blocks[visit]] += self.weights[visit]
        return counts

    def visited(self) -> set[int]:
        return {int(block) for block in self.blocks}

    def stores(self) -> bool:
        return any(access.step.code != READS for access in self.accesses)
