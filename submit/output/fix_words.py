"""A row's main cause and its fix, as far as the row itself tells. `explain` goes further."""

from typing import Final

from scheduler_core.target.limiter import BudgetSource
from scheduler_core.target.occupancy import max_vgprs, vector_registers, waves_for_vgprs
from scheduler_core.target.processors import subtarget
from submit.output.row_summary import RowSummary

CANNOT_LAUNCH: Final = "Its registers or its LDS do not allow one work-group."
_BUDGETS: Final[dict[BudgetSource, tuple[str, str]]] = {
    "unbounded": (
        ", since it has no launch bound",
        "Give it __launch_bounds__ with the size of its work-groups.",
    ),
    "workgroup": (
        ", which its launch bound sets",
        "Raise the budget with smaller __launch_bounds__, or keep fewer values live.",
    ),
    "waves-per-eu": (', which "amdgpu-waves-per-eu" sets', "Ask for fewer waves, or drop that."),
    "num-vgpr": (', which "amdgpu-num-vgpr" sets', "Raise or drop that attribute."),
    "hardware": ("", "Keep fewer values live."),
}


def cause_and_fix(summary: RowSummary) -> tuple[str, str] | None:
    flags, budget, limiter = summary.flags, summary.row.budget, summary.limiter
    if flags.cannot_launch:
        return CANNOT_LAUNCH, "Launch smaller work-groups, or cut what it uses."
    if summary.spills or flags.lacks_launch_bound:
        need = "It needs more vector registers than its budget"
        need += f" of {budget.registers}" if budget else ""
        if summary.row.configuration:
            return f"{need}.", "Lower waves_per_eu, take a smaller tile, or use more warps."
        source, fix = _BUDGETS[budget.set_by if budget else "hardware"]
        return f"{need}{source}.", fix
    if flags.dynamic_stack:
        cause = "Its stack is dynamic, so its scratch is only a floor."
        return cause, "Remove the recursion, the indirect call or the array of variable size."
    if flags.has_private_array or flags.scratch_bytes:
        cause = "A private array or a callee's frame is in scratch."
        return cause, "Unroll the loops over the array in full, or move it to LDS."
    if flags.sgpr_spills:
        return "It spills SGPRs.", "Read large arguments through a pointer, or unroll less."
    if summary.waves_lost:
        return f"Registers allow {summary.waves} of {summary.ceiling} waves.", _register_fix(
            summary
        )
    return {
        "lds": ("LDS limits its waves.", "Use less LDS for each work-item."),
        "workgroup": ("The work-group size limits its waves.", "Choose a size that fills the CU."),
        "attribute": ('"amdgpu-waves-per-eu" limits its waves.', "Raise or drop its maximum."),
    }.get(limiter)


def _register_fix(summary: RowSummary) -> str:
    if fixed := summary.row.fixed_registers:
        return f"Cut the registers that the {fixed.cause} takes."
    used = summary.registers if summary.lead.vgpr is None else summary.lead
    for features in ("", "+wavefrontsize64"):  # a row does not say which mode it has
        target = subtarget(summary.row.mcpu, features)
        count = vector_registers(target, used.vgpr or 0, used.agpr or 0)
        if waves_for_vgprs(target, count) == summary.waves:
            most = max_vgprs(target, summary.waves + 1)
            return f"Cut vector registers to {most} for {waves_for_vgprs(target, most)} waves."
    return "Keep fewer values live at the peak."
