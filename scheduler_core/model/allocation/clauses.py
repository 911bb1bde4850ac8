"""Predicts the memory clauses that LLVM's SIFormMemoryClauses forms after scheduling.

Where a page fault may replay a run of loads, all their addresses must outlive the run. LLVM
forms such a clause only while pressure stays low.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.arrays import counting
from scheduler_core.target.instructions import LOAD, STORE, VMEM
from scheduler_core.target.registers import count_registers

_LONGEST: Final = 15


def inputs_kept_until(
    analysis: FunctionAnalysis, profile: PressureProfile, fewest_waves: int
) -> vec[i64]:
    """For each position, the last one at which its inputs are live."""
    function, limits = analysis.function, analysis.limits
    until = counting(function.size())
    if not limits.target.xnack:
        return until
    most = min(limits.arch_vgpr_budget // 2, limits.max_vgprs(fewest_waves))
    for block in function.blocks:
        position = block.first
        while position < block.end:
            end = _clause_end(function, profile, position, block.end, most)
            for member in range(position, end if end > position + 1 else position):
                until[member] = end
            position = max(end, position + 1)
    return until


def _clause_end(
    function: Function, profile: PressureProfile, start: i64, end: i64, most: i64
) -> i64:
    if function.flags[profile.order[start]] & (VMEM | LOAD | STORE) != VMEM | LOAD:
        return start
    results: set[int] = set()
    pressure = vgprs(profile.at[start]) + agprs(profile.at[start])
    for position in range(start, min(end, start + _LONGEST)):
        instruction = profile.order[position]
        if function.flags[instruction] & (VMEM | LOAD | STORE) != VMEM | LOAD:
            return position
        for operand in function.operands[instruction]:
            register = function.register[operand]
            if register >= 0 and function.role[operand] & DEF:
                results.add(register)
                pressure += count_registers(function.lanes[operand])
            elif register in results:
                return position
        if pressure > most:
            return position
    return min(end, start + _LONGEST)
