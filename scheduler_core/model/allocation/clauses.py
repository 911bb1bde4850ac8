"""Predicts the memory clauses that LLVM's SIFormMemoryClauses forms after scheduling.

Where a page fault may replay a run of loads, all their addresses must outlive the run. LLVM
forms such a clause only while pressure stays low.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, vgprs
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.arrays import counting, filled
from scheduler_core.target.instructions import LOAD, STORE, VMEM
from scheduler_core.target.registers import count_registers

_LONGEST: Final = 15


def inputs_kept_until(
    analysis: FunctionAnalysis, order: vec[i64], peaks: vec[i64], fewest_waves: int
) -> vec[i64]:
    """For each position, the last one at which its inputs are live. `peaks` are by position."""
    function, limits = analysis.function, analysis.limits
    until = counting(function.size())
    if not limits.target.xnack:
        return until
    most: i64 = min(limits.arch_vgpr_budget // 2, limits.max_vgprs(fewest_waves))
    loaded_from = filled(len(function.register_file), -1)  # the start of the clause that loads it
    for block in function.blocks:
        position = block.first
        while position < block.end:
            end = position
            if _is_load(function, order[position]):
                room = most - vgprs(peaks[position]) - agprs(peaks[position])
                last = min(block.end, position + _LONGEST)
                end = _clause_end(function, order, position, last, room, loaded_from)
            for member in range(position, end if end > position + 1 else position):
                until[member] = end
            position = max(end, position + 1)
    return until


def _is_load(function: Function, instruction: i64) -> bool:
    return function.flags[instruction] & (VMEM | LOAD | STORE) == VMEM | LOAD


def _clause_end(
    function: Function, order: vec[i64], start: i64, end: i64, room: i64, loaded_from: vec[i64]
) -> i64:
    for position in range(start, end):
        instruction = order[position]
        if not _is_load(function, instruction):
            return position
        for operand in function.operands(instruction):
            register = function.register[operand]
            if register >= 0 and function.role[operand] & DEF:
                loaded_from[register] = start
                room -= count_registers(function.lanes[operand])
            elif register >= 0 and loaded_from[register] == start:
                return position
        if room < 0:
            return position
    return end
