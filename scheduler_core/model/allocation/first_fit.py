"""Places intervals in the order that LLVM's RAGreedy takes them, each at the first fit.

It never splits or evicts, so past the register budget it tells only how much is too much.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, pack, sgprs, vgprs
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import Function
from scheduler_core.model.allocation.clauses import inputs_kept_until
from scheduler_core.model.allocation.intervals import END, NEXT, PART, START, Intervals
from scheduler_core.support.arrays import Buckets, filled
from scheduler_core.support.kinds import Pressure, RegisterId
from scheduler_core.target.instructions import COPY
from scheduler_core.target.registers import AGPR, AV, count_registers

_WORD: Final = 32  # slots in one word of the occupancy map
_FULL: Final = (1 << _WORD) - 1
_WIDEST: Final = 32
# Priorities. A register's size counts below them.
_ARGUMENT: Final = 256
_LONG: Final = 128
_ONE_FILE: Final = 64
_PRIORITIES: Final = 512


@final
class Allocator:
    """Forecasts the allocation of any order of one function."""

    def __init__(self, analysis: FunctionAnalysis) -> None:
        function, limits = analysis.function, analysis.limits
        copies = _copies(function)
        self._analysis = analysis
        self._intervals = Intervals(analysis)
        self._partners = _copy_partners(function, copies)
        self._fixed = _argument_registers(function, copies)
        # By register: its priority, and the length of life above which that rises.
        self._priority = filled(len(function.register_file), 0)
        self._long_life = filled(len(function.register_file), 0)
        vgpr_budget: i64 = limits.arch_vgpr_budget
        agpr_budget: i64 = limits.agpr_budget
        for register, each in enumerate(function.register_classes):
            places = vgpr_budget + agpr_budget if each.file == AV else vgpr_budget
            places = places >> i64(each.is_aligned) << i64(each.is_half)
            if not (analysis.liveness.crosses_blocks[register] or each.size >= 16):
                self._long_life[register] = 4 * places
            priority = i64(3) if each.is_half else each.size
            priority += _ARGUMENT * i64(self._fixed[register] >= 0)
            self._priority[register] = priority + _ONE_FILE * i64(each.file != AV)

    def forecast(
        self, order: vec[i64], peaks: vec[i64], peak: Pressure, fewest_waves: int
    ) -> Pressure:
        """The packed registers that allocation will take. Clauses may cost waves to `fewest_waves`.

        `peaks` are the pressures by position, and `peak` their highest.
        """
        function, intervals, partners = self._analysis.function, self._intervals, self._partners
        intervals.find(order, inputs_kept_until(self._analysis, order, peaks, fewest_waves))
        vector = _File(intervals, function.size(), vgprs(peak))
        accumulator = _File(intervals, function.size(), agprs(peak))
        assigned = filled(len(function.register_file), -1)  # twice its base, plus 1 for an AGPR
        for register in self._by_priority():
            register_class = function.register_classes[register]
            is_agpr, odd = i64(register_class.file == AGPR), i64(register_class.is_aligned)
            base = self._fixed[register]
            if base >= 0 and (base & odd or not vector.is_free(register, base)):
                base = -1
            for at in range(partners.start[register], partners.start[register + 1]):
                wanted = assigned[partners.items[at]]
                suits = wanted & 1 == is_agpr or register_class.file == AV
                if base >= 0 or wanted < 0 or wanted >> 1 & odd or not suits:
                    continue
                if (accumulator if wanted & 1 else vector).is_free(register, wanted >> 1):
                    base, is_agpr = wanted >> 1, wanted & 1
            file = accumulator if is_agpr else vector
            if base < 0:
                base = file.first_fit(register, 1 + odd)
            assigned[register] = 2 * base + is_agpr
            file.occupy(register, base, register_class.size)
        return pack(sgprs(peak), vector.used, accumulator.used)

    def _by_priority(self) -> vec[i64]:
        """The registers in the order in which they are allocated.

        Arguments first, then long lives, then those within a block. Within each, classes bound to
        one file go first, and wide before narrow. Last, the longest goes first, or the earliest.
        """
        intervals, slots = self._intervals, 2 * self._analysis.function.size() + 2
        registers = vec[i64](capacity=len(self._priority))
        turns = vec[i64](capacity=len(self._priority))
        for register in range(len(self._priority)):
            segment, length = intervals.first_segment[register], intervals.length[register]
            if segment >= 0:
                is_long = length > self._long_life[register]
                registers = append(registers, register)
                start = intervals.segments[segment + START]
                turns = append(turns, max(slots - length, 0) if is_long else start)
        registers = Buckets(slots + 1, turns, registers).items
        for at in range(len(registers)):
            is_long = intervals.length[registers[at]] > self._long_life[registers[at]]
            turns[at] = _PRIORITIES - 1 - self._priority[registers[at]] - _LONG * i64(is_long)
        return Buckets(_PRIORITIES, turns, registers).items


@final
class _File:
    """A register file, and when each of its registers is taken.

    For each word of slots a row, and in that a word for each register.
    """

    def __init__(self, intervals: Intervals, positions: i64, pressure: i64) -> None:
        self.used: i64 = 0
        self._intervals = intervals
        self._last_base = 2 * pressure + _WIDEST  # whatever is left over piles up here
        self._stride = self._last_base + _WIDEST + 1
        rows = 2 * positions // _WORD + 2 if pressure else i64(0)
        self._taken = filled(rows * self._stride, 0)
        self._full_below = filled(rows, 0)  # by row: no lower register has a free slot in it
        # Where `is_free` last failed: the index in `_taken` at base 0, and the slots needed there.
        self._clash_cell: i64 = 0
        self._clash_slots: i64 = 0

    def first_fit(self, register: RegisterId, step: i64) -> i64:
        """The lowest base at which the register is free.

        A base mostly clashes where the one before it did, so those slots are looked at first.
        """
        segments, taken = self._intervals.segments, self._taken
        segment = self._intervals.first_segment[register]
        start, part = segments[segment + START], segments[segment + PART]
        word = start >> 5
        slots, row = _slots_in(word, start, segments[segment + END]), word * self._stride
        while (
            taken[row + self._full_below[word]] == _FULL
            and self._full_below[word] < self._last_base
        ):
            self._full_below[word] += 1
        base, last = max(self._full_below[word] - part, 0) & -step, self._last_base - step
        first_cell = cell = row + part
        first_slots = slots
        while base <= last:
            if not (taken[cell + base] & slots or taken[first_cell + base] & first_slots):
                if self.is_free(register, base):
                    break
                cell, slots = self._clash_cell, self._clash_slots
            base += step
        return base

    def is_free(self, register: RegisterId, base: i64) -> bool:
        if base > self._last_base:
            return False
        segments, taken, stride = self._intervals.segments, self._taken, self._stride
        segment = self._intervals.first_segment[register]
        while segment >= 0:
            start, end = segments[segment + START], segments[segment + END]
            part = segments[segment + PART]
            for word in range(start >> 5, (end - 1 >> 5) + 1):
                slots = taken[word * stride + part + base]
                if slots and slots & _slots_in(word, start, end):
                    self._clash_cell = word * stride + part
                    self._clash_slots = _slots_in(word, start, end)
                    return False
            segment = segments[segment + NEXT]
        return True

    def occupy(self, register: RegisterId, base: i64, size: i64) -> None:
        segments, taken = self._intervals.segments, self._taken
        self.used = max(self.used, base + size)
        segment = self._intervals.first_segment[register]
        while segment >= 0:
            start, end = segments[segment + START], segments[segment + END]
            column = base + segments[segment + PART]
            for word in range(start >> 5, (end - 1 >> 5) + 1):
                taken[word * self._stride + column] |= _slots_in(word, start, end)
            segment = segments[segment + NEXT]


def _slots_in(word: i64, start: i64, end: i64) -> i64:
    one: i64 = 1
    low, high = max(start - word * _WORD, 0), min(end - word * _WORD, _WORD)
    return (one << high) - (one << low)


def _copies(function: Function) -> vec[i64]:
    """The first operand of each copy; its source is the next."""
    operands = vec[i64]()
    for instruction in range(function.size()):
        first, end = function.first_operand[instruction], function.first_operand[instruction + 1]
        if function.flags[instruction] & COPY and end > first + 1:
            operands = append(operands, first)
    return operands


def _argument_registers(function: Function, copies: vec[i64]) -> vec[i64]:
    """For each register, the VGPR that it is copied from or to, or -1."""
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
    """The registers that each is copied from or to. It is first tried in their places."""
    registers, partners = vec[i64](), vec[i64]()
    for operand in copies:
        one, other = function.register[operand], function.register[operand + 1]
        if min(one, other) >= 0 and function.lanes[operand] == function.lanes[operand + 1]:
            registers = append(append(registers, one), other)
            partners = append(append(partners, other), one)
    return Buckets(len(function.register_file), registers, partners)
