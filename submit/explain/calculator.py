"""Occupancy from resource counts alone, and what to cut for one more wave."""

from typing import Final, Literal

from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.target import occupancy
from scheduler_core.target.limiter import Limiter
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget

FORMAT: Final = 1
Resource = Literal["vgpr", "agpr", "vector", "sgpr", "lds"]  # vector: both, in a unified file

_RESOURCE_NAMES: Final[dict[Resource, str]] = {
    "vgpr": "VGPRs",
    "agpr": "AGPRs",
    "vector": "VGPRs and AGPRs together",
    "sgpr": "SGPRs",
    "lds": "LDS bytes",
}
_LIMITER_NAMES: Final[dict[Limiter, str]] = {
    "vgpr": "VGPRs",
    "agpr": "AGPRs",
    "sgpr": "SGPRs",
    "lds": "LDS",
    "workgroup": "the work-group size",
    "hardware": "the hardware",
}


class Usage(Struct, frozen=True, kw_only=True):
    """Final counts, as llc reports them: SGPRs include the reserved ones."""

    vgprs: int = 0
    agprs: int = 0
    sgprs: int = 0
    lds_bytes: int = 0
    workgroup_size: tuple[int, int] = (1, MAX_WORKGROUP_SIZE)


class Cut(Struct, frozen=True, kw_only=True):
    resource: Resource
    now: int
    at_most: int
    by: int


class NextWave(Struct, frozen=True, kw_only=True):
    """All of these changes together give at least `waves`."""

    waves: int
    cuts: list[Cut]
    workgroup_size: int | None  # where the present size cannot reach it


