"""What a caller may choose about scheduling."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

Strategy = Literal[
    "max-occupancy",
    "max-ilp",
    "max-memory-clause",
    "iterative-maxocc",
    "iterative-minreg",
    "iterative-ilp",
    "best",
    "none",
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
