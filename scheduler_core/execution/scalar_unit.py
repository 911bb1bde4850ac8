"""Runs the steps of scalar arithmetic. Masks of lanes keep their doubt bit by bit."""

from mypy_extensions import i64

from scheduler_core.execution.angles import outcome_for_a_small_angle
from scheduler_core.execution.arithmetic import (
    ADD,
    AND,
    AND_NOT,
    FIELD,
    FIRST_FLOAT,
    LEAST,
    MOST_SIGNED,
    MOVE,
    OR,
    OR_NOT,
    SIGNED_FIELD,
    WORD,
    XOR,
    carries_upwards,
    wide_of,
    word_of,
)
from scheduler_core.execution.comparisons import difference, gap_of, holds
from scheduler_core.execution.operands import EXEC, SCC
from scheduler_core.execution.registers import LANE_BITS, Registers
from scheduler_core.execution.steps import (
    FLOAT,
    OPAQUE,
    SAVE_EXEC,
    SCALAR,
    SCALAR_BITS,
    SCALAR_CARRY,
    SCALAR_COMPARE,
    SCALAR_SELECT,
    SCALAR_WIDE,
    Step,
)


def run_scalar(file: Registers, step: Step) -> None:
    action, code = step.action, step.code
    a, b, c = file.scalar(step.a), file.scalar(step.b), file.scalar(step.c)
    doubt_a, doubt_b = file.bits_in_doubt(step.a), file.bits_in_doubt(step.b)
    doubt: i64 = -1 if doubt_a | doubt_b | file.bits_in_doubt(step.c) else 0
    if action == SCALAR_BITS:
        _bits(file, step, a, doubt_a, b, doubt_b)
    elif action == SAVE_EXEC:
        _save_exec(file, step, a, doubt_a, b, doubt_b)
    elif action == SCALAR_COMPARE:
        _compare(file, step, difference(code, a, b), -1 if code & OPAQUE else doubt)
    elif action == SCALAR_CARRY:
        total = (a & WORD) + (1 if code == ADD else -1) * ((b & WORD) + c)
        file.put_scalar(step.result, total, doubt)
        file.put_word(SCC, total >> 32 & 1, doubt & 1)
    elif action == SCALAR_SELECT:
        unsure = (a ^ b) | doubt_a | doubt_b if file.doubt[SCC] else doubt_a if c else doubt_b
        file.put_scalar(step.result, a if c else b, unsure)
    else:
        if doubt and action == SCALAR and code in (FIELD, SIGNED_FIELD):
            is_placed = doubt_b | file.bits_in_doubt(step.c) == 0
            doubt = (
                0 if is_placed and word_of(FIELD, doubt_a & WORD, b & WORD, c & WORD) == 0 else -1
            )
        if action == SCALAR_WIDE:
            value = wide_of(code, a, b, c)
        elif doubt and code >= FIRST_FLOAT:
            value = 0
        else:
            value = word_of(code, a & WORD, b & WORD, c & WORD)
        result_doubt = doubt
        if doubt and action == SCALAR_WIDE and carries_upwards(code):
            lower = (doubt_a | doubt_b | file.bits_in_doubt(step.c)) & WORD
            result_doubt = doubt if lower else i64(~WORD)
        file.put_scalar(step.result, value, result_doubt)
        is_set = value != b & WORD if LEAST <= code <= MOST_SIGNED else value != 0
        file.put_scalar(step.extra, i64(is_set), doubt & 1)


def _compare(file: Registers, step: Step, apart: i64, doubt: i64) -> None:
    if doubt and (outcome := outcome_for_a_small_angle(file, step)) >= 0:
        file.put_word(SCC, outcome, 0)
        return
    file.put_word(SCC, i64(holds(step.code, apart)), doubt & 1)
    if step.gap >= 0 and step.code & FLOAT == 0:
        file.values[step.gap << LANE_BITS] = gap_of(step.code, apart)
        file.doubt[step.gap], file.written[step.gap] = doubt, file.clock


def _bits(file: Registers, step: Step, a: i64, doubt_a: i64, b: i64, doubt_b: i64) -> None:
    code = step.code
    if code == XOR and (step.a.register == EXEC or step.b.register == EXEC):
        # This finds the lanes of an `else`. Those that were presumed for its `then` run it too.
        doubt_a |= file.presumed
        file.presumed = 0
    value, doubt = _combined(code, a, doubt_a, b, doubt_b)
    if step.result.count == 1:
        value, doubt = value & WORD, doubt & WORD
    file.put_scalar(step.result, value, doubt)
    file.put_scalar(step.extra, i64(value != 0), i64(doubt != 0 and value & ~doubt == 0))


def _save_exec(file: Registers, step: Step, a: i64, doubt_a: i64, b: i64, doubt_b: i64) -> None:
    """`c` is EXEC, which is also one of the other two."""
    old = file.scalar(step.c)
    value, doubt = _combined(step.code, a, doubt_a, b, doubt_b)
    if step.code != AND and step.a.register != EXEC:  # it starts an `else`
        doubt |= doubt_a
    file.put_scalar(step.c, value, doubt)
    file.put_scalar(step.result, old, 0)
    file.put_word(SCC, i64(file.active != 0), 0)


def _combined(code: i64, a: i64, doubt_a: i64, b: i64, doubt_b: i64) -> tuple[i64, i64]:
    """A bitwise result, and those of its bits that are in doubt."""
    if code == MOVE:
        return a, doubt_a
    if code == XOR:
        return a ^ b, doubt_a | doubt_b
    if code == AND_NOT or code == OR_NOT:  # noqa: SIM109
        b = ~b
    if code == OR or code == OR_NOT:  # noqa: SIM109
        return a | b, (doubt_a | doubt_b) & ~(a & ~doubt_a) & ~(b & ~doubt_b)
    return a & b, (doubt_a | doubt_b) & (a | doubt_a) & (b | doubt_b)
