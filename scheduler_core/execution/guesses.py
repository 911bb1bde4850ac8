"""Fills in what is not known of a launch, so that a wave reaches the kernel's work.

The first guess is the usual defaults. If a wave then skips the work, these follow in turn, and
the first that reaches it is kept:

1. Another wave or work-group, and more axes.
2. The other way at branches whose condition is not known. The way with more to do may only clear
   a flag, which then skips the loop.
3. The arguments that have decided its latest branches count as data, and then all of them do.
"""

from typing import Final, NamedTuple, final

from mypy_extensions import i64

from scheduler_core.execution.code import Code
from scheduler_core.execution.dispatch import Defaults, Dispatch
from scheduler_core.execution.executor import Executor
from scheduler_core.execution.grid import FEW_PROBES, FIRST_GROUP, MANY_PROBES, middle_of, spread
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.main_loops import MainLoops
from scheduler_core.execution.origins import Origins, argument_source
from scheduler_core.execution.trace import TRIPS, Trace
from scheduler_core.model.costs import STORE
from scheduler_core.target.abi import KernelAbi
from scheduler_core.target.addresses import ARGUMENT_REGION, PACKET_REGION, REGION_BITS
from scheduler_core.target.module_target import Launch, Shape
from scheduler_core.target.processors import Subtarget

_MOST_TURNS: Final = 24  # branches that are tried the other way, for one set of arguments
_BUDGETS_FOR_TURNS: Final = 2  # The same in work, for a wave that has reached a main loop.
_BUDGETS_FOR_PROBES: Final = 4  # the work of looking for a group that is not idle
_MOST_BLAMED: Final = 3  # sets of arguments that are tried as data, before all of them are
_MOST_TRIED_ALONE: Final = 4  # Those of the last branch are first tried one by one.
_MOST_BARRIERS: Final = 8  # up to which LDS is followed; each costs a run of every wave
_CLEARLY_MORE: Final = 1.25
_SMALL_PART: Final = 4  # of the code


class Guess(NamedTuple):
    """One way to run a launch, with the wave that it was tried on."""

    defaults: Defaults
    turned: frozenset[int]
    group: Shape
    wave: int
    lds_barriers: int = -1  # as the executor takes it


@final
class Attempt:
    def __init__(self, guess: Guess, executor: Executor, trace: Trace) -> None:
        self.guess = guess
        self.executor = executor
        self.trace = trace


