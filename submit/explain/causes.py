"""What limits the function, in sentences: the main cause first."""

from collections.abc import Iterator
from typing import Final

from scheduler_core.target import occupancy
from scheduler_core.target.attributes import AGPR_ALLOC, WAVES_PER_EU, WORKGROUP_SIZE
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE
from submit.explain.calculator import next_wave, span
from submit.explain.facts import FunctionFacts
from submit.support.names import short_name

STALE_NO_AGPR: Final = "amdgpu-no-agpr"


def causes(facts: FunctionFacts) -> list[str]:
    return [
        *_spills(facts),
        *_stale_attribute(facts),
        _limit(facts),
        *_unknown_lds(facts),
        *_callee(facts),
        *_growth(facts),
        *_ignored_request(facts),
        *_hardware(facts),
    ]


def cuts(facts: FunctionFacts) -> list[str]:
    """What to give up to stop spilling, and to run one more wave."""
    limits, waves, about = facts.limits, facts.waves + 1, facts.about
    lines = []
    if facts.spills:
        needed = facts.summary.after.excess
        fewer = f"keep about {needed} fewer VGPRs live at the peak" if needed else "lower the peak"
        lines.append(f"To stop spilling: {fewer}, or raise the budget.")
    step = next_wave(limits.target, facts.usage, waves)
    if step is None:
        return lines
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
    return [*lines, f"For {waves} waves: {'; '.join(needs)}."] if needs else lines


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spills(facts: FunctionFacts) -> Iterator[str]:
    limits, llvm = facts.limits, facts.row.llvm
    if facts.spills:
        verb = "It spills" if llvm else "It is likely to spill about"
        yield (
            f"{verb} {count(facts.spills, 'VGPR')}: its budget is {limits.vgpr_budget} "
            f"registers, set by {limits.budget_source()}."
        )
        stated = limits.budget_source().startswith(f'"{WORKGROUP_SIZE}"')
        if stated and limits.workgroup_size == (1, MAX_WORKGROUP_SIZE):
            yield "That size is what HIP gives every kernel that has no __launch_bounds__."
    if llvm and llvm.sgpr_spills:
        yield f"It spills {count(llvm.sgpr_spills, 'SGPR')}: their budget is {limits.sgpr_budget}."
    if facts.summary.after.vgpr > limits.arch_vgpr_budget and _is_split(facts):
        yield (
            f"Only {limits.arch_vgpr_budget} of the {limits.vgpr_budget} registers may be VGPRs, "
            f"by {limits.split_source()}, and about {facts.summary.after.vgpr} are needed."
        )


def _is_split(facts: FunctionFacts) -> bool:
    limits = facts.limits
    return limits.arch_vgpr_budget < min(limits.vgpr_budget, limits.target.addressable_arch_vgprs)


def _limit(facts: FunctionFacts) -> str:
    limits, usage, about = facts.limits, facts.usage, facts.about
    waves, sizes = count(facts.waves, "wave"), span(limits.workgroup_size)
    if facts.waves < limits.cap:
        _, file = occupancy.register_limit(limits.target, usage.sgprs, usage.vgprs, usage.agprs)
        used = count(usage.sgprs, "SGPR") if file == "sgpr" else count(usage.vgprs, "VGPR")
        if usage.agprs and file != "sgpr":
            used += f" and {count(usage.agprs, 'AGPR')}"
        return f"Registers limit it: {about}{used} allow {waves}, of a possible {limits.cap}."
    limiter = limits.cap_limiter()
    if limiter == "attribute" and limits.requested_waves:
        request = facts.limits.attributes[WAVES_PER_EU]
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


def _unknown_lds(facts: FunctionFacts) -> Iterator[str]:
    limits = facts.limits
    if facts.unsized_lds:
        most = occupancy.max_lds_bytes(
            limits.target, facts.waves, limits.workgroup_size, limits.target.lds_per_workgroup
        )
        room = f"; more than {most - limits.lds_bytes:,} bytes cost a wave" if most else ""
        yield (
            f"But it uses dynamic LDS, whose size is set at launch and is counted as 0 here{room}. "
            "Give the size with --dynamic-lds."
        )


