"""The figures behind each cause of a row, which `explain` shows and the pages have no room for."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from scheduler_core.causes import Cause
from scheduler_core.target import occupancy
from submit.explain.calculator import largest_workgroup, span
from submit.explain.facts import FunctionFacts
from submit.explain.figure_lines import count
from submit.explain.peak_lines import describe_place
from submit.output.causes import SHORT_OF_REGISTERS
from submit.support.names import short_name

_MOST_VARIABLES: Final = 3


class Evidence(NamedTuple):
    clause: str = ""  # follows the cause's sentence, after a colon
    remark: str = ""  # whole sentences, which go before the cure
    lines: tuple[str, ...] = ()  # each stands alone, after the cure


def evidence_for(cause: Cause, facts: FunctionFacts) -> Evidence:
    find = _EVIDENCE.get(cause)
    return find(facts) if find else Evidence()


def callee_evidence(facts: FunctionFacts) -> Evidence:
    callee = facts.heaviest_callee
    if callee is None:
        return _registers(facts)
    clause = (
        f"its vector registers, {facts.about}{max(callee.registers, facts.vector_registers)}, are "
        f"those of {short_name(callee.name)}, and its own code needs about "
        f"{facts.own_vector_registers}"
    )
    if callee.is_direct:
        return Evidence(clause)
    remark = (
        "It makes an indirect or external call, so LLVM allows for the largest function of the "
        "module. Calling directly, or moving that function to another module, avoids this."
    )
    return Evidence(clause, remark)


def _cannot_launch(facts: FunctionFacts) -> Evidence:
    limits, target, size = facts.limits, facts.limits.target, facts.limits.launch_sizes[1]
    if limits.lds_bytes > target.lds_per_workgroup:
        most = target.lds_per_workgroup
        return Evidence(f"it has {limits.lds_bytes:,} bytes of LDS, and a group may have {most:,}")
    if size > limits.workgroup_size[1]:
        bound = limits.workgroup_size[1]
        return Evidence(f"it was compiled for groups of at most {bound}, and is given {size}")
    needed = occupancy.waves_of_group(target, size)
    return Evidence(
        f"a group of {size} needs {needed} waves on each EU",
        f"It would launch with a cut of its vector registers to "
        f"{occupancy.max_vgprs(target, needed)}, or with at most "
        f"{largest_workgroup(target, facts.usage)} work-items in a group.",
    )


def _budget(facts: FunctionFacts) -> Evidence:
    limits, size = facts.limits, facts.limits.workgroup_size[1]
    if facts.is_tritons:
        asked = (limits.requested_waves or (0, 0))[0]
        request = f"waves_per_eu={asked} and " if asked else ""
        warps = f"num_warps={size // limits.target.wave_size}"
        return Evidence(remark=f"It has {request}{warps}, which makes groups of {size}.")
    if facts.row.is_built:  # it keeps no attribute but the size of its groups
        most = occupancy.max_vgprs(limits.target, limits.min_waves)
        return Evidence(remark=f"Work-groups of up to {size} allow at most {most} registers.")
    return Evidence(remark=f"Its budget is set by {limits.budget_source()}.")


def _variables(facts: FunctionFacts) -> Evidence:
    return Evidence(lines=tuple(_describe_variables(facts)))


def _dynamic_stack(facts: FunctionFacts) -> Evidence:
    """Names the arrays of variable size, unless the cause that follows names all arrays."""
    return Evidence() if facts.summary.flags.has_private_array else _variables(facts)


def _describe_variables(facts: FunctionFacts) -> Iterator[str]:
    variables = facts.diagnosis.stack_objects
    for each in variables[:_MOST_VARIABLES]:
        name = f"The private array {each.name}" if each.name else "A private variable"
        size = "of variable size" if each.bytes is None else f"of {count(each.bytes, 'byte')}"
        place = f": {describe_place(each.place)}" if each.place else "."
        yield f"{name}, {size}, is in scratch{place}"
        for index in each.variable_indices[:_MOST_VARIABLES]:
            yield f"    indexed by a variable at {describe_place(index)}"
    if variables and not variables[0].name:
        yield "Build with -g for its name and the line of its declaration."


def _sgpr_budget(facts: FunctionFacts) -> Evidence:
    if facts.row.is_built:  # the budget depends on attributes that built code does not keep
        return Evidence()
    return Evidence(remark=f"Their budget is {facts.limits.sgpr_budget}.")


def _registers(facts: FunctionFacts) -> Evidence:
    usage = facts.usage
    _, file = occupancy.register_limit(facts.limits.target, usage.sgprs, usage.vgprs, usage.agprs)
    used = count(usage.sgprs, "SGPR") if file == "sgpr" else count(usage.vgprs, "VGPR")
    if usage.agprs and file != "sgpr":
        used += f" and {count(usage.agprs, 'AGPR')}"
    return Evidence(f"it has {facts.about}{used}")


def _fixed_registers(facts: FunctionFacts) -> Evidence:
    allowed = f"which allow {facts.waves} of {facts.limits.cap} waves"
    is_scalar = facts.summary.occupancy.limited_by == "sgpr"
    pressure = facts.summary.after.sgpr if is_scalar else facts.own_vector_registers
    needed = f"its values need about {pressure}"
    return Evidence(f"{_registers(facts).clause}, {allowed}, though {needed}")


def _lds(facts: FunctionFacts) -> Evidence:
    limits = facts.limits
    launch = f" ({limits.dynamic_lds_bytes:,} given at launch)" if limits.dynamic_lds_bytes else ""
    return Evidence(
        f"{limits.lds_bytes:,} bytes{launch} for each work-group of {span(limits.launch_sizes)} "
        f"allow {count(facts.waves, 'wave')}"
    )


def _workgroup_size(facts: FunctionFacts) -> Evidence:
    sizes = span(facts.limits.launch_sizes)
    return Evidence(f"groups of {sizes} allow {count(facts.waves, 'wave')}")


def _loose_bound(facts: FunctionFacts) -> Evidence:
    sizes, waves = span(facts.limits.workgroup_size), count(facts.waves, "wave")
    return Evidence(
        f"for groups of {sizes} LLVM expects {waves}, and takes the registers of so few"
    )


def _waves_maximum(facts: FunctionFacts) -> Evidence:
    waves = count(facts.waves, "wave")
    if facts.row.is_built:
        return Evidence(f"it asks for spare registers, as that attribute does, and so runs {waves}")
    return Evidence(f"its maximum allows {waves}")


def _hardware(facts: FunctionFacts) -> Evidence:
    return Evidence(f"{facts.limits.target.name} runs at most {count(facts.waves, 'wave')} per EU")


def _hardware_steps(facts: FunctionFacts) -> Evidence:
    limits, target, waves, sgprs = facts.limits, facts.limits.target, facts.waves, facts.usage.sgprs
    remarks = []
    rounded = limits.hardware_range()
    if rounded and rounded[1] < waves:
        most = occupancy.max_lds_bytes(target, waves, limits.launch_sizes, target.lds_per_cu) or 0
        remarks.append(
            f"LDS comes in blocks of {target.lds_block} bytes, so {waves} waves may have "
            f"{occupancy.round_down(most, target.lds_block):,} bytes for each group."
        )
    if occupancy.hardware_waves_for_sgprs(target, sgprs) < waves:
        remarks.append(
            f"SGPRs come in steps of {target.sgpr_granule}, with 16 more for the trap handler, so "
            f"{waves} waves may have {occupancy.hardware_max_sgprs(target, waves)}; it has {sgprs}."
        )
    return Evidence(remark=" ".join(remarks))


_EVIDENCE: Final[dict[Cause, Callable[[FunctionFacts], Evidence]]] = {
    Cause.CANNOT_LAUNCH: _cannot_launch,
    **dict.fromkeys(SHORT_OF_REGISTERS, _budget),
    Cause.DYNAMIC_STACK: _dynamic_stack,
    Cause.PRIVATE_ARRAY: _variables,
    Cause.VARIABLE_INDEX: _variables,
    Cause.SGPR_SPILLS: _sgpr_budget,
    Cause.INLINE_ASSEMBLY: _fixed_registers,
    Cause.CALLEE: callee_evidence,
    Cause.CALLING_CONVENTION: _fixed_registers,
    Cause.REGISTERS: _registers,
    Cause.LDS: _lds,
    Cause.WORKGROUP_SIZE: _workgroup_size,
    Cause.LOOSE_BOUND: _loose_bound,
    Cause.WAVES_MAXIMUM: _waves_maximum,
    Cause.HARDWARE: _hardware,
    Cause.HARDWARE_STEPS: _hardware_steps,
}
