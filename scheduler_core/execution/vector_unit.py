"""Runs the steps of vector arithmetic. Where all lanes agree, one stands for them."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.execution.angles import outcome_for_a_small_angle
from scheduler_core.execution.arithmetic import (
    ADD,
    FIELD,
    FIRST_FLOAT,
    MOVE,
    SIGNED_FIELD,
    WORD,
    carries_upwards,
    joined,
    wide_of,
    word_of,
)
from scheduler_core.execution.comparisons import difference, gap_of, holds
from scheduler_core.execution.operands import CONSTANTS, Operand
from scheduler_core.execution.registers import LANE_BIT, LANE_BITS, LANES, Registers
from scheduler_core.execution.shuffles import run_shuffle
from scheduler_core.execution.steps import (
    FLOAT,
    INSERT_FIELD,
    OPAQUE,
    READ_FIRST_LANE,
    SHUFFLE,
    VECTOR,
    VECTOR_CARRY,
    VECTOR_COMPARE,
    VECTOR_SELECT,
    VECTOR_WIDE,
    WIDE,
    WRITE_LANE,
    Step,
)

# Work is counted in steps on one value.
ALL_LANES: Final = 12
_FLOAT_LANES: Final = 200


@final
class VectorUnit:
    def __init__(self, registers: Registers, permute_reach: i64) -> None:
        """`permute_reach` counts the lanes among which `ds_bpermute` moves values."""
        self._permute_reach = permute_reach
        self._registers = registers
        self._spilled_doubt: dict[int, int] = {}  # by lane, the bits of a scalar that is kept there

    def run(self, step: Step) -> i64:
        """Returns the work that it took."""
        action = step.action
        if action == VECTOR:
            return self._word(step)
        if action == VECTOR_CARRY:
            return self._carry(step)
        if action == VECTOR_WIDE:
            work = self._wide(step)
            # The carry is not followed. Its registers may be a source's, so it is written last.
            self._registers.put_scalar(step.extra, 0, self._registers.active)
            return work
        if action == VECTOR_COMPARE:
            return self._compare(step)
        if action == VECTOR_SELECT:
            return self._select(step)
        if action == SHUFFLE:
            return 2 * ALL_LANES if run_shuffle(self._registers, step, self._permute_reach) else 1
        if action == INSERT_FIELD:
            return self._insert(step)
        if action == WRITE_LANE:
            self._write_lane(step)
        else:
            self._read_lane(step)
        return 1

    def _word(self, step: Step) -> i64:
        file, code, target = self._registers, step.code, step.result.register
        a = file.place(step.a, 0)
        if code == MOVE:
            file.copy(target, a)
            return ALL_LANES // 2 if file.spread[a] else 1
        b, c = file.place(step.b, 1), file.place(step.c, 2)
        doubt = file.lanes_in_doubt(a) | file.lanes_in_doubt(b) | file.lanes_in_doubt(c)
        if code >= FIRST_FLOAT and doubt & file.active:
            file.put_alike(target, 0, -1)
            return 1
        if doubt and file.sure_bits[a] and self._is_sure_field(step, a):
            doubt = 0
        values, spread = file.values, file.spread
        at_a, at_b, at_c = a << LANE_BITS, b << LANE_BITS, c << LANE_BITS
        if spread[a] | spread[b] | spread[c] == 0:
            file.put_alike(target, word_of(code, values[at_a], values[at_b], values[at_c]), doubt)
            return 1
        file.expand(target)
        of_a, of_b, of_c, active = spread[a], spread[b], spread[c], file.active
        first = target << LANE_BITS
        for lane in range(file.lanes):
            if active >> lane & 1:
                x, y = values[at_a + (lane & of_a)], values[at_b + (lane & of_b)]
                values[first + lane] = word_of(code, x, y, values[at_c + (lane & of_c)])
        file.mark(target, doubt)
        return _FLOAT_LANES if code >= FIRST_FLOAT else ALL_LANES

    def _is_sure_field(self, step: Step, source: i64) -> bool:
        if (step.code != FIELD and step.code != SIGNED_FIELD) or step.b.count or step.c.count:
            return False
        field = word_of(FIELD, WORD, 0, step.c.value & 63) << (step.b.value & 31)
        return field & ~self._registers.sure_bits[source] == 0

    def _insert(self, step: Step) -> i64:
        file, target = self._registers, step.result.register
        source, shift = file.place(step.a, 0), step.b.value
        field = (1 << step.c.value) - 1 << shift
        doubt, is_sure = file.lanes_in_doubt(source), file.doubt[target] & file.active == 0
        sure = (WORD if is_sure else file.sure_bits[target]) & ~field
        sure |= 0 if doubt & file.active else field
        file.expand(target)
        for lane in range(file.lanes):
            if file.active >> lane & 1:
                kept = file.lane(target, lane) & ~field
                new = file.lane(source, lane) << shift & field
                file.values[(target << LANE_BITS) + lane] = kept | new
        file.mark(target, 0 if sure == WORD else -1)
        file.sure_bits[target] = sure
        return ALL_LANES

    def _carry(self, step: Step) -> i64:
        file, target, active = self._registers, step.result.register, self._registers.active
        a, b = file.place(step.a, 0), file.place(step.b, 1)
        carried, carries = file.scalar(step.c) & active, i64(0)
        doubt = file.lanes_in_doubt(a) | file.lanes_in_doubt(b) | file.bits_in_doubt(step.c)
        values, spread, sign = file.values, file.spread, i64(1 if step.code == ADD else -1)
        at_a, at_b = a << LANE_BITS, b << LANE_BITS
        if spread[a] | spread[b] == 0 and (carried == 0 or carried == active):
            total = values[at_a] + sign * (values[at_b] + i64(carried != 0))
            file.put_alike(target, total & WORD, doubt)
            file.put_scalar(step.extra, active if total >> 32 else 0, doubt & active)
            return 1
        file.expand(target)
        of_a, of_b, first = spread[a], spread[b], target << LANE_BITS
        for lane in range(file.lanes):
            if active >> lane & 1:
                other = values[at_b + (lane & of_b)] + (carried >> lane & 1)
                total = values[at_a + (lane & of_a)] + sign * other
                values[first + lane] = total & WORD
                if total >> 32:
                    carries |= LANE_BIT[lane]
        file.mark(target, doubt)
        file.put_scalar(step.extra, carries, doubt & active)
        return ALL_LANES

    def _wide(self, step: Step) -> i64:
        file, code, low = self._registers, step.code, step.result.register
        a, b, c = file.place(step.a, 0), file.place(step.b, 1), file.place(step.c, 2)
        a2, b2, c2 = _upper(step.a, a), _upper(step.b, b), _upper(step.c, c)
        # A 32-bit sum often comes from this, with anything at all in the upper half.
        doubt = file.lanes_in_doubt(a) | file.lanes_in_doubt(b) | file.lanes_in_doubt(c)
        upper_doubt = doubt | file.lanes_in_doubt(a2) | file.lanes_in_doubt(b2)
        upper_doubt, spread = upper_doubt | file.lanes_in_doubt(c2), file.spread
        doubt = doubt if carries_upwards(code) else upper_doubt
        if code >= FIRST_FLOAT and doubt & file.active:
            file.forget(step.result)
            return 1
        if spread[a] | spread[a2] | spread[b] | spread[b2] | spread[c] | spread[c2] == 0:
            x, y, z = self._pair(a, a2, 0), self._pair(b, b2, 0), self._pair(c, c2, 0)
            value = wide_of(code, x, y, z)
            file.put_alike(low, value & WORD, doubt)
            file.put_alike(low + 1, value >> 32 & WORD, upper_doubt)
            return 2
        file.expand(low)
        file.expand(low + 1)
        values, first, active = file.values, low << LANE_BITS, file.active
        for lane in range(file.lanes):
            if active >> lane & 1:
                x, y = self._pair(a, a2, lane), self._pair(b, b2, lane)
                value = wide_of(code, x, y, self._pair(c, c2, lane))
                values[first + lane], values[first + LANES + lane] = (
                    value & WORD,
                    value >> 32 & WORD,
                )
        file.mark(low, doubt)
        file.mark(low + 1, upper_doubt)
        return 3 * ALL_LANES

    def _pair(self, low: i64, high: i64, lane: i64) -> i64:
        return joined(self._registers.lane(low, lane), self._registers.lane(high, lane))

    def _compare(self, step: Step) -> i64:
        file, code, active = self._registers, step.code, self._registers.active
        a, b = file.place(step.a, 0), file.place(step.b, 1)
        a2, b2 = (_upper(step.a, a), _upper(step.b, b)) if code & WIDE else (a, b)
        doubt = file.lanes_in_doubt(a) | file.lanes_in_doubt(b)
        doubt |= file.lanes_in_doubt(a2) | file.lanes_in_doubt(b2)
        doubt = active if code & OPAQUE else doubt & active
        if doubt and (outcome := outcome_for_a_small_angle(file, step)) >= 0:
            file.put_scalar(step.result, active if outcome else 0, 0)
            return 2
        is_alike = file.spread[a] | file.spread[a2] | file.spread[b] | file.spread[b2] == 0
        gap, passed = -1 if code & FLOAT else step.gap, i64(0)
        if is_alike or doubt == active:
            lane = file.first_active()
            apart = difference(code, self._pair(a, a2, lane), self._pair(b, b2, lane))
            passed = active if holds(code, apart) else 0
            if gap >= 0:
                file.put_alike(gap, gap_of(code, apart), doubt)
            file.put_scalar(step.result, passed, doubt)
            return 2
        if gap >= 0:
            file.expand(gap)
            file.mark(gap, doubt)
        for lane in range(file.lanes):
            if active >> lane & 1:
                apart = difference(code, self._pair(a, a2, lane), self._pair(b, b2, lane))
                if holds(code, apart):
                    passed |= LANE_BIT[lane]
                if gap >= 0:
                    file.values[(gap << LANE_BITS) + lane] = gap_of(code, apart)
        file.put_scalar(step.result, passed, doubt)
        return 2 * ALL_LANES

    def _select(self, step: Step) -> i64:
        file, target, active = self._registers, step.result.register, self._registers.active
        a, b, chosen = file.place(step.a, 0), file.place(step.b, 1), file.scalar(step.c) & active
        doubt = file.lanes_in_doubt(a) & ~chosen | file.lanes_in_doubt(b) & chosen
        doubt |= file.bits_in_doubt(step.c)
        if doubt & active == active and file.spread[a] | file.spread[b] == 0 and step.c.count == 0:
            file.put_alike(target, 0, -1)  # It is a shuffle of data, as most are.
        elif chosen == 0 or chosen == active:
            file.copy(target, b if chosen else a)
        else:
            file.expand(target)
            for lane in range(file.lanes):
                if active >> lane & 1:
                    value = file.lane(b if chosen >> lane & 1 else a, lane)
                    file.values[(target << LANE_BITS) + lane] = value
        file.mark(target, doubt)
        return ALL_LANES if file.spread[target] else 1

    def _read_lane(self, step: Step) -> None:
        file = self._registers
        source, is_first = file.place(step.a, 0), step.action == READ_FIRST_LANE
        lane = file.first_active() if is_first else file.scalar(step.b) & file.lanes - 1
        doubt: i64 = 0
        if file.bits_in_doubt(step.b):
            doubt = WORD
        elif file.lanes_in_doubt(source) >> lane & 1:
            doubt = WORD & ~file.sure_bits[source]
            if not is_first:
                doubt = self._spilled_doubt.get(source * LANES + lane, doubt)
        file.put_scalar(step.result, file.lane(source, lane), doubt)

    def _write_lane(self, step: Step) -> None:
        file, target = self._registers, step.result.register
        lane, doubt = file.scalar(step.b) & file.lanes - 1, file.bits_in_doubt(step.a) & WORD
        file.expand(target)
        file.values[(target << LANE_BITS) + lane] = file.scalar(step.a) & WORD
        file.doubt[target] &= ~LANE_BIT[lane]
        file.sure_bits[target], file.written[target] = 0, file.clock
        if doubt:
            file.doubt[target] |= LANE_BIT[lane]
            self._spilled_doubt[target * LANES + lane] = doubt


def _upper(operand: Operand, register: i64) -> i64:
    """The register of an operand's upper half. One of a single word has none, and is its own."""
    return register + 1 if operand.count > 1 or CONSTANTS <= register < CONSTANTS + 6 else register
