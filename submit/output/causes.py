"""Decides which causes a row has, for the table, the pages and `explain` alike.

Their words are in `scheduler_core/causes.py`.
"""

from collections.abc import Iterator
from typing import Final

from scheduler_core.causes import WORDS, Cause, Statement, finding_cure
from scheduler_core.results import Finding, FixedRegisters
from scheduler_core.target.attributes import WAVES_PER_EU
from scheduler_core.target.limiter import BudgetSource
from scheduler_core.target.occupancy import max_vgprs, vector_registers, waves_for_vgprs
from scheduler_core.target.processors import subtarget
from submit.output.prospects import WavesProspect, sgpr_spills_are_free, waves_prospect
from submit.output.row_summary import RowSummary
from submit.support.names import short_name

_MOST_INDICES: Final = 3
_BY_BUDGET_SOURCE: Final[dict[BudgetSource, Cause]] = {
    "unbounded": Cause.NO_LAUNCH_BOUND,
    "workgroup": Cause.WORKGROUP_BUDGET,
    "waves-per-eu": Cause.WAVES_REQUEST_BUDGET,
    "num-vgpr": Cause.NUM_VGPR_BUDGET,
    "hardware": Cause.TOO_MANY_VALUES,
}
SHORT_OF_REGISTERS: Final = frozenset(_BY_BUDGET_SOURCE.values())
_BY_LIMITER: Final = {
    "lds": Cause.LDS,
    "workgroup": Cause.WORKGROUP_SIZE,
    "bound": Cause.LOOSE_BOUND,
    "attribute": Cause.WAVES_MAXIMUM,
    "hardware": Cause.HARDWARE,
}


def causes_of(summary: RowSummary, cap_limiter: str = "") -> Iterator[Statement]:
    """The row's causes, the gravest first. Its findings are not among them.

    A row records only what limits our own order. So if registers limit that order and not the
    version that is shown, nothing is said of its waves unless the caller knows the `cap_limiter`.
    """
    flags = summary.flags
    if flags.cannot_launch:
        yield Statement(Cause.CANNOT_LAUNCH)
    if summary.spills or flags.lacks_launch_bound:
        yield _shortage(summary)
    yield from _scratch(summary)
    prospect = waves_prospect(summary.lead, summary.time)
    for statement in _limits_of_waves(summary, cap_limiter, prospect):
        # Fewer registers give no more waves than its LDS and its groups allow.
        is_beyond = prospect and summary.waves_lost and prospect.waves > summary.ceiling
        if prospect and (is_beyond or not prospect.helps) and WORDS[statement.cause].cure:
            statement.futility = "Lifting that limit would not make it faster in the model."
        yield statement


def main_statement(summary: RowSummary) -> Statement | None:
    """The gravest cause that has a cure. One whose cure would not help comes after all others."""
    if summary.is_stub:
        return None
    curable = (each for each in causes_of(summary) if WORDS[each.cause].cure)
    return min(curable, key=lambda each: bool(each.futility), default=None)


def main_cause(summary: RowSummary) -> tuple[str, str] | None:
    """The sentence and the cure of the main statement."""
    found = main_statement(summary)
    if found is None:
        return None
    return f"{found.sentence}.", found.cure(is_tritons=summary.row.is_tritons)


def cure_of(finding: Finding, summary: RowSummary) -> str:
    """Scratch accesses have several cures, and the rest of the row tells which one fits."""
    is_tritons = summary.row.is_tritons
    cause = main_statement(summary) if finding.kind == "scratch-access" else None
    is_spilling = (
        cause and cause.cause in SHORT_OF_REGISTERS and not summary.flags.has_private_array
    )
    if cause and (is_spilling or cause.cause is Cause.VARIABLE_INDEX):
        return cause.cure(is_tritons=is_tritons)
    return finding_cure(finding.kind, is_tritons=is_tritons)


def flag_words(summary: RowSummary) -> list[str]:
    """The short names of what is wrong with a row, besides its waves and its spilled VGPRs."""
    if summary.is_stub:
        return ["error stub"]
    labels = (statement.label for statement in causes_of(summary))
    no_time = ["no time"] if summary.versions.no_time else []
    return [*filter(None, labels), *summary.flags.findings, *no_time]


def _limits_of_waves(
    summary: RowSummary, cap_limiter: str, prospect: WavesProspect | None
) -> Iterator[Statement]:
    steps = summary.flags.hardware_waves
    if summary.waves_lost:
        fixed = summary.row.fixed_registers
        if fixed and _decides_waves(summary, fixed):
            yield _fixed_registers(summary, fixed)
        else:
            yield _registers(summary, prospect.waves if prospect and prospect.helps else 0)
    elif cause := _BY_LIMITER.get(summary.limiter or cap_limiter):
        request = summary.row.budget.attributes.get(WAVES_PER_EU) if summary.row.budget else None
        if not (cause is Cause.HARDWARE and steps):
            yield Statement(cause, value=f'="{request}"' if request else "")
    if steps:
        has_lds = summary.row.occupancy is None or summary.row.occupancy.lds_bytes
        resources = "LDS or its SGPRs" if has_lds else "SGPRs"
        yield Statement(Cause.HARDWARE_STEPS, waves=steps, resources=resources)


