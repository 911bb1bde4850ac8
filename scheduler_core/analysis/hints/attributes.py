"""The two string attributes that carry the hints."""

from typing import Final

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.results import Hints

MEMORY_BOUND: Final = "amdgpu-memory-bound"
WAVE_LIMITER: Final = "amdgpu-wave-limiter"


def given_hints(attributes: dict[str, str]) -> Hints:
    """The hints as a function's attributes state them."""
    return Hints(
        memory_bound=attributes.get(MEMORY_BOUND) == "true",
        wave_limiter=attributes.get(WAVE_LIMITER) == "true",
    )


def hint_fields(hints: Hints) -> dict[str, str]:
    """The hints, as `machineFunctionInfo` has them."""
    return {
        "memoryBound": str(hints.memory_bound).lower(),
        "waveLimiter": str(hints.wave_limiter).lower(),
    }


def write_hints(ir_text: str, hints: dict[str, Hints]) -> str:
    """Give the named functions these hints."""
    return with_attributes(ir_text, {name: _as_attributes(each) for name, each in hints.items()})


def _as_attributes(hints: Hints) -> dict[str, str | None]:
    return {
        MEMORY_BOUND: "true" if hints.memory_bound else None,
        WAVE_LIMITER: "true" if hints.wave_limiter else None,
    }
