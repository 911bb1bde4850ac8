"""Causes that follow from counts alone, and so hold for IR and for compiled code alike."""

from collections.abc import Iterator

from scheduler_core.target import occupancy
from scheduler_core.target.attributes import WAVES_PER_EU
from scheduler_core.target.limits import FunctionLimits
from submit.explain.calculator import Usage, largest_workgroup, next_wave, span


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cannot_launch(limits: FunctionLimits, usage: Usage) -> Iterator[str]:
    target, size = limits.target, limits.launch_sizes[1]
    if limits.lds_bytes > target.lds_per_workgroup:
        yield (
            f"It cannot launch: it has {limits.lds_bytes:,} bytes of LDS, and a work-group may "
            f"have {target.lds_per_workgroup:,}."
        )
    elif size > limits.workgroup_size[1]:
        yield (
            f"It cannot launch in work-groups of {size}: it was compiled for at most "
            f"{limits.workgroup_size[1]}. Raise its __launch_bounds__."
        )
    elif not limits.can_launch(usage.vgprs, usage.agprs):
        needed = occupancy.waves_of_group(target, size)
        yield (
            f"It cannot launch in work-groups of {size}: one needs {needed} waves on each EU. Cut "
            f"its vector registers to {occupancy.max_vgprs(target, needed)}, or launch at most "
            f"{largest_workgroup(target, usage)} work-items in a group."
        )


def triton_spills(limits: FunctionLimits) -> str:
    asked = (limits.requested_waves or (0, 0))[0]
    size = limits.workgroup_size[1]
    warps = f"num_warps={size // limits.target.wave_size}, which makes groups of {size}"
    if asked:
        return f"That comes from waves_per_eu={asked}. Lower it, or cut the tile. It has {warps}."
    return f"It has {warps}. Take a smaller tile, or share the tile among more warps."


def sgpr_spills(spilled: int, about: str) -> str:
    return (
        f"It spills {about}{count(spilled, 'SGPR')} to lanes of VGPRs, and each use costs a lane "
        "read. Keep fewer uniform values live: read large arguments through a pointer where they "
        "are used, or unroll less."
    )


def dynamic_stack(scratch_bytes: int) -> str:
    floor = f"{count(scratch_bytes, 'byte')} of scratch is only a floor"
    return (
        f"Its stack is dynamic, so {floor if scratch_bytes else 'its scratch is unknown'}. "
        "Recursion, a call through a pointer or out of the module, and an array of variable size "
        "each cause that. Remove it, or set the runtime's stack size for the deepest case."
    )


def limit(limits: FunctionLimits, usage: Usage, reached: int, about: str) -> str:
    waves, sizes = count(reached, "wave"), span(limits.launch_sizes)
    if reached < limits.cap:
        _, file = occupancy.register_limit(limits.target, usage.sgprs, usage.vgprs, usage.agprs)
        used = count(usage.sgprs, "SGPR") if file == "sgpr" else count(usage.vgprs, "VGPR")
        if usage.agprs and file != "sgpr":
            used += f" and {count(usage.agprs, 'AGPR')}"
        return f"Registers limit it: {about}{used} allow {waves}, of a possible {limits.cap}."
    limiter = limits.cap_limiter()
    if limiter == "attribute" and limits.requested_waves:
        request = limits.attributes[WAVES_PER_EU]
        return f'The attribute "{WAVES_PER_EU}"="{request}" limits it to {waves}.'
    if limiter == "hardware":
        return f"Only the hardware limits it: {limits.target.name} runs at most {waves} per EU."
    if limiter == "workgroup":
        return f"The work-group size limits it: groups of {sizes} allow {waves}."
    launch = f" ({limits.dynamic_lds_bytes:,} given at launch)" if limits.dynamic_lds_bytes else ""
    return (
        f"LDS limits it: {limits.lds_bytes:,} bytes{launch} for each work-group of {sizes} "
        f"allow {waves}."
    )


def hardware(limits: FunctionLimits, usage: Usage, waves: int) -> Iterator[str]:
    """Where the GPU will run fewer waves than LLVM says."""
    target, exact = limits.target, limits.true_range() or limits.range
    if exact[0] < waves:
        yield (
            f"That depends on the launch: over work-group sizes {span(limits.launch_sizes)}, "
            f"{'LDS and the size allow' if limits.lds_bytes else 'the size allows'} "
            f"{span(exact)} waves. Give the size with --workgroup-size."
        )
    rounded = limits.hardware_range()
    if rounded and rounded[1] < waves:
        most = occupancy.max_lds_bytes(target, waves, limits.launch_sizes, target.lds_per_cu) or 0
        yield (
            f"The hardware runs only {count(rounded[1], 'wave')}: it allocates LDS in blocks of "
            f"{target.lds_block} bytes, which LLVM's figure leaves out. "
            f"Cut LDS to {occupancy.round_down(most, target.lds_block):,} bytes."
        )
    by_sgprs = occupancy.hardware_waves_for_sgprs(target, usage.sgprs)
    if by_sgprs < waves:
        yield (
            f"The hardware runs only {count(by_sgprs, 'wave')}: it allocates SGPRs in steps of "
            f"{target.sgpr_granule}, and 16 more for the trap handler, which LLVM's figure leaves "
            f"out. Cut SGPRs from {usage.sgprs} to {occupancy.hardware_max_sgprs(target, waves)}."
        )


def cut_for_next_wave(limits: FunctionLimits, usage: Usage, waves: int, about: str) -> list[str]:
    step = next_wave(limits.target, usage, waves)
    if step is None:
        return []
    names = {"vector": "VGPRs and AGPRs", "lds": "LDS bytes"}
    needs = [
        f"cut {names.get(cut.resource, cut.resource.upper() + 's')} by "
        f"{'' if cut.resource == 'lds' else about}{cut.by:,}, from {cut.now:,} to {cut.at_most:,}"
        for cut in step.cuts
    ]
    if step.workgroup_size:
        needs.append(f"use work-groups of {step.workgroup_size}")
    if limits.requested_waves and not limits.waves_ignored and limits.requested_waves[1] < waves:
        needs.append(f'raise or drop the maximum of "{WAVES_PER_EU}"')
    return [f"For {waves} waves: {'; '.join(needs)}."] if needs else []
