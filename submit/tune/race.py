"""Decides which order of each kernel ships, in a number of runs that does not grow with kernels.

Every run tries one order of each kernel. Heats drop the slower candidates. The last one left then
meets LLVM's order in runs that did not choose it, since the best of several noisy trials always
looks like a gain.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import log
from random import Random
from typing import Final

from submit.tune.statistics import Difference, difference, mean_of

LLVM: Final = -1  # stands beside the numbers of a kernel's candidates
MOST_CANDIDATES: Final = 5
USUAL_RUNS: Final = 29

_CONFIDENCE: Final = 0.999
_LEAST_GAIN: Final = log(0.99)
_HEATS: Final = ((MOST_CANDIDATES, False), (3, True), (2, False))  # candidates, and whether LLVM's
_HEATS_SHARE: Final = 0.4  # of the runs, at most
_CLEARLY_BEHIND: Final = 0.1  # in one run, which noise hardly causes

Trial = Mapping[str, int]  # by kernel: the order to build with
# The logarithm of each kernel's time, for those whose order was applied. None if the command fails.
Outcome = Mapping[str, float] | None


class OutOfRuns(Exception):
    pass


class Kernel:
    def __init__(self, candidates: int) -> None:
        self.left = list(range(candidates))  # the most promising first
        self.samples: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        self.failing: list[int] = []  # the candidates under which the command fails
        self.final_from: int | None = None  # the first run that has not chosen its finalist

    @property
    def tried(self) -> int:
        return sum(order != LLVM and bool(samples) for order, samples in self.samples.items())

    def result(self) -> Difference | None:
        """From LLVM's order to the finalist."""
        if not self.left or self.final_from is None:
            return None
        ours, theirs = (
            [each for each in self.samples[order] if each[0] >= self.final_from]
            for order in (self.left[0], LLVM)
        )
        return difference(ours, theirs, self.samples.values())

    def wins(self) -> bool:
        found = self.result()
        return found is not None and found.value < _LEAST_GAIN and found.bound(_CONFIDENCE) < 0

    def rank(self, keep: int) -> None:
        """One without a sample has not had its turn, and waits behind the others."""
        means = {order: mean_of(each, 0.0) for order, each in self.samples.items() if each}
        limit = min(means.values(), default=0.0) + _CLEARLY_BEHIND
        close = [order for order in self.left if means.get(order, limit) <= limit]
        self.left = sorted(close, key=lambda order: means.get(order, limit))[:keep]


class Race:
    def __init__(
        self, candidates: Mapping[str, int], run: Callable[[Trial], Outcome], most_runs: int
    ) -> None:
        """`run` runs the command once. Beyond the usual runs, ten are kept to find failures."""
        self.kernels = {name: Kernel(count) for name, count in candidates.items()}
        self.runs = 0
        self.planned = min(most_runs, max(USUAL_RUNS, most_runs - 10))
        self._most_runs = most_runs
        self._run = run
        self._has_passed: set[tuple[str, int]] = set()
        self._random = Random(0)

    def finish(self) -> None:
        try:
            self._heats()
            self._final()
        except OutOfRuns:
            pass

    def _heats(self) -> None:
        allowed = int(_HEATS_SHARE * self.planned)
        for keep, with_llvms in _HEATS:
            keep = min(keep, allowed - with_llvms)
            if keep < 2:
                break
            for kernel in self.kernels.values():
                kernel.rank(keep)
            turns = {n: k.left + [LLVM] * with_llvms for n, k in self.kernels.items() if k.left}
            if all(len(kernel.left) < 2 for kernel in self.kernels.values()):
                break
            for orders in turns.values():  # so that a slow run does not favour one kind of order
                self._random.shuffle(orders)
            length = max(map(len, turns.values()))
            for turn in range(length):
                self._try({name: orders[turn % len(orders)] for name, orders in turns.items()})
            allowed -= length

    def _final(self) -> None:
        """Pairs of runs go ours first and LLVM's first in turn, which cancels a drift."""
        for kernel in self.kernels.values():
            kernel.rank(1)
            kernel.final_from = self.runs + 1
        phases = {name: self._random.randrange(2) for name in self.kernels}
        pairs = (min(self.planned, self._most_runs) - self.runs) // 2
        racing = [name for name, kernel in self.kernels.items() if kernel.left]
        for pair in range(pairs):
            for turn in (0, 1):
                # In the last run, all that may ship are in the program together.
                is_ours = {
                    n: turn if pair == pairs - 1 else phases[n] + pair + turn for n in racing
                }
                orders = {n: self.kernels[n].left for n in racing if self.kernels[n].left}
                if orders:
                    self._try(
                        {n: left[0] if is_ours[n] % 2 else LLVM for n, left in orders.items()}
                    )
            racing = [name for name in racing if not _is_lost(self.kernels[name])]

    def _try(self, trial: Trial) -> None:
        while not self._passes(trial):
            self._blame(trial)
            trial = {n: o for n, o in trial.items() if o == LLVM or o in self.kernels[n].left}

    def _passes(self, trial: Trial) -> bool:
        if self.runs == self._most_runs:
            raise OutOfRuns
        self.runs += 1
        outcome = self._run(trial)
        if outcome is None:
            return False
        self._has_passed.update(trial.items())
        for name, order in trial.items():
            kernel = self.kernels[name]
            if name in outcome:
                kernel.samples[order].append((self.runs, outcome[name]))
            elif order in kernel.left:
                kernel.left.remove(order)
        return True

    def _blame(self, failed: Trial) -> None:
        """Finds a candidate that fails alone, by halving. If none does, no suspect may ship."""
        ours = [(name, order) for name, order in failed.items() if order != LLVM]
        suspects = [each for each in ours if each not in self._has_passed] or ours
        guilty, is_seen, before = ours, len(suspects) == len(ours), self.runs
        try:
            while len(suspects) > 1:
                half, rest = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
                is_seen = not self._passes(dict(half))
                suspects, guilty = (half, half) if is_seen else (rest, guilty)
            if is_seen or not self._passes(dict(suspects)):
                guilty = suspects
        finally:
            self.planned += self.runs - before + 1
            for name, order in guilty:
                kernel = self.kernels[name]
                kernel.left = [each for each in kernel.left if each != order]
                kernel.failing.append(order)


def _is_lost(kernel: Kernel) -> bool:
    """Whether further runs are wasted on it."""
    found = kernel.result()
    return not kernel.left or (found is not None and found.bound(0.05) > _LEAST_GAIN)