def _callee(facts: FunctionFacts) -> Iterator[str]:
    callee, after = facts.heaviest_callee, facts.summary.after
    own = facts.limits.vector_registers(after.vgpr, after.agpr)
    if facts.waves >= facts.limits.cap:
        return
    if callee is None or callee.registers <= own or callee.registers < facts.vector_registers:
        return
    whose = f"Its vector registers, {facts.about}{callee.registers}, are those of"
    name = short_name(callee.name)
    if callee.direct:
        yield f"{whose} {name}, which it calls; its own code needs about {own}."
    else:
        yield (
            f"{whose} {name}. It makes an indirect or external call, so LLVM allows for the "
            f"largest function of the module; its own code needs about {own}."
        )


def _growth(facts: FunctionFacts) -> Iterator[str]:
    """A wave that LLVM's schedule still had, and a later pass lost."""
    row, limits = facts.row, facts.limits
    if row.llvm_stages is None or row.calls or facts.spills:
        return
    scheduled, clauses = row.llvm_stages.scheduled, row.llvm_stages.clauses
    if scheduled.waves > facts.waves:
        stage = (
            "memory-clause forming" if clauses.waves < scheduled.waves else "register allocation"
        )
        yield (
            f"LLVM's schedule still allows {scheduled.waves} waves; {stage} costs the difference "
            f"({limits.vector_registers(scheduled.vgpr, scheduled.agpr)} vector registers "
            f"scheduled, {limits.vector_registers(clauses.vgpr, clauses.agpr)} with clauses, "
            f"{facts.vector_registers} allocated)."
        )
    if row.llvm and row.control and row.control.waves != row.llvm.waves:
        yield (
            f"It is on the edge: an unchanged round trip through MIR takes LLVM's own schedule "
            f"from {row.llvm.waves} to {row.control.waves} waves ({row.llvm.vgpr} to "
            f"{row.control.vgpr} VGPRs), so judge other schedules against that control."
        )


def _stale_attribute(facts: FunctionFacts) -> Iterator[str]:
    llvm = facts.row.llvm
    stale = STALE_NO_AGPR in facts.limits.attributes and AGPR_ALLOC not in facts.limits.attributes
    honoured = llvm is not None and llvm.agpr == 0
    if stale and _is_split(facts) and not honoured:
        yield (
            f'It has "{STALE_NO_AGPR}", which newer LLVMs ignore: half its budget is kept for '
            f'AGPRs. Replace that attribute with "{AGPR_ALLOC}"="0".'
        )


def _ignored_request(facts: FunctionFacts) -> Iterator[str]:
    why = facts.limits.waves_ignored
    if why and facts.limits.requested_waves != (0, 0):  # Triton's way to ask for nothing
        yield f'LLVM ignores "{WAVES_PER_EU}"="{facts.limits.attributes[WAVES_PER_EU]}": {why}.'


def _hardware(facts: FunctionFacts) -> Iterator[str]:
    """Where the GPU will run fewer waves than LLVM says."""
    limits = facts.limits
    exact = limits.true_range() or limits.range
    if exact[0] < facts.waves:
        yield (
            f"That depends on the launch: over work-group sizes {span(limits.workgroup_size)}, "
            f"{'LDS and the size allow' if limits.lds_bytes else 'the size allows'} "
            f"{span(exact)} waves."
        )
    rounded = limits.hardware_range()
    if rounded and rounded[1] < facts.waves:
        yield (
            f"The hardware runs only {count(rounded[1], 'wave')}: it allocates LDS in blocks of "
            f"{limits.target.lds_block} bytes, which LLVM's figure leaves out."
        )
