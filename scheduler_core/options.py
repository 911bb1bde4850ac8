"""What a caller may choose about scheduling."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from scheduler_core.errors import InputError

Strategy = Literal[
    "max-occupancy",
    "max-ilp",
    "max-memory-clause",
    "iterative-maxocc",
    "iterative-minreg",
    "iterative-ilp",
    "best",
    "none",
    "llvm",  # no order of ours: only the code that the compiler makes by itself
]
PressureDiffMode = Literal["off", "classic", "full"]
Objective = Literal["time", "occupancy", "latency"]

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


class HintThresholds(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The constants of the memory-bound and wave-limiter analysis; the defaults are LLVM's."""

    memory_bound_percent: int = 50
    wave_limiter_percent: int = 50
    indirect_access_weight: int = 1000
    large_stride_weight: int = 1000
    large_stride_bytes: int = 64


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Everything besides the function and its target that decides a row."""

    strategies: tuple[Strategy, ...] = ("max-occupancy",)
    pressure_diff: PressureDiffMode = "full"
    expensive_checks: bool = False
    keep_hints: bool = False
    hint_thresholds: HintThresholds = HintThresholds()
    objective: Objective = "time"
    effort: Annotated[int, Meta(ge=1, le=1000)] = 10


def ordering_strategies(strategies: tuple[Strategy, ...]) -> tuple[Strategy, ...]:
    """Those of the strategies for which gcnsched makes an order."""
    return tuple(each for each in strategies if each != "llvm")


def check_strategies(strategies: tuple[Strategy, ...], *, verifies: bool, emits: bool) -> None:
    """Raises InputError if a run asks of `llvm` what it cannot give.

    `emits` says that the run writes out our code, or fills MFMA shadows in it.
    """
    if "llvm" in strategies and not verifies:
        raise InputError("the strategy llvm gives only compiled code, so it needs --verify")
    if emits and set(strategies) == {"llvm"}:
        raise InputError("the strategy llvm makes no order of ours to emit; add another strategy")
