from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.analysis import pressure as packed
from scheduler_core.target.registers import count_registers
from tests.support.core import examples

COUNTS = st.integers(0, 3) | st.integers(0, packed.UNLIMITED)
PRESSURES = st.tuples(COUNTS, COUNTS, COUNTS)
CHANGES = st.tuples(*[st.integers(-2000, 2000)] * 3)


def unpacked(pressure):
    return packed.sgprs(pressure), packed.vgprs(pressure), packed.agprs(pressure)


@examples(100)
@given(PRESSURES, PRESSURES)
def test_each_file_is_compared_on_its_own(one, other):
    a, b, pairs = packed.pack(*one), packed.pack(*other), list(zip(one, other, strict=True))
    assert packed.fits(a, b) == all(x <= y for x, y in pairs)
    assert unpacked(packed.saturating_sub(a, b)) == tuple(max(x - y, 0) for x, y in pairs)
    assert unpacked(packed.highest(a, b)) == tuple(map(max, pairs))


@examples(50)
@given(CHANGES, CHANGES)
def test_changes_may_be_negative(one, other):
    highest = packed.highest_change(packed.pack(*one), packed.pack(*other))
    assert [packed.file_change(highest, file) for file in range(3)] == list(map(max, one, other))


@examples(100)
@given(st.integers(-(1 << 63), (1 << 63) - 1))
def test_a_register_counts_once_if_either_half_is_live(mask):
    assert count_registers(mask) == sum(mask >> shift & 3 != 0 for shift in range(0, 64, 2))
