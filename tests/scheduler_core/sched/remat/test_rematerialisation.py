"""Rematerialisation under the interpreter, pressed as hard as it will go."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.analysis.peak import find_peak
from scheduler_core.analysis.pressure import vgprs
from scheduler_core.api import Options, schedule_mir
from scheduler_core.errors import IllegalScheduleError
from scheduler_core.sched.remat.peaks import rematerialise_peaks
from scheduler_core.target.instructions import LANEWISE
from tests.support.core import analyse, analyse_body, checked, examples
from tests.support.hazards import HARMLESS, HAZARDS, NOT_WORTH_IT
from tests.support.llc import CASES, run_llc
from tests.support.mir_interpreter import differences, run_mir
from tests.support.mir_module import mir_module
from tests.support.random_mir import functions

ANY_COST = 1 << 30


def text_of(analysis):
    """Raises IllegalScheduleError."""
    return checked(analysis, range(analysis.function.size()))


def around_a_peak(lines):
    """%1 is cheap, and lives across a peak to `lines`."""
    body = f"""
        %1:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
        INLINEASM &"", 1, 10, def %2:vreg_256_align2
        INLINEASM &"", 1, 9, %2
        {lines}
        S_ENDPGM 0
    """
    return mir_module({"f": body})


@examples(150)
@given(functions(), st.integers(0, 99), st.booleans())
def test_the_rewritten_function_runs_to_the_same_result(case, seed, moves_only):
    text, mcpu = case
    analysis = analyse(text, mcpu)
    most_vgprs = vgprs(analysis.profile.peak) - 1 if moves_only else 0
    rewritten, count = rematerialise_peaks(analysis, most_vgprs, ANY_COST, moves_only)
    assert (count == 0) == (rewritten is analysis)
    if count:
        assert differences(run_mir(text, seed), run_mir(text_of(rewritten), seed)) == []


def test_the_peak_names_a_copy_as_the_printed_function_does():
    at_peak = """INLINEASM &"", 1, 10, def %3:vreg_256_align2
        INLINEASM &"", 1, 9, %1, 9, %3"""
    rewritten, count = rematerialise_peaks(analyse(around_a_peak(at_peak)), 8, ANY_COST, False)
    edited, printed = (
        find_peak(each.function, each.module.metadata, each.limits.target, False)
        for each in (rewritten, analyse(text_of(rewritten)))
    )
    assert count == 1
    assert edited == printed
    assert [value.name for value in edited.values] == ["%3", "%4"]


@pytest.mark.parametrize("moves_only", [False, True])
def test_a_cheap_value_is_computed_after_the_peak(moves_only):
    text = around_a_peak('INLINEASM &"", 1, 9, %1')
    rewritten, count = rematerialise_peaks(analyse(text), 8, ANY_COST, moves_only)
    assert (count, vgprs(rewritten.profile.peak)) == (1, 8)
    assert differences(run_mir(text), run_mir(text_of(rewritten))) == []


@pytest.mark.parametrize("moves_only", [False, True])
def test_a_copy_made_for_some_threads_does_not_serve_the_others(moves_only):
    text = around_a_peak(
        """
        $exec = S_MOV_B64 1
        INLINEASM &"", 1, 9, %1
        $exec = S_MOV_B64 -1
        INLINEASM &"", 1, 9, %1
    """.strip()
    )
    rewritten, _ = rematerialise_peaks(analyse(text), 8, ANY_COST, moves_only)
    assert differences(run_mir(text), run_mir(text_of(rewritten))) == []


@pytest.mark.parametrize(
    ("made", "moves"),
    [
        ("%1:vgpr_32 = V_ADD_U32_e64 7, 1, 0", 1),
        ("%1:vgpr_32, dead %3:sreg_64_xexec = V_ADD_CO_U32_e64 7, 1, 0", 0),
    ],
)
def test_a_move_takes_no_second_result_along(made, moves):
    text = around_a_peak('INLINEASM &"", 1, 9, %1').replace("%1:vgpr_32 = V_MOV_B32_e32 7", made)
    assert rematerialise_peaks(analyse(text), 8, ANY_COST, True)[1] == moves


def computes_again(case):
    """Whether %1 is dropped, when the registers at the peak leave no choice."""
    analysis = analyse_body(case.body())
    rewritten, _ = rematerialise_peaks(analysis, 0, ANY_COST, False)
    peak = text_of(rewritten).index("%90")
    return re.search(r"%1\b", text_of(rewritten)[peak:]) is None, rewritten


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_value_is_computed_again(name):
    assert computes_again(HARMLESS[name])[0]


@pytest.mark.parametrize("name", HAZARDS)
def test_no_hazard_is_copied(name):
    """A wrong copy would also make the check raise."""
    dropped, rewritten = computes_again(HAZARDS[name])
    # Where only an input is at fault, %1 may be copied as long as that input is kept.
    assert not dropped or re.search(r"%3\b", text_of(rewritten).partition("%90")[2])


@pytest.mark.parametrize("name", NOT_WORTH_IT)
def test_a_costly_value_is_left_alone(name):
    assert not computes_again(NOT_WORTH_IT[name])[0]


def test_a_wrong_fact_about_an_opcode_does_not_get_past_the_check():
    analysis = analyse_body(HAZARDS["permute"].body())
    analysis.function.flags[1] |= LANEWISE
    with pytest.raises(IllegalScheduleError, match=r"V_PERMLANE64.* is not pure"):
        text_of(rematerialise_peaks(analysis, 0, ANY_COST, False)[0])


def test_a_debug_value_outlives_the_register_that_it_named():
    text = (CASES / "wrong_code" / "remat_dbg_value.mir").read_text()
    text = text.replace("implicit $exec\n", "implicit $exec\n    DBG_VALUE 5, 0, 0\n", 1)
    result = schedule_mir(text, "gfx908", Options(strategies=("best",)))
    assert result.rows[0].regions.rematerialised == 1
    assert re.findall("DBG_VALUE (.*?),", result.mir["best"]) == ["5", "$noreg"]
    run_llc(result.mir["best"], "gfx908", "-run-pass=machine-scheduler", "-verify-machineinstrs")


def test_a_copy_gets_the_class_that_its_original_has_from_elsewhere():
    text = around_a_peak('INLINEASM &"", 1, 9, %1:vgpr_32').replace("%1:vgpr_32 =", "%1 =")
    rewritten, count = rematerialise_peaks(analyse(text), 8, ANY_COST, False)
    assert count == 1
    run_llc(text_of(rewritten), "gfx942", "-run-pass=none")


def test_a_tuple_whose_parts_no_longer_overlap_stays_one_live_interval():
    """A copy can take over the one use of the whole tuple, and leave only uses of its parts."""
    analysis = analyse_body(
        "bb.0:\n"
        "undef %0.sub0:vreg_64_align2 = V_MOV_B32_e32 1, implicit $exec\n"
        "%0.sub1:vreg_64_align2 = V_MOV_B32_e32 2, implicit $exec\n"
        "%1:vgpr_32 = V_NOT_B32_e32 %0.sub0, implicit $exec\n"
        "S_ENDPGM 0, implicit %1, implicit %0.sub1"
    )
    text = checked(analysis, [0, 2, 1, 3])
    assert text.count("undef %0") == 1
    run_llc(text, "gfx942", "-run-pass=machine-scheduler", "-verify-machineinstrs")
