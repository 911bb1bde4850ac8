"""Registers that a function must use. A wave takes all up to the highest of them."""

from typing import Final, NamedTuple

from scheduler_core.mir.function import Function
from scheduler_core.results import Estimate, FixedRegisters
from scheduler_core.target.instructions import CALL, INLINE_ASM
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.registers import PhysicalRegister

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
    used = _extent(function.physical)
    vgpr = used.vgpr
    if not is_kernel:
        vgpr = max(vgpr, min(callee_extent(pressure.vgpr), limits.arch_vgpr_budget))
    named = _extent(_named_by_assembly(function))
    # Only assembly fixes a count of SGPRs. Arguments take too few to cost a wave, and LLVM moves
    # the scratch descriptor down from the top of the file after allocation.
    sgpr = named.sgpr if named.sgpr > pressure.sgpr else 0
    if vgpr <= pressure.vgpr and used.agpr <= pressure.agpr and not sgpr:
        return None
    by_assembly = (
        sgpr > 0 or named.vgpr == vgpr > pressure.vgpr or named.agpr == used.agpr > pressure.agpr
    )
    return FixedRegisters(
        vgpr=max(vgpr, pressure.vgpr),
        agpr=max(used.agpr, pressure.agpr),
        sgpr=sgpr + reserved_sgprs(function, limits) if sgpr else 0,
        numbered_sgpr=sgpr,
        cause="inline assembly" if by_assembly else "calling convention",
    )


def reserved_sgprs(function: Function, limits: FunctionLimits) -> int:
    """The SGPRs above the numbered ones that llc will count. Allocation gives VCC to compares."""
    names = [register.name for register in function.physical]
    calls = function.count(CALL) > 0
    compares = any(opcode.name.startswith("V_CMP") for opcode in function.opcodes)
    uses_vcc = compares or any(name.startswith("vcc") for name in names)
    return limits.reserved_sgprs(uses_vcc, calls or "flat_scr" in names)


class _Extent(NamedTuple):
    """For each file, one more than the highest number of some registers."""

    sgpr: int
    vgpr: int
    agpr: int


def _extent(registers: list[PhysicalRegister]) -> _Extent:
    sgpr = vgpr = agpr = 0
    for register in registers:
        if register.sgpr_number >= 0:
            sgpr = max(sgpr, int(register.sgpr_number) + len(register.units))
        if register.vgpr_number >= 0:
            vgpr = max(vgpr, int(register.vgpr_number) + len(register.units))
        if register.agpr_number >= 0:
            agpr = max(agpr, int(register.agpr_number) + len(register.units))
    return _Extent(sgpr, vgpr, agpr)


def _named_by_assembly(function: Function) -> list[PhysicalRegister]:
    return [
        function.physical[~function.register[operand]]
        for instruction in range(function.size())
        if function.flags[instruction] & INLINE_ASM
        for operand in function.operands(instruction)
        if function.register[operand] < 0
    ]
