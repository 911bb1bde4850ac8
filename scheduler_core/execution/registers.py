"""The registers of one wave, with what is in doubt of each.

Whatever comes from a buffer or from floating point is in doubt. It still has a guessed value, at
first 0, so that an address which is made from it keeps the part that is known.
"""

from typing import Final, final

from librt.vecs import append, extend, vec
from mypy_extensions import i64

from scheduler_core.execution.arithmetic import WORD, joined
from scheduler_core.execution.operands import (
    CONSTANTS,
    EXEC,
    FIRST_VECTOR,
    LANE_NUMBER,
    REGISTER_COUNT,
    Operand,
)
from scheduler_core.support.arrays import filled

LANE_BITS: Final = 6
LANES: Final = 1 << LANE_BITS
LANE_BIT: Final = vec[i64]([(1 << lane ^ 1 << 63) - (1 << 63) for lane in range(LANES)])


@final
class Registers:
    """A lane's value is at `values[(register << LANE_BITS) + (lane & spread[register])]`."""

    def __init__(self, lanes: i64) -> None:
        self.lanes = lanes
        self.values = filled(REGISTER_COUNT << LANE_BITS, 0)
        self.spread = filled(REGISTER_COUNT, 0)  # 0 where all lanes agree
        self.doubt = filled(REGISTER_COUNT, 0)  # a scalar's bits, or a vector's lanes
        self.sure_bits = filled(REGISTER_COUNT, 0)  # of a vector, even in the lanes in doubt
        self.written = filled(REGISTER_COUNT, 0)  # the `clock` of the last write
        self.clock: i64 = 0
        self.present: i64 = 0  # the lanes that have a work-item
        self.active: i64 = 0
        self.presumed: i64 = 0  # those of the active lanes that a doubtful condition has let in
        self.has_guessed_an_angle = False  # as `angles.py` does

    def reset(self, count: i64) -> None:
        """Starts a wave of so many work-items, in which nothing is known yet."""
        for register in range(len(self.spread)):
            self.values[register << LANE_BITS] = self.spread[register] = 0
            self.written[register] = self.sure_bits[register] = 0
            self.doubt[register] = -1 if register >= FIRST_VECTOR else WORD
        self.clock, self.present, self.has_guessed_an_angle = 1, 0, False
        for lane in range(self.lanes):
            self.values[(LANE_NUMBER << LANE_BITS) + lane] = lane
            self.present |= LANE_BIT[lane] if lane < count else i64(0)
        self.spread[LANE_NUMBER], self.doubt[LANE_NUMBER] = LANES - 1, 0
        self.put_pair(EXEC, self.present, 0)

    def add(self) -> i64:
        """Makes one more vector register, which no instruction names."""
        self.values = extend(self.values, filled(LANES, 0))
        self.spread, self.doubt = append(self.spread, 0), append(self.doubt, -1)
        self.sure_bits, self.written = append(self.sure_bits, 0), append(self.written, 0)
        return len(self.spread) - 1

    def place(self, operand: Operand, source: i64) -> i64:
        """The register of an operand. A constant is put into the pair of that source."""
        if operand.count:
            return operand.register
        register = CONSTANTS + 2 * source
        self.values[register << LANE_BITS] = operand.value & WORD
        self.values[register + 1 << LANE_BITS] = operand.value >> 32 & WORD
        self.doubt[register] = self.doubt[register + 1] = 0 if operand.is_known else WORD
        return register

    def lane(self, register: i64, lane: i64) -> i64:
        return self.values[(register << LANE_BITS) + (lane & self.spread[register])]

    def lanes_in_doubt(self, register: i64) -> i64:
        doubt = self.doubt[register]
        return -1 if doubt and register < FIRST_VECTOR else doubt

    def scalar(self, operand: Operand) -> i64:
        if operand.count == 0:
            return operand.value
        low = self.values[operand.register << LANE_BITS]
        if operand.count == 1:
            return low
        return joined(low, self.values[operand.register + 1 << LANE_BITS])

    def bits_in_doubt(self, operand: Operand) -> i64:
        if operand.count == 0:
            return 0 if operand.is_known else -1
        low = self.doubt[operand.register]
        return low if operand.count == 1 else joined(low, self.doubt[operand.register + 1])

    def put_word(self, register: i64, value: i64, doubt: i64) -> None:
        self._put(register, value, doubt)
        if register >> 1 == EXEC >> 1:
            self._take_exec()

    def put_pair(self, register: i64, value: i64, doubt: i64) -> None:
        self._put(register, value, doubt)
        self._put(register + 1, value >> 32, doubt >> 32)
        if register == EXEC:
            self._take_exec()

    def put_scalar(self, operand: Operand, value: i64, doubt: i64) -> None:
        if operand.count == 1:
            self.put_word(operand.register, value, doubt)
        elif operand.count:
            self.put_pair(operand.register, value, doubt)

    def put_alike(self, register: i64, value: i64, doubt: i64) -> None:
        """Writes one value to the active lanes. `doubt` has those in which it is in doubt."""
        first = register << LANE_BITS
        if self.active == self.present:
            self.values[first], self.spread[register] = value, 0
        elif self.spread[register] or self.values[first] != value:
            values, active = self.values, self.active
            self.expand(register)
            for lane in range(self.lanes):
                if active >> lane & 1:
                    values[first + lane] = value
        self.mark(register, doubt)

    def expand(self, register: i64) -> None:
        """Gives each lane a value of its own, so that some of them can be written."""
        if self.spread[register] == 0:
            values, first = self.values, register << LANE_BITS
            value = values[first]
            for lane in range(1, self.lanes):
                values[first + lane] = value
            self.spread[register] = LANES - 1

    def mark(self, register: i64, doubt: i64) -> None:
        """Records that the active lanes of a vector have been written."""
        self.doubt[register] = self.doubt[register] & ~self.active | doubt & self.active
        self.sure_bits[register], self.written[register] = 0, self.clock

    def forget(self, operand: Operand) -> None:
        for register in range(operand.register, operand.register + operand.count):
            if register >= FIRST_VECTOR:
                self.put_alike(register, 0, -1)
            else:
                self.put_word(register, 0, WORD)

    def copy(self, target: i64, source: i64) -> None:
        """Copies the active lanes."""
        doubt, sure = self.lanes_in_doubt(source), self.sure_bits[source]
        if self.spread[source] == 0:
            self.put_alike(target, self.values[source << LANE_BITS], doubt)
        else:
            values, active = self.values, self.active
            self.expand(target)
            for lane in range(self.lanes):
                if active >> lane & 1:
                    values[(target << LANE_BITS) + lane] = values[(source << LANE_BITS) + lane]
            self.mark(target, doubt)
        self.sure_bits[target] = sure

    def first_active(self) -> i64:
        for lane in range(self.lanes):
            if self.active >> lane & 1:
                return lane
        return 0

    def _put(self, register: i64, value: i64, doubt: i64) -> None:
        self.values[register << LANE_BITS] = value & WORD
        self.doubt[register], self.written[register] = doubt & WORD, self.clock

    def _take_exec(self) -> None:
        """A lane that may be active is taken to be, so both sides of a doubtful branch run."""
        values, doubt = self.values, self.doubt
        self.presumed = joined(doubt[EXEC], doubt[EXEC + 1]) & self.present
        for register in range(i64(EXEC), EXEC + 2):
            values[register << LANE_BITS] |= doubt[register]
            doubt[register] = 0
        self.active = joined(values[EXEC << LANE_BITS], values[EXEC + 1 << LANE_BITS])
        self.active &= self.present