class Calculation(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    mcpu: str
    wave_size: int
    max_waves: int
    usage: Usage
    range: tuple[int, int]
    true_range: tuple[int, int]
    hardware_range: tuple[int, int]
    achieved: int
    hardware_achieved: int
    limited_by: Limiter
    can_launch: bool  # in at least one of the sizes
    largest_workgroup: int  # that the registers allow
    next_wave: NextWave | None  # None at the hardware's limit


def calculate(target: Subtarget, usage: Usage) -> Calculation:
    _check(target, usage)
    lds_bytes, sizes = usage.lds_bytes, usage.workgroup_size
    llvm_range = occupancy.occupancy_range(target, lds_bytes, sizes)
    hardware_range = occupancy.hardware_range(target, lds_bytes, sizes)
    by_registers, limiter = occupancy.register_limit(target, usage.sgprs, usage.vgprs, usage.agprs)
    if by_registers >= llvm_range[1]:
        limiter = occupancy.range_limiter(target, lds_bytes, sizes)
    achieved = min(by_registers, llvm_range[1])
    by_sgprs = occupancy.hardware_waves_for_sgprs(target, usage.sgprs)
    least_waves = occupancy.waves_of_group(target, sizes[0])
    return Calculation(
        mcpu=target.name,
        wave_size=target.wave_size,
        max_waves=target.max_waves,
        usage=usage,
        range=llvm_range,
        true_range=occupancy.true_range(target, lds_bytes, sizes),
        hardware_range=hardware_range,
        achieved=achieved,
        hardware_achieved=min(by_registers, by_sgprs, hardware_range[1]),
        limited_by=limiter,
        can_launch=least_waves <= by_registers,
        largest_workgroup=largest_workgroup(target, usage),
        next_wave=next_wave(
            target, usage, least_waves if least_waves > by_registers else achieved + 1
        ),
    )


def largest_workgroup(target: Subtarget, usage: Usage) -> int:
    waves = occupancy.register_limit(target, usage.sgprs, usage.vgprs, usage.agprs)[0]
    return min(waves * target.eus_per_cu * target.wave_size, MAX_WORKGROUP_SIZE)


def next_wave(target: Subtarget, usage: Usage, waves: int) -> NextWave | None:
    """What it takes to run `waves`, by LLVM's formula. None if nothing does."""
    if waves > occupancy.waves_for_sgprs(target, 0):
        return None
    for sizes in _sizes_by_distance(target, usage.workgroup_size):
        lds_bytes = occupancy.max_lds_bytes(target, waves, sizes, usage.lds_bytes)
        if lds_bytes is not None:
            bounds = [*_register_bounds(target, usage, waves), ("lds", usage.lds_bytes, lds_bytes)]
            return NextWave(
                waves=waves,
                cuts=[
                    Cut(resource=resource, now=now, at_most=most, by=now - most)
                    for resource, now, most in bounds
                    if now > most
                ],
                workgroup_size=None if sizes == usage.workgroup_size else sizes[1],
            )
    return None


def describe(result: Calculation) -> str:
    sizes = span(result.usage.workgroup_size)
    lines = [
        f"{result.mcpu}, wave{result.wave_size}: {result.achieved} of {result.max_waves} waves"
        f" per EU, limited by {_LIMITER_NAMES[result.limited_by]}",
        f"LDS and work-groups of {sizes} allow {span(result.range)}",
    ]
    if not result.can_launch:
        lines[0] = (
            f"{result.mcpu}, wave{result.wave_size}: cannot launch, since"
            f" {_LIMITER_NAMES[result.limited_by]} allow only {result.achieved} waves per EU"
        )
    if result.true_range != result.range:
        lines.append(f"  that is LLVM's formula; trying each size gives {span(result.true_range)}")
    if result.hardware_range != result.true_range:
        lines.append(
            f"  the hardware allocates LDS in whole blocks, which gives"
            f" {span(result.hardware_range)}"
        )
    if result.hardware_achieved < min(result.achieved, result.hardware_range[1]):
        lines.append(
            "The hardware allocates SGPRs in steps, and more for the trap handler, which gives"
            f" {result.hardware_achieved}"
        )
    if result.largest_workgroup < result.usage.workgroup_size[1]:
        lines.append(f"The registers allow work-groups of at most {result.largest_workgroup}")
    step = result.next_wave
    if step is not None:
        lines.append(f"For {step.waves} waves:" if result.can_launch else "To launch:")
        if step.workgroup_size is not None:
            lines.append(f"  use work-groups of {step.workgroup_size}")
        lines += [
            f"  cut {_RESOURCE_NAMES[cut.resource]} by {cut.by}, from {cut.now} to {cut.at_most}"
            for cut in step.cuts
        ]
    return "\n".join(lines)


def span(bounds: tuple[int, int]) -> str:
    return str(bounds[0]) if bounds[0] == bounds[1] else f"{bounds[0]} to {bounds[1]}"


def _sizes_by_distance(target: Subtarget, sizes: tuple[int, int]) -> list[tuple[int, int]]:
    """The present sizes, then each fixed size of whole waves, the nearest first."""
    others = range(target.wave_size, MAX_WORKGROUP_SIZE + 1, target.wave_size)
    return [sizes, *[(size, size) for size in sorted(others, key=lambda s: abs(s - sizes[1]))]]


def _register_bounds(
    target: Subtarget, usage: Usage, waves: int
) -> list[tuple[Resource, int, int]]:
    """Each resource with its present count and the most that allows `waves`."""
    vector = occupancy.max_vgprs(target, waves)
    scalar: tuple[Resource, int, int] = ("sgpr", usage.sgprs, occupancy.max_sgprs(target, waves))
    if target.unified_file and usage.agprs:
        together = occupancy.vector_registers(target, usage.vgprs, usage.agprs)
        return [("vector", together, vector), scalar]
    return [("vgpr", usage.vgprs, vector), ("agpr", usage.agprs, vector), scalar]


def _check(target: Subtarget, usage: Usage) -> None:
    if usage.agprs and not target.has_agprs:
        raise InputError(f"{target.name} has no AGPRs")
    # Without AGPRs, the count may be a unified file's total, as code object metadata gives it.
    most_vgprs = target.addressable_arch_vgprs if usage.agprs else target.addressable_vgprs
    for count, most, what in (
        (usage.vgprs, most_vgprs, "VGPRs in a wave"),
        (usage.agprs, target.addressable_arch_vgprs, "AGPRs in a wave"),
        (usage.sgprs, occupancy.encodable_sgprs(target), "SGPRs in a wave"),
        (usage.lds_bytes, target.lds_per_workgroup, "bytes of LDS in a work-group"),
    ):
        if not 0 <= count <= most:
            raise InputError(f"{target.name} allows 0 to {most} {what}, not {count}")
    low, high = usage.workgroup_size
    if not 1 <= low <= high <= MAX_WORKGROUP_SIZE:
        raise InputError(
            f"work-group sizes must rise, from 1 to at most {MAX_WORKGROUP_SIZE}, not {low},{high}"
        )
