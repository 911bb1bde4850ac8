"""Vector registers that a function must use. A wave takes all up to the highest of them."""

from typing import Final

from scheduler_core.mir.function import Function
from scheduler_core.results import Estimate, FixedRegisters
from scheduler_core.target.instructions import INLINE_ASM
from scheduler_core.target.limits import FunctionLimits

# From v40 on, runs of eight VGPRs that a callee must preserve alternate with runs that it may use.
_FIRST_PRESERVED: Final = 40
_RUN: Final = 8


def preserved_extent(values: int) -> int:
    """The VGPRs of a caller that keeps so many values where any callee leaves them alone."""
    return _FIRST_PRESERVED + values + (values - 1) // _RUN * _RUN if values else 0


def callee_extent(values: int) -> int:
    """The VGPRs that so many values span in a callee, which avoids those that it must save."""
    beyond = values - _FIRST_PRESERVED
    return preserved_extent(beyond) + _RUN if beyond > 0 else values


def fixed_registers(
    function: Function, pressure: Estimate, limits: FunctionLimits, is_kernel: bool
) -> FixedRegisters | None:
    """The registers that assembly or the calling convention fix, if pressure needs fewer."""
    vgpr, agpr = _counts(function, list(range(len(function.physical))))
    if not is_kernel:
        vgpr = max(vgpr, min(callee_extent(pressure.vgpr), limits.arch_vgpr_budget))
    if vgpr <= pressure.vgpr and agpr <= pressure.agpr:
        return None
    in_assembly = [
        int(~function.register[operand])
        for instruction in range(function.size())
        if function.flags[instruction] & INLINE_ASM
        for operand in function.operands(instruction)
        if function.register[operand] < 0
    ]
    named_vgpr, named_agpr = _counts(function, in_assembly)
    by_assembly = named_vgpr == vgpr > pressure.vgpr or named_agpr == agpr > pressure.agpr
    return FixedRegisters(
        vgpr=max(vgpr, pressure.vgpr),
        agpr=max(agpr, pressure.agpr),
        cause="inline assembly" if by_assembly else "calling convention",
    )


def _counts(function: Function, physical: list[int]) -> tuple[int, int]:
    vgpr = agpr = 0
    for index in physical:
        register = function.physical[index]
        if register.vgpr_number >= 0:
            vgpr = max(vgpr, int(register.vgpr_number) + len(register.units))
        if register.agpr_number >= 0:
            agpr = max(agpr, int(register.agpr_number) + len(register.units))
    return vgpr, agpr
