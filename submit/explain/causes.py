"""What limits the function, the gravest cause first.

A row's causes and their words are the same as in the table and on the pages. `explain` adds the
evidence for each, and then the causes that only a diagnosis shows.
"""

from collections.abc import Iterator
from functools import partial
from typing import Final

from scheduler_core.causes import Cause, Statement
from scheduler_core.target import occupancy
from scheduler_core.target.attributes import (
    AGPR_ALLOC,
    NO_AGPR,
    NUM_VGPR,
    WAVES_PER_EU,
    WORKGROUP_SIZE,
)
from scheduler_core.versions import Versions
from submit.explain.calculator import NextWave, next_wave, span
from submit.explain.evidence import Evidence, callee_evidence, evidence_for
from submit.explain.facts import FunctionFacts
from submit.output.causes import causes_of, main_statement
from submit.support.names import short_name

_Found = Iterator[tuple[Statement, Evidence]]

# The attribute that the cure of each of these causes would have the user change.
_CURING_ATTRIBUTES: Final = {
    Cause.NO_LAUNCH_BOUND: WORKGROUP_SIZE,
    Cause.LOOSE_BOUND: WORKGROUP_SIZE,
    Cause.WORKGROUP_BUDGET: WORKGROUP_SIZE,
    Cause.WAVES_REQUEST_BUDGET: WAVES_PER_EU,
    Cause.NUM_VGPR_BUDGET: NUM_VGPR,
}


def describe_causes(facts: FunctionFacts) -> Iterator[str]:
    statements = list(causes_of(facts.summary, facts.limits.cap_limiter()))
    for each in filter(partial(is_tried_in_vain, facts), statements):
        each.futility = (
            "That attribute was changed in a trial, which does not make it faster in the model."
        )
    found = [(each, evidence_for(each.cause, facts)) for each in statements]
    if all(each.cause is not Cause.CALLEE for each in statements):
        found += _callee(facts)
    for find in (_agpr_share, _unsized_lds, _later_stages, _ignored_request, _unknown_launch):
        found += find(facts)
    for statement, (clause, remark, lines) in found:
        sentence = f"{statement.sentence}: {clause}." if clause else f"{statement.sentence}."
        cure = statement.cure(is_tritons=facts.is_tritons)
        yield " ".join(filter(None, (sentence, remark, cure)))
        yield from lines


def is_tried_in_vain(facts: FunctionFacts, statement: Statement | None) -> bool:
    """Whether its cure is an edit of an attribute that has been compiled, and has not helped."""
    attribute = _CURING_ATTRIBUTES.get(statement.cause) if statement else None
    return attribute in facts.diagnosis.futile_attributes


def describe_cuts(facts: FunctionFacts) -> Iterator[str]:
    """What to give up to stop spilling, and to run the fewest more waves that would help."""
    limits, more = facts.limits, facts.more_waves
    waves = max(facts.waves + 1, more.waves if more else 0)
    if facts.summary.spills:
        needed = facts.summary.after.excess
        fewer = f"keep about {needed} fewer VGPRs live at the peak" if needed else "lower the peak"
        is_final = limits.budget_limiter() == "hardware"
        is_final |= is_tried_in_vain(facts, main_statement(facts.summary))
        yield f"To stop spilling: {fewer}{'' if is_final else ', or raise the budget'}."
    step = next_wave(limits.target, facts.usage, waves)
    if step is None or (more and not more.helps):
        return
    names = {"vector": "VGPRs and AGPRs", "lds": "LDS bytes"}
    needs = []
    for cut in step.cuts:
        name = names.get(cut.resource, f"{cut.resource.upper()}s")
        about = "" if cut.resource == "lds" else facts.about
        needs.append(f"cut {name} by {about}{cut.by:,}, from {cut.now:,} to {cut.at_most:,}")
    if step.workgroup_size:
        needs.append(f"use work-groups of {step.workgroup_size}")
    if bound := _bound_for(step, facts):
        needs.append(f"give it __launch_bounds__({bound})")
    if limits.requested_waves and not limits.waves_ignored and limits.requested_waves[1] < waves:
        needs.append(f'raise or drop the maximum of "{WAVES_PER_EU}"')
    if needs:
        yield f"For {waves} waves: {'; '.join(needs)}."


