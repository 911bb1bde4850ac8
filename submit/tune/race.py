"""Decides which order of each kernel ships, in a number of runs that does not grow with kernels.

Every run tries one order of each kernel. Heats drop the slower candidates. The last one left then
meets LLVM's order in runs that did not choose it, since the best of several noisy trials always
looks like a gain.

A run can fail or be slow by chance. So a failed run is repeated before any order is blamed, and the
order of a measured line, the incumbent, is never dropped for what one run says.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from math import inf, log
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
    def __init__(self, candidates: int, has_incumbent: bool) -> None:
        self.incumbent = 0 if has_incumbent else None
        self.left = list(range(candidates))  # the most promising first
        self.samples: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        self.failing: list[int] = []  # the candidates that a failure is blamed on
        self.broken: set[int] = set()  # those of them that fail alone, and have never passed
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
        ranked = sorted(close, key=lambda order: means.get(order, limit))
        if self.incumbent is not None and self.incumbent in self.left:
            # Only an order that is ahead of the incumbent's best run may take its place.
            best = min((time for _, time in self.samples[self.incumbent]), default=-inf)
            others = [order for order in ranked if order != self.incumbent]
            ahead = sum(means.get(order, inf) < best for order in others)
            others.insert(min(ahead, max(keep - 1, 1)), self.incumbent)
            ranked = others
        self.left = ranked[:keep]

    def is_lost(self) -> bool:
        """Whether the runs have shown that the finalist gains nothing."""
        found = self.result()
        return found is not None and found.bound(0.05) > _LEAST_GAIN


class Race:
    def __init__(
        self,
        candidates: Mapping[str, int],
        run: Callable[[Trial], Outcome],
        most_runs: int,
        incumbents: Container[str] = (),
    ) -> None:
        """Beyond the usual runs, ten are kept to find failures.

        `run` runs the command. It raises an error if that fails with no order on trial.
        `incumbents` are the kernels whose first candidate is the order of a measured line.
        """
        self.kernels = {
            name: Kernel(count, name in incumbents) for name, count in candidates.items()
        }
        self.runs = 0
        self.planned = min(most_runs, max(USUAL_RUNS, most_runs - 10))
        self._most_runs = most_runs
        self._run = run
        self._has_passed: set[tuple[str, int]] = set()
        self._has_failed: set[tuple[str, int]] = set()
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
            racing = [name for name in racing if not self.kernels[name].is_lost()]

    def _try(self, trial: Trial) -> None:
        while trial and not self._passes(trial):
            before = self.runs
            if self._was_by_chance(trial):
                self.planned += 1
                return
            self._blame(trial)
            self.planned += self.runs - before + 1
            trial = {n: o for n, o in trial.items() if o == LLVM or o in self.kernels[n].left}

    def _was_by_chance(self, failed: Trial) -> bool:
        """Repeats a failed run. Each order is forgiven once, as wrong code may fail rarely."""
        ours = {(name, order) for name, order in failed.items() if order != LLVM}
        is_first = self._has_failed.isdisjoint(ours)
        self._has_failed |= ours
        return is_first and self.runs < self._most_runs and self._passes(failed)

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
            elif order in kernel.left and not (order == kernel.incumbent and kernel.samples[order]):
                kernel.left.remove(order)
        return True

    def _blame(self, failed: Trial) -> None:
        """Finds a candidate that fails alone, by halving. If none does, no suspect may ship."""
        ours = [(name, order) for name, order in failed.items() if order != LLVM]
        suspects = [each for each in ours if each not in self._has_passed] or ours
        guilty, is_seen = ours, False
        try:
            # If the machine itself has stopped working, `run` says so now and no order is blamed.
            self._passes(dict.fromkeys(failed, LLVM))
            while len(suspects) > 1:
                half, rest = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
                is_seen = not self._passes(dict(half))
                suspects, guilty = (half, half) if is_seen else (rest, guilty)
            if is_seen or not self._passes(dict(suspects)):
                guilty = suspects
                for name, order in set(guilty) - self._has_passed:
                    self.kernels[name].broken.add(order)
        finally:
            for name, order in guilty:
                kernel = self.kernels[name]
                kernel.left = [each for each in kernel.left if each != order]
                kernel.failing.append(order)
                if order == kernel.incumbent and order not in kernel.broken:
                    kernel.left = []  # its line stays, and a slower order must not take its place
