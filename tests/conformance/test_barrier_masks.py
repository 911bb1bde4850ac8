"""What may cross a masked SCHED_BARRIER: the graph and the check each say what llc says."""

import itertools

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.errors import IllegalScheduleError, MirError
from tests.support.small_mir import analyses, edges_of, llc_critical_paths, mir_module

MCPU = "gfx908"
EVERYTHING = 0x7FF
MASKS = [*(1 << bit for bit in range(11)), 0x6, 0x60, 0x128, 0x7FE, EVERYTHING]
FP = "implicit $mode, implicit $exec"
GLOBAL = "implicit $exec :: ({} (s32), addrspace 1)"
LDS = "implicit $exec :: ({} (s32), addrspace 3)"
# Each reads <v>, and most write it.
KINDS = {
    "valu": "<v> = V_NOT_B32_e32 <v>, implicit $exec",
    "salu": "<v> = S_MUL_I32 <v>, 3",
    "trans": f"<v> = nofpexcept V_EXP_F32_e32 <v>, {FP}",
    "mfma": f"<w>:areg_128 = V_MFMA_F32_4X4X1F32_e64 <v>, <v>, 0, 0, 0, 0, {FP}, implicit-def <v>",
    "load": "<v> = GLOBAL_LOAD_DWORD_SADDR %8, <v>, <at>, 0, " + GLOBAL.format("load"),
    "store": "GLOBAL_STORE_DWORD_SADDR %9, <v>, %8, <at>, 0, " + GLOBAL.format("store"),
    "read": "<v> = DS_READ_B32_gfx9 <v>, <at>, 0, " + LDS.format("load"),
    "write": "DS_WRITE_B32_gfx9 %9, <v>, <at>, 0, " + LDS.format("store"),
    "atomic": "<v> = DS_ADD_RTN_U32_gfx9 %9, <v>, <at>, 0, " + LDS.format("load store"),
    "permute": "<v> = DS_BPERMUTE_B32 <v>, <v>, 0, implicit $exec",
}
ABOVE, BARRIER, BELOW = 6, 7, 8  # instructions of `straddling`


def straddling(kind, mask):
    """Copies lead to one instruction, and follow from another. A barrier may join the chains."""
    register_class = "sreg_32" if kind == "salu" else "vgpr_32"

    def line(n):
        text = KINDS[kind].replace("<v>", f"%{n}").replace("<w>", f"%{n + 2}")
        return text.replace("<at>", str(64 * n))

    return [
        "%8:sreg_64_xexec_xnull = IMPLICIT_DEF",
        "%9:vgpr_32 = IMPLICIT_DEF",
        f"%1:{register_class} = IMPLICIT_DEF",
        f"%0:{register_class} = IMPLICIT_DEF",
        *["%0 = COPY %0"] * 2,
        line(0),
        f"SCHED_BARRIER {mask}",
        line(1),
        *["%1 = COPY %1"] * 3,
        "S_ENDPGM 0, implicit %1",
    ]


def graph_orders(analysis):
    (graph,) = analysis.graphs()
    reached = {ABOVE}
    for source, target, _ in edges_of(graph):
        if source in reached:
            reached.add(target)
    return BELOW in reached


def check_refuses(analysis, crossing):
    order = list(range(analysis.function.size()))
    order[crossing], order[BARRIER] = BARRIER, crossing
    try:
        VerifiedSchedule(analysis, vec[i64](order))
    except IllegalScheduleError as error:
        return "has crossed a SCHED_BARRIER" in str(error)
    return False


def test_each_mask_bars_what_it_bars_in_llc():
    cases = list(itertools.product(KINDS, MASKS))
    text = mir_module([straddling(kind, mask) for kind, mask in cases])
    paths = dict(zip(cases, llc_critical_paths(text, MCPU), strict=True))
    barred = {case for case in cases if paths[case] > paths[case[0], EVERYTHING]}
    assert {kind for kind, _ in barred} == set(KINDS)
    ours = dict(zip(cases, analyses(text, MCPU), strict=True))
    assert {case for case in cases if graph_orders(ours[case])} == barred
    assert {case for case in cases if check_refuses(ours[case], ABOVE)} == barred
    assert {case for case in cases if check_refuses(ours[case], BELOW)} == barred


def test_the_check_looks_at_every_barrier_crossed():
    body = [
        "dead %0:sreg_32 = S_MOV_B32 1",
        "SCHED_BARRIER 4",
        "SCHED_BARRIER 2",
        "SCHED_BARRIER 4",
    ]
    (analysis,) = analyses(mir_module([body]), MCPU)
    VerifiedSchedule(analysis, vec[i64]([1, 0, 2, 3]))
    with pytest.raises(IllegalScheduleError, match="mask does not allow"):
        VerifiedSchedule(analysis, vec[i64]([1, 2, 3, 0]))
    with pytest.raises(IllegalScheduleError, match="overtaken another"):
        VerifiedSchedule(analysis, vec[i64]([0, 2, 1, 3]))


@pytest.mark.parametrize("marker", ["SCHED_BARRIER", "SCHED_GROUP_BARRIER 8, 1", "IGLP_OPT 0x1"])
def test_a_malformed_marker_is_refused_with_its_line(marker):
    with pytest.raises(MirError, match=f"line 7: {marker.split()[0]} takes a"):
        analyses(mir_module([["S_NOP 0", marker]]), MCPU)
