from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.core import (
    analyse,
    analyse_body,
    checked,
    examples,
    must_precede,
    random_order,
)
from tests.support.mir_interpreter import differences, run_mir
from tests.support.random_mir import functions

NOT = "%{}:sgpr_32 = S_NOT_B32 1, implicit-def dead $scc"
COMPARE = "S_CMP_EQ_U32 1, 2, implicit-def $scc"
SELECT = "%5:sgpr_32 = S_CSELECT_B32 1, 2, implicit $scc"
LOAD = "%{0}:vgpr_32 = DS_READ_B32_gfx9 %0, {0}, 0, implicit $exec :: (load (s8), addrspace 3)"
STORE = "DS_WRITE_B8_gfx9 %0, %0, {}, 0, implicit $exec :: (store (s8), addrspace 3)"
ADDRESS = "%0:vgpr_32 = IMPLICIT_DEF"
PART = "{}%0.sub{}:sgpr_128 = S_MOV_B32 1"
PAIR = "%0:sgpr_64 = S_MOV_B64 0"


@examples(150)
@given(functions(), st.integers(0, 99))
def test_any_order_of_the_graph_passes_the_check_and_runs_to_the_same_result(case, seed):
    text, mcpu = case
    analysis, random = analyse(text, mcpu), Random(seed)
    expected = run_mir(text, seed)
    for _ in range(3):
        reordered = checked(analysis, random_order(analysis, random))
        assert differences(expected, run_mir(reordered, seed)) == []


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([NOT.format(0), NOT.format(1)], id="dead-defs-of-scc"),
        pytest.param([COMPARE, SELECT, SELECT.replace("%5", "%6")], id="readers-of-scc"),
        pytest.param(["$vcc_lo = S_MOV_B32 0", "$vcc_hi = S_MOV_B32 0"], id="halves-of-vcc"),
        pytest.param(
            ["undef %0.sub0:sgpr_64 = S_MOV_B32 0", "%0.sub1 = S_MOV_B32 1"], id="lanes-of-a-tuple"
        ),
        pytest.param(
            [PAIR, "%1:sgpr_32 = COPY %0.sub1", "undef %0.sub0 = S_MOV_B32 1"],
            id="undef-def-of-another-lane",
        ),
        pytest.param([PAIR, "%1:sgpr_64 = COPY undef %0"], id="undef-read"),
        pytest.param([ADDRESS, LOAD.format(1), LOAD.format(2)], id="loads"),
        pytest.param([ADDRESS, STORE.format(1), LOAD.format(2)], id="disjoint-bytes"),
        pytest.param([ADDRESS, "S_BARRIER", "%1:vgpr_32 = COPY %0"], id="arithmetic-and-barrier"),
    ],
)
def test_independent_instructions_are_free(lines):
    assert not must_precede(analyse_body("\n".join(lines)), len(lines) - 2, len(lines) - 1)


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([NOT.format(0), SELECT], id="reader-of-a-def-marked-dead"),
        pytest.param([NOT.format(0), "%1:vgpr_32 = COPY $vgpr0"], id="argument"),
        pytest.param([PART.format("undef ", 1), PART.format("undef ", 0)], id="before-undef"),
        pytest.param(
            [PART.format("undef ", 1), PART.format("undef ", 0), PART.format("", 2)],
            id="after-undef",
        ),
        pytest.param(["IGLP_OPT 2", NOT.format(1), NOT.format(2)], id="unmodelled-iglp"),
        pytest.param(["SCHED_BARRIER 1", "IGLP_OPT 0"], id="iglp-stays-the-last-marker"),
        pytest.param(
            [f"SCHED_GROUP_BARRIER 2, 1, {min(sync_id, 70)}" for sync_id in range(72)],
            id="groups-beyond-the-limit",
        ),
    ],
)
def test_the_last_two_keep_their_order(lines):
    end = "S_ENDPGM 0" + ", implicit %0" * any("%0" in line for line in lines)
    assert must_precede(analyse_body("\n".join([*lines, end])), len(lines) - 2, len(lines) - 1)


def test_an_old_value_cannot_fill_the_gap_in_a_partly_undefined_tuple():
    """Were `undef` to go, sub1 would live to the end, beyond the pressure that we report."""
    lines = [PAIR, "%1:sgpr_32 = COPY %0.sub1", "undef %0.sub0 = S_MOV_B32 1"]
    assert must_precede(analyse_body("\n".join([*lines, "S_ENDPGM 0, implicit %0"])), 1, 2)


def test_accesses_stay_ordered_beyond_the_number_that_is_tracked():
    stores = [STORE.format(offset) for offset in range(1, 600)]
    analysis = analyse_body("\n".join([ADDRESS, *stores, LOAD.format(1), LOAD.format(599)]))
    assert must_precede(analysis, 1, 600)
    assert must_precede(analysis, 599, 601)
    assert not must_precede(analysis, 598, 599)
