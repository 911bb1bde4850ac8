"""Each kind of broken order, beside a legal one that differs from it as little as possible."""

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import DEF, SUBREGISTER
from scheduler_core.target.instructions import BOUNDARY
from tests.support.core import analyse_body, checked

ADDRESS = "%9:vgpr_32 = V_MOV_B32_e32 0, implicit $exec"
STORE = "DS_WRITE_B32_gfx9 %9, %9, 0, 0, implicit $exec :: (store (s32), addrspace 3)"
TUPLE = """
    undef %0.sub0:sgpr_64 = S_MOV_B32 1
    %0.sub1:sgpr_64 = S_MOV_B32 2
    S_ENDPGM 0, implicit %0
"""


def load(offset, flags="load", result=0):
    memory = f" :: ({flags} (s32), addrspace 3)" if flags else ""
    return f"%{result}:vgpr_32 = DS_READ_B32_gfx9 %9, {offset}, 0, implicit $exec{memory}"


def check(body, order, flipped=()):
    """With the `undef` flags as they stand, but for the partial defs of `flipped` instructions."""
    analysis = analyse_body(body)
    function = analysis.function
    flips = [0] * len(function.register)
    for instruction in flipped:
        operand = function.first_operand[instruction]
        assert function.role[operand] & (DEF | SUBREGISTER) == DEF | SUBREGISTER
        flips[operand] = 1
    reordering = Reordering(vec[i64](order), vec[i64](flips))
    analysis.checker.check(reordering)


REGISTER_CASES = {
    "use-before-def": (
        "%0:sgpr_32 = S_MOV_B32 1\n%1:sgpr_32 = COPY %0\n%2:sgpr_32 = S_MOV_B32 2",
        [2, 0, 1],
        [1, 0, 2],
        "ahead of its def",
    ),
    "wrong-reaching-def": (
        "%0:sgpr_32 = S_MOV_B32 1\n%1:sgpr_32 = COPY %0\n%0 = S_MOV_B32 2\n%2:sgpr_32 = COPY %0",
        [2, 3, 0, 1],
        [0, 2, 1, 3],
        "'%1:sgpr_32 = COPY %0' reads the wrong def, '%0 = S_MOV_B32 2'",
    ),
    "one-lane-of-a-tuple": (
        "%0:sgpr_64 = S_MOV_B64 1\n%1:sgpr_32 = COPY %0.sub0\n%2:sgpr_32 = COPY %0.sub1\n"
        "%0.sub1 = S_MOV_B32 2\nS_ENDPGM 0, implicit %0",
        [0, 2, 3, 1, 4],
        [0, 1, 3, 2, 4],
        "reads the wrong def",
    ),
    "last-lane-of-the-widest-tuple": (
        "%0:vreg_1024_align2 = IMPLICIT_DEF\n%1:vgpr_32 = COPY %0.sub30\n"
        "%2:vgpr_32 = COPY %0.sub31\n%0.sub31 = IMPLICIT_DEF",
        [0, 2, 3, 1],
        [0, 1, 3, 2],
        "reads the wrong def",
    ),
    "half-a-register": (
        "%0:vgpr_32 = IMPLICIT_DEF\n%1:vgpr_16 = COPY %0.lo16\n%2:vgpr_16 = COPY %0.hi16\n"
        "%0.hi16 = IMPLICIT_DEF",
        [0, 2, 3, 1],
        [0, 1, 3, 2],
        "reads the wrong def",
    ),
    "value-left-to-the-next-block": (
        "%0:sgpr_32 = S_MOV_B32 1\n%0 = S_MOV_B32 2\n%1:sgpr_32 = S_MOV_B32 3\n"
        "bb.1:\nS_ENDPGM 0, implicit %0",
        [2, 0, 1, 3],
        [1, 0, 2, 3],
        "leaves behind the wrong def",
    ),
    "value-left-to-the-next-trip": (
        "%0:sgpr_32 = S_MOV_B32 0\nbb.1:\n%1:sgpr_32 = COPY %0\n%0 = S_MOV_B32 1\n"
        "%0 = S_MOV_B32 2\n%2:sgpr_32 = S_MOV_B32 3\nS_BRANCH %bb.1",
        [0, 4, 1, 2, 3, 5],
        [0, 1, 3, 2, 4, 5],
        "leaves behind the wrong def",
    ),
    "dead-def-inside-a-live-scc": (
        "%0:sgpr_32 = S_NOT_B32 1, implicit-def dead $scc\nS_CMP_EQ_U32 1, 2, implicit-def $scc\n"
        "%1:sgpr_32 = S_CSELECT_B32 1, 2, implicit $scc\n%2:sgpr_32 = S_MOV_B32 1",
        [0, 1, 3, 2],
        [1, 0, 2, 3],
        "reads the wrong def, '%0:sgpr_32 = S_NOT_B32",
    ),
    "dead-def-after-a-live-out-scc": (
        "%0:sgpr_32 = S_NOT_B32 1, implicit-def dead $scc\n"
        "%1:sgpr_32 = S_NOT_B32 2, implicit-def dead $scc\nS_CMP_EQ_U32 1, 2, implicit-def $scc\n"
        "bb.1:\nliveins: $scc\nS_ENDPGM 0, implicit $scc",
        [1, 0, 2, 3],
        [0, 2, 1, 3],
        "leaves behind the wrong def",
    ),
    "overlapping-physical-registers": (
        "$vcc = S_MOV_B64 0\n%0:sgpr_32 = COPY $vcc_lo\n%1:sgpr_32 = COPY $vcc_hi\n"
        "$vcc_hi = S_MOV_B32 1",
        [0, 2, 3, 1],
        [0, 1, 3, 2],
        "reads the wrong def",
    ),
    "read-inside-a-bundle": (
        "%0:sgpr_32 = S_MOV_B32 1\nS_NOP 0 {\n%1:sgpr_32 = COPY %0\n}\n%2:sgpr_32 = S_MOV_B32 2",
        [0, 2, 1],
        [1, 0, 2],
        "ahead of its def",
    ),
}


