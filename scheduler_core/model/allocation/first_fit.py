"""Places intervals in the order that LLVM's RAGreedy takes them, each at the first fit.

It never splits or evicts, so past the register budget it tells only how much is too much.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, pack, sgprs, vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import Function
from scheduler_core.model.allocation.clauses import inputs_kept_until
from scheduler_core.model.allocation.intervals import Intervals
from scheduler_core.support.arrays import Buckets, filled
from scheduler_core.support.kinds import Pressure, RegisterId
from scheduler_core.target.instructions import COPY
from scheduler_core.target.registers import AGPR, AV, SGPR, count_registers

_WORD: Final = 32  # slots in one word of the occupancy map
_INDEX_BITS: Final = 24
_WIDEST: Final = 32


def forecast(analysis: FunctionAnalysis, profile: PressureProfile, fewest_waves: int) -> Pressure:
    """Packed registers after allocation. Clauses may cost waves down to `fewest_waves`."""
    intervals = Intervals(analysis, profile, inputs_kept_until(analysis, profile, fewest_waves))
    function = analysis.function
    copies = _copies(function)
    partners = _copy_partners(function, copies)
    assigned = filled(len(function.register_file), -1)
    vector = _File(intervals, function.size(), vgprs(profile.peak))
    accumulator = _File(intervals, function.size(), agprs(profile.peak))
    file_of = [vector] * len(function.register_file)
    fixed = _argument_registers(function, copies)
    for register in _by_priority(analysis, intervals, fixed):
        register_class = function.register_classes[register]
        file = accumulator if register_class.file == AGPR else vector
        step = 2 if register_class.is_aligned else 1
        base = fixed[register]
        if base >= 0 and (base % step != 0 or not file.is_free(register, base)):
            base = -1
        for at in range(partners.start[register], partners.start[register + 1]):
            wanted, there = assigned[partners.items[at]], file_of[partners.items[at]]
            allowed = (
                wanted >= 0 and wanted % step == 0 and (there is file or register_class.file == AV)
            )
            if base < 0 and allowed and there.is_free(register, wanted):
                file, base = there, wanted
        if base < 0:
            base = file.first_fit(register, step)
        assigned[register], file_of[register] = base, file
        file.occupy(register, base, register_class.size)
    return pack(sgprs(profile.peak), vector.used, accumulator.used)


@final
class _File:
    def __init__(self, intervals: Intervals, positions: i64, pressure: i64) -> None:
        self.used: i64 = 0
        self._intervals = intervals
        self._last_base = 2 * pressure + _WIDEST  # whatever is left over piles up here
        self._stride = self._last_base + _WIDEST + 1
        self._taken = filled((2 * positions // _WORD + 2) * self._stride if pressure else 0, 0)

    def first_fit(self, register: RegisterId, step: i64) -> i64:
        """Most bases clash at once with the first segment, which is cheap to see."""
        intervals, taken = self._intervals, self._taken
        segment = intervals.segments.items[intervals.segments.start[register]]
        start = intervals.start[segment]
        slots = _slots_in(start >> 5, start, intervals.end[segment])
        row = (start >> 5) * self._stride + intervals.part[segment]
        base: i64 = 0
        while base + step <= self._last_base and (
            taken[row + base] & slots != 0 or not self.is_free(register, base)
        ):
            base += step
        return base

    def is_free(self, register: RegisterId, base: i64) -> bool:
        if base > self._last_base:
            return False
        intervals, segments = self._intervals, self._intervals.segments
        taken, stride = self._taken, self._stride
        for at in range(segments.start[register], segments.start[register + 1]):
            segment = segments.items[at]
            start, end = intervals.start[segment], intervals.end[segment]
            column = base + intervals.part[segment]
            for word in range(start >> 5, (end - 1 >> 5) + 1):
                slots = taken[word * stride + column]
                if slots and slots & _slots_in(word, start, end):
                    return False
        return True

    def occupy(self, register: RegisterId, base: i64, size: i64) -> None:
        intervals, segments = self._intervals, self._intervals.segments
        self.used = max(self.used, base + size)
        for at in range(segments.start[register], segments.start[register + 1]):
            segment = segments.items[at]
            start, end = intervals.start[segment], intervals.end[segment]
            column = base + intervals.part[segment]
            for word in range(start >> 5, (end - 1 >> 5) + 1):
                self._taken[word * self._stride + column] |= _slots_in(word, start, end)


def _slots_in(word: i64, start: i64, end: i64) -> i64:
    one: i64 = 1
    low, high = max(start - word * _WORD, 0), min(end - word * _WORD, _WORD)
    return (one << high) - (one << low)


def _by_priority(analysis: FunctionAnalysis, intervals: Intervals, fixed: vec[i64]) -> vec[i64]:
    """Arguments first, then long lives, then those within a block. Within each, classes bound to
    one file go first, and wide before narrow. Last, the longest goes first, or the earliest."""
    function = analysis.function
    last_slot = 2 * function.size()
    budget: i64 = analysis.limits.arch_vgpr_budget
    keys: list[int] = []
    for register in range(len(function.register_file)):
        register_class = function.register_classes[register]
        if register_class.file == SGPR or intervals.segments.count(register) == 0:
            continue
        size, length = register_class.size, intervals.length[register]
        places = budget + (analysis.limits.agpr_budget if register_class.file == AV else 0)
        places //= 2 if register_class.is_aligned else 1
        places *= 2 if register_class.is_half else 1
        is_long = intervals.crosses_blocks[register] != 0 or size >= 16 or length > 4 * places
        rank = (256 if fixed[register] >= 0 else 0) + (128 if is_long else 0)
        rank += (0 if register_class.file == AV else 64) + (3 if register_class.is_half else size)
        weight = length if is_long else last_slot - intervals.first[register]
        keys.append((-((rank << _INDEX_BITS) + weight) << _INDEX_BITS) + register)
    keys.sort()
    return vec[i64]([key & (1 << _INDEX_BITS) - 1 for key in keys])


def _copies(function: Function) -> vec[i64]:
    """The first operand of each copy; its source is the next."""
    operands = vec[i64]()
    for instruction in range(function.size()):
        first, end = function.first_operand[instruction], function.first_operand[instruction + 1]
        if function.flags[instruction] & COPY and end > first + 1:
            operands = append(operands, first)
    return operands


def _argument_registers(function: Function, copies: vec[i64]) -> vec[i64]:
    """By register: the VGPR that it is copied from or to, or -1."""
    fixed = filled(len(function.register_file), -1)
    for operand in copies:
        one, other = function.register[operand], function.register[operand + 1]
        if min(one, other) < 0 <= max(one, other):
            number = function.physical[~min(one, other)].vgpr_number
            lanes = function.lanes[operand] | function.lanes[operand + 1]
            if number >= 0 and fixed[max(one, other)] < 0:
                fixed[max(one, other)] = number - count_registers(~lanes & lanes - 1)
    return fixed


def _copy_partners(function: Function, copies: vec[i64]) -> Buckets:
    """A value is first tried in the register that it is copied from or to."""
    registers, partners = vec[i64](), vec[i64]()
    for operand in copies:
        one, other = function.register[operand], function.register[operand + 1]
        if min(one, other) >= 0 and function.lanes[operand] == function.lanes[operand + 1]:
            registers = append(append(registers, one), other)
            partners = append(append(partners, other), one)
    return Buckets(len(function.register_file), registers, partners)
