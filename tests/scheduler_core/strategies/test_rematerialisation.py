"""Rematerialisation under the interpreter, pressed as hard as it will go."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.pressure.packed import vgprs
from scheduler_core.remat.relief import relieve
from tests.support.core import analyse, examples
from tests.support.mir_interpreter import differences, run_mir
from tests.support.random_mir import functions, mir_module

ANY_COST = 1 << 30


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
    most_vgprs = vgprs(analysis.trace.peak) - 1 if moves_only else 0
    rewritten, count = relieve(analysis, most_vgprs, ANY_COST, moves_only)
    assert (count == 0) == (rewritten is analysis)
    if count:
        assert differences(run_mir(text, seed), run_mir(rewritten.function.text, seed)) == []


@pytest.mark.parametrize("moves_only", [False, True])
def test_a_cheap_value_is_computed_after_the_peak(moves_only):
    text = around_a_peak('INLINEASM &"", 1, 9, %1')
    rewritten, count = relieve(analyse(text), 8, ANY_COST, moves_only)
    assert (count, vgprs(rewritten.trace.peak)) == (1, 8)
    assert differences(run_mir(text), run_mir(rewritten.function.text)) == []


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
    rewritten, _ = relieve(analyse(text), 8, ANY_COST, moves_only)
    assert differences(run_mir(text), run_mir(rewritten.function.text)) == []
