"""Predicts the memory clauses that LLVM forms after scheduling.

Where a page fault may replay a run of loads, all their addresses must outlive the run. LLVM
forms such a clause only while pressure stays low.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis import Analysis
from scheduler_core.arrays import counting
from scheduler_core.mir.function import DEF, Function
from scheduler_core.pressure.packed import agprs, vgprs
from scheduler_core.pressure.trace import Trace
from scheduler_core.target.instructions import LOAD, STORE, VMEM
from scheduler_core.target.registers import count_registers

_LONGEST: Final = 15


def inputs_kept_until(analysis: Analysis, trace: Trace, fewest_waves: int) -> vec[i64]:
    """For each position, the last one at which its inputs are live."""
    function, limits = analysis.function, analysis.limits
    until = counting(function.size())
    if not limits.target.xnack:
        return until
    most = min(limits.arch_vgpr_budget // 2, limits.max_vgprs(fewest_waves))
    for block in function.blocks:
        position = block.first
        while position < block.end:
            end = _clause_end(function, trace, position, block.end, most)
            for member in range(position, end if end > position + 1 else position):
                until[member] = end
            position = max(end, position + 1)
    return until


def _clause_end(function: Function, trace: Trace, start: i64, end: i64, most: i64) -> i64:
    if function.flags[trace.order[start]] & (VMEM | LOAD | STORE) != VMEM | LOAD:
        return start
    results: set[int] = set()
    pressure = vgprs(trace.at[start]) + agprs(trace.at[start])
    for position in range(start, min(end, start + _LONGEST)):
        instruction = trace.order[position]
        if function.flags[instruction] & (VMEM | LOAD | STORE) != VMEM | LOAD:
            return position
        for operand in range(
            function.first_operand[instruction], function.first_operand[instruction + 1]
        ):
            register = function.register[operand]
            if register >= 0 and function.role[operand] & DEF:
                results.add(register)
                pressure += count_registers(function.lanes[operand])
            elif register in results:
                return position
        if pressure > most:
            return position
    return min(end, start + _LONGEST)