@pytest.mark.parametrize("case", REGISTER_CASES)
def test_every_read_must_see_its_def(case):
    body, legal, broken, cause = REGISTER_CASES[case]
    check(body, legal)
    with pytest.raises(IllegalScheduleError, match=f"illegal schedule of f: .*{cause}"):
        check(body, broken)


@pytest.mark.parametrize(
    ("flipped", "cause"),
    [
        pytest.param([1], "discarded by a stale 'undef' in 'undef %0.sub0", id="stale"),
        pytest.param([0], "lacks 'undef'", id="missing"),
        pytest.param([], "'undef'", id="left-where-it-was"),
    ],
)
def test_undef_must_move_to_the_first_partial_def(flipped, cause):
    check(TUPLE, [1, 0, 2], flipped=[0, 1])
    with pytest.raises(IllegalScheduleError, match=cause):
        check(TUPLE, [1, 0, 2], flipped)


def test_undef_may_not_discard_lanes_that_pass_through_the_block():
    body = """
        %0:sgpr_64 = S_MOV_B64 1
        bb.1:
        %0.sub0:sgpr_64 = S_MOV_B32 2
        %1:sgpr_32 = S_MOV_B32 3
        bb.2:
        S_ENDPGM 0, implicit %0
    """
    check(body, [0, 2, 1, 3])
    with pytest.raises(IllegalScheduleError, match="stale 'undef'"):
        check(body, [0, 2, 1, 3], flipped=[1])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        pytest.param(STORE, load(0), "may alias", id="load-above-store"),
        pytest.param(load(0), STORE, "may alias", id="store-above-load"),
        pytest.param(STORE, STORE, "may alias", id="two-stores"),
        pytest.param(STORE, load(3), "may alias", id="one-byte-shared"),
        pytest.param(STORE, load(4), None, id="adjacent"),
        pytest.param(load(0), load(0, result=1), None, id="two-loads"),
        pytest.param(STORE, load(4, flags=""), "barrier", id="no-memory-operand"),
        pytest.param(load(0), load(4, "volatile load", 1), "barrier", id="volatile"),
        pytest.param(load(0), load(4, "load monotonic", 1), "barrier", id="atomic"),
        pytest.param(load(0), load(4, "load unordered", 1), None, id="unordered-atomic"),
        pytest.param("S_BARRIER", load(0), "barrier", id="load-above-barrier"),
        pytest.param(STORE, "ATOMIC_FENCE 5, 2", "barrier", id="store-below-fence"),
        pytest.param("S_BARRIER", "ATOMIC_FENCE 5, 2", "barrier", id="two-barriers"),
        pytest.param("S_BARRIER", load(0, "invariant load"), "barrier", id="only-invariant"),
        pytest.param("S_BARRIER", load(0, "dereferenceable invariant load"), None, id="constant"),
        pytest.param("S_BARRIER", "%0:vgpr_32 = COPY %9", None, id="arithmetic-above-barrier"),
        pytest.param('INLINEASM &"", 1', load(0), "barrier", id="asm-with-side-effects"),
        pytest.param('INLINEASM &"", 16', load(0), "barrier", id="asm-that-stores"),
        pytest.param('INLINEASM &"", 0', load(0), None, id="pure-asm"),
        pytest.param(
            "S_BARRIER",
            "%0:vgpr_32 = V_ADD_F32_e32 %9, %9, implicit $mode, implicit $exec",
            "barrier",
            id="may-trap",
        ),
        pytest.param(
            "S_BARRIER",
            "%0:vgpr_32 = nofpexcept V_ADD_F32_e32 %9, %9, implicit $mode, implicit $exec",
            None,
            id="cannot-trap",
        ),
    ],
)
def test_accesses_swap_only_if_no_one_can_tell(first, second, cause):
    body = f"{ADDRESS}\n{first}\n{second}"
    if cause is None:
        text = checked(analyse_body(body), [0, 2, 1])
        assert f"{second}\n    {first}" in text
    else:
        with pytest.raises(IllegalScheduleError, match=cause):
            check(body, [0, 2, 1])


