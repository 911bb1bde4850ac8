"""The chains of list-scheduling passes that hide latency."""

from typing import Final, final

from scheduler_core.model.latencies import FAR, NEAR, PACED
from scheduler_core.sched.policy import (
    CLUSTER,
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    DEADLINE,
    FILL_STALLS,
    FILL_STALLS_UP,
    HOIST_FREE,
    MEET_DEADLINES,
    SINK_FREE,
    STALL,
    Policy,
)
from scheduler_core.support.rng import Rng


@final
class Chain:
    """Passes that run one after another, and are judged as one.

    Each pass is a policy, and what it assumes of accesses.
    """

    def __init__(self, *passes: tuple[Policy, int]) -> None:
        self.passes = passes


@final
class Passes:
    """The chains that a stage tries, and how hard it tries.

    Each chain starts from the best order so far, and is kept if the function gets faster. Those
    after the first run only while stalls take more than the share `enough` of the time. With
    `alone`, time is that of one wave, whatever the count that will run.
    """

    def __init__(
        self,
        chains: tuple[Chain, ...],
        *,
        attempts: int = 3,
        enough: float = 0.0,
        alone: bool = False,
        keeps_slower: bool = False,
    ) -> None:
        self.chains = chains
        self.attempts = attempts  # at finding a limit whose allocation fits
        self.enough = enough
        self.alone = alone
        self.keeps_slower = keeps_slower


BRIEF: Final = (
    Chain((MEET_DEADLINES, FAR), (FILL_STALLS, NEAR)),
    Chain((MEET_DEADLINES, NEAR), (FILL_STALLS, FAR)),
)
CRITICAL: Final = (Chain((CRITICAL_PATH_UP, FAR)), Chain((CRITICAL_PATH, FAR)))
CLAUSES: Final = (
    Chain(
        (Policy((CLUSTER, DEADLINE), bottom_up=False, guarded=True), FAR),
        (Policy((CLUSTER, STALL, DEADLINE), bottom_up=False, guarded=True), NEAR),
    ),
)
THOROUGH: Final = (
    *BRIEF,
    Chain((MEET_DEADLINES, FAR), (FILL_STALLS, FAR)),
    Chain((MEET_DEADLINES, NEAR), (FILL_STALLS, NEAR)),
    Chain((FILL_STALLS_UP, FAR), (FILL_STALLS, NEAR)),
    Chain((MEET_DEADLINES, FAR | PACED), (FILL_STALLS, PACED)),
    Chain((MEET_DEADLINES, PACED), (FILL_STALLS, NEAR)),
    Chain((CRITICAL_PATH, FAR | PACED)),
    Chain((CRITICAL_PATH, FAR)),
    Chain((CRITICAL_PATH, NEAR)),
    Chain((CRITICAL_PATH_UP, FAR), (FILL_STALLS, NEAR)),
    Chain((SINK_FREE, NEAR), (MEET_DEADLINES, FAR), (FILL_STALLS, NEAR)),
    Chain((SINK_FREE, NEAR), (MEET_DEADLINES, NEAR), (FILL_STALLS, FAR)),
)
_POLICIES: Final = (
    MEET_DEADLINES,
    FILL_STALLS,
    FILL_STALLS_UP,
    CRITICAL_PATH,
    CRITICAL_PATH_UP,
    SINK_FREE,
    HOIST_FREE,
)


def random_chains(count: int, rng: Rng) -> tuple[Chain, ...]:
    """Draws chains of two or three passes.

    No one policy suits every graph, and a second pass often repairs what the first has left.
    """

    def any_pass() -> tuple[Policy, int]:
        return _POLICIES[rng.below(len(_POLICIES))], rng.below((FAR | PACED) + 1)

    return tuple([Chain(*[any_pass() for _ in range(2 + rng.below(2))]) for _ in range(count)])