def _bound_for(step: NextWave, facts: FunctionFacts) -> int | None:
    """LLVM takes spare registers by the sizes that a kernel may have, and not by those it gets."""
    limits, size = facts.limits, step.workgroup_size or facts.limits.launch_size
    cut = sum(each.by for each in step.cuts if each.resource == "lds")
    return size if limits.waves_by_bound(cut) < step.waves and not facts.row.is_tritons else None


def _callee(facts: FunctionFacts) -> _Found:
    """A callee that the allocator gave more registers than the row's estimate foresaw."""
    callee = facts.heaviest_callee
    if callee is None or not facts.summary.waves_lost:
        return
    if callee.registers > facts.own_vector_registers and callee.registers >= facts.vector_registers:
        yield Statement(Cause.CALLEE, callee=short_name(callee.name)), callee_evidence(facts)


def _agpr_share(facts: FunctionFacts) -> _Found:
    """Part of a unified register file's budget is kept for AGPRs."""
    limits, needed = facts.limits, facts.summary.after.vgpr
    most_vgprs = min(limits.vgpr_budget, limits.target.addressable_arch_vgprs)
    if limits.arch_vgpr_budget >= most_vgprs:
        return
    if needed > limits.arch_vgpr_budget:
        share = Statement(
            Cause.AGPR_SHARE, vgprs=limits.arch_vgpr_budget, budget=limits.vgpr_budget
        )
        yield share, Evidence(f"{limits.split_source()} says so, and about {needed} are needed")
    is_stale = NO_AGPR in limits.attributes and AGPR_ALLOC not in limits.attributes
    is_honoured = facts.summary.lead.agpr == 0
    if is_stale and not is_honoured:
        yield Statement(Cause.STALE_NO_AGPR), Evidence()


def _unsized_lds(facts: FunctionFacts) -> _Found:
    limits, target = facts.limits, facts.limits.target
    if facts.has_unsized_lds:
        most = occupancy.max_lds_bytes(
            target, facts.waves, limits.launch_sizes, target.lds_per_workgroup
        )
        room = f"more than {most - limits.lds_bytes:,} bytes cost a wave" if most else ""
        yield Statement(Cause.UNSIZED_LDS), Evidence(room)


def _later_stages(facts: FunctionFacts) -> _Found:
    """A wave that LLVM's schedule still had, and that something after the scheduler lost."""
    row, limits = facts.row, facts.limits
    if row.llvm_stages is None or row.calls or row.fixed_registers or facts.summary.spills:
        return
    scheduled, clauses = row.llvm_stages.scheduled, row.llvm_stages.clauses
    if scheduled.waves > facts.waves:
        is_clauses = clauses.waves < scheduled.waves
        stage = "memory-clause forming" if is_clauses else "register allocation"
        counts = (
            f"{limits.vector_registers(scheduled.vgpr, scheduled.agpr)} vector registers "
            f"scheduled, {limits.vector_registers(clauses.vgpr, clauses.agpr)} with clauses, "
            f"{facts.vector_registers} allocated"
        )
        yield Statement(Cause.LATER_PASS, waves=scheduled.waves, stage=stage), Evidence(counts)
    own, control = Versions(row).compiler, Versions(row).control
    if row.route == "mir" and own and control and control.figures.waves != own.figures.waves:
        change = (
            f"LLVM's own schedule goes from {own.figures.waves} to {control.figures.waves} waves "
            f"({own.figures.vgpr} to {control.figures.vgpr} VGPRs)"
        )
        yield Statement(Cause.ROUND_TRIP), Evidence(change)


def _ignored_request(facts: FunctionFacts) -> _Found:
    limits = facts.limits
    if limits.waves_ignored and limits.requested_waves != (0, 0):  # Triton's way to ask for nothing
        ignored = Statement(Cause.IGNORED_REQUEST, value=limits.attributes[WAVES_PER_EU])
        yield ignored, Evidence(limits.waves_ignored)


def _unknown_launch(facts: FunctionFacts) -> _Found:
    limits = facts.limits
    reachable = limits.true_range() or limits.range
    smallest, largest = limits.launch_sizes
    if smallest < largest and reachable[0] < facts.waves:
        allow = "LDS and the size allow" if limits.lds_bytes else "the size allows"
        clause = (
            f"over work-group sizes {span(limits.launch_sizes)}, {allow} {span(reachable)} waves"
        )
        yield Statement(Cause.UNKNOWN_LAUNCH), Evidence(clause)