def test_one_base_register_with_two_values_proves_nothing():
    """Both accesses are at address 4, and each still sees its own def after the swap."""
    body = f"{ADDRESS}\n{load(4)}\n%9 = V_MOV_B32_e32 4, implicit $exec\n{STORE}"
    with pytest.raises(IllegalScheduleError, match="a later value of its register"):
        check(body, [2, 3, 0, 1])


@pytest.mark.parametrize(
    "boundary",
    [
        "$exec = S_MOV_B64 1",
        "$exec_hi = S_MOV_B32 0",
        "%5:sgpr_64 = S_OR_SAVEEXEC_B64 -1, implicit-def $exec, implicit-def $scc, implicit $exec",
        "S_SETPRIO 1",
        "SCHED_BARRIER 0",
        "S_CBRANCH_EXECZ %bb.0, implicit $exec",
        "S_NOT_AN_OPCODE",
        "%5:sgpr_32 = COPY $not_a_register",
    ],
)
@pytest.mark.parametrize("order", [[0, 2, 1, 3], [0, 1, 3, 2], [0, 3, 2, 1]])
def test_nothing_crosses_a_boundary(boundary, order):
    moves = [f"%{number}:sgpr_32 = S_MOV_B32 0" for number in range(3)]
    body = "\n".join([*moves[:2], boundary, moves[2]])
    check(body, [1, 0, 2, 3])
    with pytest.raises(IllegalScheduleError, match="is a boundary"):
        check(body, order)


@pytest.mark.parametrize("pinned", ["$exec_lo = S_MOV_B32 1", "%5:sreg_64 = S_GETPC_B64_pseudo"])
def test_the_check_does_not_rely_on_the_schedulers_word_for_a_boundary(pinned):
    analysis = analyse_body(f"{ADDRESS}\n%1:vgpr_32 = COPY %9\n{pinned}")
    analysis.function.flags[2] &= ~BOUNDARY
    with pytest.raises(IllegalScheduleError, match="is a boundary"):
        checked(analysis, [0, 2, 1])


def test_the_check_does_not_rely_on_the_schedulers_liveness():
    analysis = analyse_body(REGISTER_CASES["use-before-def"][0])
    for operand in range(len(analysis.function.register)):
        analysis.liveness.reads[operand] = 0
    with pytest.raises(IllegalScheduleError, match="ahead of its def"):
        checked(analysis, [1, 0, 2])


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        pytest.param([1, 0], "wrong length", id="lost"),
        pytest.param([1, 0, 2, 2], "wrong length", id="added"),
        pytest.param([1, 1, 2], "repeated or foreign", id="repeated"),
        pytest.param([0, 2, 1], "repeated or foreign", id="from-another-block"),
    ],
)
def test_each_block_keeps_its_instructions(order, cause):
    body = "%0:sgpr_32 = S_MOV_B32 0\n%1:sgpr_32 = S_MOV_B32 1\nbb.1:\n%2:sgpr_32 = S_MOV_B32 2"
    check(body, [1, 0, 2])
    with pytest.raises(IllegalScheduleError, match=cause):
        check(body, order)
