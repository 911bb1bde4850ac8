"""What limits the function, in sentences: the main cause first."""

from collections.abc import Iterator
from typing import Final

from scheduler_core.target import occupancy
from scheduler_core.target.attributes import AGPR_ALLOC, NO_AGPR, WAVES_PER_EU, WORKGROUP_SIZE
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE
from submit.explain import sentences
from submit.explain.facts import FunctionFacts
from submit.explain.peak_lines import describe_place
from submit.explain.sentences import count
from submit.support.names import short_name

_MOST_VARIABLES: Final = 3


def causes(facts: FunctionFacts) -> list[str]:
    return [
        *sentences.cannot_launch(facts.limits, facts.usage),
        *_spills(facts),
        *_scratch(facts),
        *_stale_attribute(facts),
        sentences.limit(facts.limits, facts.usage, facts.waves, facts.about),
        *_inline_assembly(facts),
        *_unknown_lds(facts),
        *_callee(facts),
        *_growth(facts),
        *_ignored_request(facts),
        *sentences.hardware(facts.limits, facts.usage, facts.waves),
    ]


def cuts(facts: FunctionFacts) -> list[str]:
    """What to give up to stop spilling, and to run one more wave."""
    limits, waves, about = facts.limits, facts.waves + 1, facts.about
    lines = []
    if facts.spills:
        needed = facts.summary.after.excess
        fewer = f"keep about {needed} fewer VGPRs live at the peak" if needed else "lower the peak"
        lines.append(f"To stop spilling: {fewer}, or raise the budget.")
    return lines + sentences.cut_for_next_wave(limits, facts.usage, waves, about)


def _spills(facts: FunctionFacts) -> Iterator[str]:
    limits, llvm = facts.limits, facts.row.llvm
    if facts.spills:
        verb = "It spills" if llvm else "It is likely to spill about"
        yield (
            f"{verb} {count(facts.spills, 'VGPR')}: its budget is {limits.vgpr_budget} "
            f"registers, set by {limits.budget_source()}."
        )
        if facts.source.is_tritons:
            yield sentences.triton_spills(limits)
        stated = limits.budget_source().startswith(f'"{WORKGROUP_SIZE}"')
        if (
            stated
            and limits.workgroup_size == (1, MAX_WORKGROUP_SIZE)
            and not facts.source.is_tritons
        ):
            yield "That size is what HIP gives every kernel that has no __launch_bounds__."
    if spilled := llvm.sgpr_spills if llvm else facts.summary.after.sgpr_excess:
        yield f"{sentences.sgpr_spills(spilled, facts.about)} Their budget is {limits.sgpr_budget}."
    if facts.summary.after.vgpr > limits.arch_vgpr_budget and _is_split(facts):
        yield (
            f"Only {limits.arch_vgpr_budget} of the {limits.vgpr_budget} registers may be VGPRs, "
            f"by {limits.split_source()}, and about {facts.summary.after.vgpr} are needed."
        )


def _is_split(facts: FunctionFacts) -> bool:
    limits = facts.limits
    return limits.arch_vgpr_budget < min(limits.vgpr_budget, limits.target.addressable_arch_vgprs)


def _scratch(facts: FunctionFacts) -> Iterator[str]:
    llvm, stack = facts.row.llvm, facts.row.stack
    for each in facts.stack_objects[:_MOST_VARIABLES]:
        name = f"The private array {each.name}" if each.name else "A private array"
        size = "of variable size" if each.bytes is None else f"of {count(each.bytes, 'byte')}"
        place = f": {describe_place(each.place)}" if each.place else "."
        yield f"{name}, {size}, is in scratch{place}"
    if facts.stack_objects:
        unnamed = "" if facts.stack_objects[0].name else " Build with -g for its name and line."
        yield (
            "An array stays in registers only if it is small, or if every index is a constant. "
            f"Unroll the loops over it in full, or move it to LDS.{unnamed}"
        )
    is_estimated = llvm is None or llvm.dynamic_stack is None
    if (stack and stack.dynamic) if is_estimated else (llvm and llvm.dynamic_stack):
        yield sentences.dynamic_stack(llvm.scratch_bytes or 0 if llvm else 0)


def _inline_assembly(facts: FunctionFacts) -> Iterator[str]:
    fixed = facts.row.fixed_registers
    if fixed and fixed.cause == "inline assembly" and facts.waves < facts.limits.cap:
        after = facts.summary.after
        highest = f"v{fixed.vgpr - 1}" if fixed.vgpr > after.vgpr else f"a{fixed.agpr - 1}"
        yield (
            f"Inline assembly names {highest}, and a wave takes every register up to that; its "
            f"values need about {facts.limits.vector_registers(after.vgpr, after.agpr)}. Let the "
            'compiler choose, with the constraint "v" or "a", or name a lower register.'
        )


def _unknown_lds(facts: FunctionFacts) -> Iterator[str]:
    limits = facts.limits
    if facts.unsized_lds:
        most = occupancy.max_lds_bytes(
            limits.target, facts.waves, limits.launch_sizes, limits.target.lds_per_workgroup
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
        yield (
            f"{whose} {name}, which it calls; its own code needs about {own}. Cut that function's "
            "registers, or give a rare call a kernel of its own."
        )
    else:
        yield (
            f"{whose} {name}. It makes an indirect or external call, so LLVM allows for the "
            f"largest function of the module; its own code needs about {own}. Call directly, or "
            "move that function to another module."
        )


def _growth(facts: FunctionFacts) -> Iterator[str]:
    """A wave that LLVM's schedule still had, and a later pass lost."""
    row, limits = facts.row, facts.limits
    if row.llvm_stages is None or row.calls or row.fixed_registers or facts.spills:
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
    if row.route == "mir" and row.llvm and row.control and row.control.waves != row.llvm.waves:
        yield (
            f"It is on the edge: an unchanged round trip through MIR takes LLVM's own schedule "
            f"from {row.llvm.waves} to {row.control.waves} waves ({row.llvm.vgpr} to "
            f"{row.control.vgpr} VGPRs), so judge other schedules against that control."
        )


def _stale_attribute(facts: FunctionFacts) -> Iterator[str]:
    llvm = facts.row.llvm
    stale = NO_AGPR in facts.limits.attributes and AGPR_ALLOC not in facts.limits.attributes
    honoured = llvm is not None and llvm.agpr == 0
    if stale and _is_split(facts) and not honoured:
        yield (
            f'It has "{NO_AGPR}", which newer LLVMs ignore: half its budget is kept for '
            f'AGPRs. Replace that attribute with "{AGPR_ALLOC}"="0".'
        )


def _ignored_request(facts: FunctionFacts) -> Iterator[str]:
    why = facts.limits.waves_ignored
    if why and facts.limits.requested_waves != (0, 0):  # Triton's way to ask for nothing
        yield f'LLVM ignores "{WAVES_PER_EU}"="{facts.limits.attributes[WAVES_PER_EU]}": {why}.'
