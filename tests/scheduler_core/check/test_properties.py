"""The check against an interpreter, on orders that owe nothing to the dependence graph."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.errors import IllegalScheduleError
from tests.support.core import analyse, checked, examples
from tests.support.mir_interpreter import differences, run_mir
from tests.support.mir_module import mir_module
from tests.support.random_mir import functions


def disturbed(order, function, random):
    """One or two neighbouring instructions, moved a few places within their block."""
    block = random.choices(function.blocks, [block.end - block.first for block in function.blocks])
    first, end = block[0].first, block[0].end
    source = random.randrange(first, end)
    moved = order[source : min(source + random.choice([1, 1, 2]), end)]
    rest = order[:source] + order[source + len(moved) :]
    target = min(max(source + random.choice([-6, -3, -2, -1, 1, 2, 3]), first), end - len(moved))
    return rest[:target] + moved + rest[target:]


@examples(100)
@given(functions(most_steps=40), st.integers(0, 99))
def test_any_order_that_the_check_accepts_runs_to_the_same_result(case, seed):
    text, mcpu = case
    analysis, random = analyse(text, mcpu), Random(seed)
    expected = run_mir(text, seed)
    order = list(range(analysis.function.size()))
    for _ in range(2):
        reordered = text
        for _ in range(60):
            candidate = disturbed(order, analysis.function, random)
            try:
                reordered, order = checked(analysis, candidate), candidate
            except IllegalScheduleError:
                continue
        assert differences(expected, run_mir(reordered, seed)) == []


STORE = "DS_WRITE_B32_gfx9 %0, %1, 4, 0, implicit $exec :: (store (s32), addrspace 3)"
SWAPS = {
    "redefinition": ("%2:vgpr_32 = COPY %1", "%1:vgpr_32 = V_MOV_B32_e32 9, implicit $exec"),
    "stale-undef": ("undef %2.sub0:vreg_64 = COPY %0", "%2.sub1:vreg_64 = COPY %1"),
    "overlap": (STORE, "%2:vreg_64 = DS_READ_B64_gfx9 %0, 0, 0, implicit $exec"),
    "barrier": ("S_BARRIER", "%2:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec"),
    "exec": ("%2:vgpr_32 = COPY %1", "$exec = S_MOV_B64 1"),
    "scc": (
        "%2:sgpr_32 = S_CSELECT_B32 1, 2, implicit $scc",
        "S_CMP_LG_U32 3, 4, implicit-def dead $scc",
    ),
}


@pytest.mark.parametrize("kind", SWAPS)
def test_the_interpreter_notices_a_broken_order(kind):
    def body(first, second):
        return f"""
            %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
            %1:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
            S_CMP_LG_U32 1, 2, implicit-def $scc
            {first}
            {second}
            S_ENDPGM 0, implicit %2
        """

    before, after = body(*SWAPS[kind]), body(*reversed(SWAPS[kind]))
    assert differences(run_mir(mir_module({"f": before})), run_mir(mir_module({"f": after})))