def _shortage(summary: RowSummary) -> Statement:
    """It needs more vector registers than its budget, for which the budget's source is blamed."""
    budget, spilled = summary.row.budget, f"{summary.spills:,} VGPR{'s' * (summary.spills != 1)}"
    if not summary.spills:
        shortage = "It keeps values in AGPRs"
    elif summary.lead.vgpr_spills is None:
        shortage = f"It is likely to spill about {spilled}"
    else:
        shortage = f"It spills {spilled}"
    if budget is None:  # built code tells its budget only if it fills it
        return Statement(Cause.TOO_MANY_VALUES, shortage=shortage)
    cause = _BY_BUDGET_SOURCE[budget.set_by]
    # Only a kernel takes a launch bound, and Triton always sets one from num_warps.
    if cause is Cause.NO_LAUNCH_BOUND and not summary.flags.lacks_launch_bound:
        cause = Cause.WORKGROUP_BUDGET
    return Statement(cause, shortage=shortage, budget=budget.registers)


def _scratch(summary: RowSummary) -> Iterator[Statement]:
    flags, measured_bytes = summary.flags, summary.lead.scratch_bytes
    if flags.dynamic_stack:
        scratch = f"{measured_bytes:,} bytes of" if measured_bytes else "its"
        yield Statement(Cause.DYNAMIC_STACK, scratch=scratch)
    if (
        summary.row.stack
        and (lines := summary.row.stack.variable_indices)
        and flags.has_private_array
    ):
        rest = f" and {len(lines) - _MOST_INDICES} more" * (len(lines) > _MOST_INDICES)
        named = ", ".join(map(str, lines[:_MOST_INDICES]))
        yield Statement(Cause.VARIABLE_INDEX, lines=named + rest)
    elif flags.has_private_array:
        yield Statement(Cause.PRIVATE_ARRAY)
    elif flags.scratch_bytes and not (summary.spills or flags.dynamic_stack):
        yield Statement(Cause.ARRAY_OR_FRAME, scratch=flags.scratch_bytes)
    if flags.sgpr_spills:
        about = "about " if summary.lead.sgpr_spills is None else ""
        spills = Statement(Cause.SGPR_SPILLS, about=about, spills=flags.sgpr_spills)
        if sgpr_spills_are_free(summary.lead):
            spills.futility = "They take next to none of the modelled time."
        yield spills


def _decides_waves(summary: RowSummary, fixed: FixedRegisters) -> bool:
    """Whether the fixed registers are in the file that limits it."""
    if summary.occupancy.limited_by == "sgpr":
        return fixed.sgpr > 0
    return fixed.vgpr > summary.after.vgpr or fixed.agpr > summary.after.agpr


def _fixed_registers(summary: RowSummary, fixed: FixedRegisters) -> Statement:
    if fixed.callee:
        return Statement(Cause.CALLEE, callee=short_name(fixed.callee))
    if fixed.cause != "inline assembly":
        return Statement(Cause.CALLING_CONVENTION)
    if summary.occupancy.limited_by == "sgpr" and fixed.numbered_sgpr:
        highest = f"s{fixed.numbered_sgpr - 1}"
    else:
        highest = f"v{fixed.vgpr - 1}" if fixed.vgpr > summary.after.vgpr else f"a{fixed.agpr - 1}"
    return Statement(Cause.INLINE_ASSEMBLY, register=highest)


def _registers(summary: RowSummary, helpful_waves: int) -> Statement:
    goal = _vector_goal(summary, max(helpful_waves, summary.waves + 1))
    return Statement(Cause.REGISTERS, waves=summary.waves, ceiling=summary.ceiling, goal=goal)


def _vector_goal(summary: RowSummary, waves: int) -> str:
    """How many vector registers give so many waves. Empty if they are not what limits it."""
    used = summary.registers if summary.lead.vgpr is None else summary.lead
    for features in ("", "+wavefrontsize64"):  # a row does not say which mode it has
        target = subtarget(summary.row.mcpu, features)
        count = vector_registers(target, used.vgpr or 0, used.agpr or 0)
        if waves_for_vgprs(target, count) == summary.waves:
            most = max_vgprs(target, waves)
            return f" Cut vector registers to {most} for {waves_for_vgprs(target, most)} waves."
    return ""