@final
class Guesser:
    def __init__(
        self,
        code: Code,
        target: Subtarget,
        abi: KernelAbi,
        launch: Launch,
        live: LiveMemory | None,
        budget: i64,
    ) -> None:
        self.origins = Origins() if live else None
        self.main_loops = MainLoops(code)
        self._code = code
        self._target = target
        self._abi = abi
        self._launch = launch
        self._live = live
        self._budget = budget
        self._has_turns_left = False  # a search has stopped before it had tried every branch

    def best_attempt(self) -> Attempt:
        attempt = self._with_lds(self._with_fitting_shapes(frozenset()))
        attempt = self._with_turns(self._with_busy_wave(attempt))
        if not attempt.executor.dispatch.guessed_words:
            return attempt
        if self._skips(attempt):
            for unknown in self._suspects(attempt):
                if not self._skips(other := self._with_unknown(unknown)):
                    return other
        elif self._skips_much(attempt.trace):
            other = self._with_unknown(self._all_guessed(attempt))
            if not self._skips(other) and self._is_fuller(other.trace, attempt.trace):
                return other
        return attempt

    def skipped_block(self, attempt: Attempt) -> int | None:
        """Where the work starts that the attempt may have missed only by a wrong guess."""
        assumed = attempt.executor.dispatch.assumed
        # All the arguments have been tried as data, so it is not they that keep the wave out.
        may_be_wrong = self._has_turns_left or "grid" in assumed or "workgroup-size" in assumed
        return self.main_loops.skipped_block(attempt.trace) if may_be_wrong else None

    def _try(self, guess: Guess, origins: Origins | None = None) -> Attempt:
        dispatch = Dispatch(self._target, self._abi, self._launch, guess.defaults, self._live)
        executor = Executor(self._code, dispatch, origins or self.origins)
        executor.turned, executor.lds_barriers = set(guess.turned), guess.lds_barriers
        return Attempt(guess, executor, executor.run(guess.group, guess.wave, self._budget))

    def _skips(self, attempt: Attempt) -> bool:
        return self.main_loops.skipped_block(attempt.trace) is not None

    def _with_fitting_shapes(self, unknown: frozenset[int]) -> Attempt:
        """Code that has not been through LLVM's optimiser asks for every axis, used or not."""
        abi = self._abi
        has_items, has_groups = abi.item_dimensions > 1, abi.group_ids[1]
        attempt = self._try(
            Guess(Defaults(has_items, 1 + has_groups, unknown), frozenset(), FIRST_GROUP, 0)
        )
        executor, first = attempt.executor, attempt.trace
        dispatch = executor.dispatch
        if "workgroup-size" in dispatch.assumed and abi.item_dimensions == 3:
            has_items = dispatch.waves > 1
            has_items = has_items and _differ(first, executor.run(FIRST_GROUP, 1, self._budget))
        if "grid" in dispatch.assumed and all(abi.group_ids):
            has_groups = _differ(first, executor.run((0, 1, 0), 0, self._budget))
        fitting = attempt.guess._replace(defaults=Defaults(has_items, 1 + has_groups, unknown))
        return attempt if fitting == attempt.guess else self._try(fitting)

    def _with_lds(self, attempt: Attempt) -> Attempt:
        """Follows LDS if a recorded launch has had to guess at what was read from there."""
        if self._launch.data is None or not attempt.trace.presumed:
            return attempt
        origins = Origins()
        self._try(attempt.guess, origins)
        counts = [each for each in origins.barriers_before_lds_decides() if each <= _MOST_BARRIERS]
        return self._try(attempt.guess._replace(lds_barriers=max(counts))) if counts else attempt

    def _with_busy_wave(self, attempt: Attempt) -> Attempt:
        """The first group may lie on a border with little to do, and the first wave have a role."""
        skips, first = self._skips(attempt), attempt.trace
        if not skips:
            is_whole = first.visited().issuperset(self.main_loops.headers)
            if self._launch.grid or (is_whole and not self._skips_much(first)):
                return attempt
        for guess in self._other_waves(attempt, skips):
            other = self._try(guess)
            if not self._skips(other) and (
                self._leads_further(other, attempt) or self._is_fuller(other.trace, first)
            ):
                return other
        return self._with_busy_group(attempt) if skips and self._launch.grid else attempt

    def _with_busy_group(self, attempt: Attempt) -> Attempt:
        """In a real grid the work may lie anywhere, as it does below the diagonal of a matrix."""
        executor, guess = attempt.executor, attempt.guess
        regions = {int(each.address >> REGION_BITS) for each in attempt.trace.accesses}
        count = MANY_PROBES if regions <= {ARGUMENT_REGION, PACKET_REGION} else FEW_PROBES
        width, height, depth = executor.dispatch.grid
        work: i64 = 0
        for group in [*spread(executor.dispatch.grid, count), (width - 1, height - 1, depth - 1)]:
            trace = executor.run(group, guess.wave, self._budget)
            if self.main_loops.skipped_block(trace) is None:
                return Attempt(guess._replace(group=group), executor, trace)
            work += trace.work
            if work > _BUDGETS_FOR_PROBES * self._budget:
                break
        return attempt

    def _other_waves(self, attempt: Attempt, skips: bool) -> list[Guess]:
        """Only where all the work is skipped is it worth trying later waves."""
        guess, last_wave, found = attempt.guess, attempt.executor.dispatch.waves - 1, list[Guess]()
        for defaults in self._shapes_from(guess.defaults):
            grid = Dispatch(self._target, self._abi, self._launch, defaults).grid
            second = min(grid[0] - 1, 1), min(grid[1] - 1, 1), min(grid[2] - 1, 1)
            for wave in [0, last_wave, last_wave // 2] if skips else [0]:
                for group in (middle_of(grid), second, FIRST_GROUP):
                    if wave or group != FIRST_GROUP:
                        found.append(guess._replace(defaults=defaults, group=group, wave=wave))
        return list(dict.fromkeys(found))

    def _shapes_from(self, first: Defaults) -> list[Defaults]:
        """A wave that leaves at once has not shown which of the axes that it asks for it uses."""
        abi, found = self._abi, [first]
        for axes in range(2, 4 if self._launch.grid is None else 2):
            if abi.group_ids[axes - 1] and axes >= first.grid_axes:
                found.append(Defaults(abi.item_dimensions > 1, axes, first.unknown))
        return list(dict.fromkeys(found))

    def _with_turns(self, attempt: Attempt) -> Attempt:
        """Turns each guessed branch, the latest first, and keeps the turns that lead further."""
        tried: set[int] = set()
        work: i64 = 0
        while attempt.trace.guessed_branches and self._may_lack_work(attempt):
            untried = [each for each in attempt.trace.guessed_branches if each not in tried]
            if not untried or (
                work > _BUDGETS_FOR_TURNS * self._budget and not self._skips(attempt)
            ):
                break
            if len(tried) == _MOST_TURNS:
                self._has_turns_left = True
                break
            tried.add(untried[-1])
            other = self._try(attempt.guess._replace(turned=attempt.guess.turned | {untried[-1]}))
            work += other.trace.work
            if self._leads_further(other, attempt):
                attempt = other
        return attempt

    def _may_lack_work(self, attempt: Attempt) -> bool:
        loops, trace = self.main_loops, attempt.trace
        return self._skips(attempt) or loops.are_partly_skipped(trace) or loops.run_only_once(trace)

    def _leads_further(self, new: Attempt, old: Attempt) -> bool:
        loops = self.main_loops
        if self._skips(old):
            return not self._skips(new) or loops.distance(new.trace) < loops.distance(old.trace)
        weight, old_weight = loops.weight_reached(new.trace), loops.weight_reached(old.trace)
        if loops.run_only_once(old.trace) and not loops.run_only_once(new.trace):
            return weight * _CLEARLY_MORE > old_weight
        return weight > _CLEARLY_MORE * old_weight

    def _suspects(self, attempt: Attempt) -> list[frozenset[int]]:
        """Ever larger sets of the guessed arguments, from those of the wave's last chance back."""
        origins, guessed = Origins(), attempt.executor.dispatch.guessed_words
        by_source = {argument_source(offset): numbers for offset, numbers in guessed.items()}
        found: list[frozenset[int]] = []
        alone: list[frozenset[int]] = []
        blamed: frozenset[int] = frozenset()
        conditions = self._try(attempt.guess, origins).trace.conditions
        for bits in [bits for block, bits in conditions[::-1] if self.main_loops.may_follow(block)]:
            numbers = {
                each for source in origins.sources(bits) for each in by_source.get(source, [])
            }
            if not numbers <= blamed and len(found) < _MOST_BLAMED:
                if not blamed and len(numbers) <= _MOST_TRIED_ALONE:
                    alone = [frozenset([each]) for each in sorted(numbers)]
                blamed |= numbers
                found.append(blamed)
        return list(dict.fromkeys([*alone, *found, self._all_guessed(attempt)]))

    def _all_guessed(self, attempt: Attempt) -> frozenset[int]:
        words = attempt.executor.dispatch.guessed_words
        return frozenset([each for numbers in words.values() for each in numbers])

    def _with_unknown(self, unknown: frozenset[int]) -> Attempt:
        return self._with_turns(self._with_busy_wave(self._with_fitting_shapes(unknown)))

    def _skips_much(self, trace: Trace) -> bool:
        size = len(self._code.assembly.program.costs)
        return 2 * self._code.size_of(trace.visited()) < size or self._does_nothing(trace)

    def _is_fuller(self, trace: Trace, with_defaults: Trace) -> bool:
        """True if another guess reaches over twice the code that the defaults do."""
        if self._does_nothing(with_defaults) and not self._does_nothing(trace):
            return True
        guesses_more = trace.presumed & ~with_defaults.presumed & TRIPS
        sizes = [self._code.size_of(each.visited()) for each in (trace, with_defaults)]
        return not guesses_more and sizes[0] > 2 * sizes[1]

    def _does_nothing(self, trace: Trace) -> bool:
        """Whether the defaults have led it past all its loops or stores, as equal bounds do."""
        costs = self._code.assembly.program.costs
        if self._code.nest.headers and len(trace.entries) == 0:
            return _SMALL_PART * self._code.instructions_run(trace) < len(costs)
        return any(cost.kind == STORE for cost in costs) and not trace.stores()


def _differ(one: Trace, other: Trace) -> bool:
    return [each.address for each in one.accesses] != [each.address for each in other.accesses]
