"""PressureDiff against the tracker and a recount, and the paths that queries take."""

import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import pack
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.analysis.tracker import Tracker
from scheduler_core.dag.pressure_diff import PressureDiff
from scheduler_core.dag.pressure_query import PressureQuery, QueryRouting
from scheduler_core.options import Options
from tests.support.core import (
    SCHEDULERS,
    analyse,
    analyse_body,
    evaluate,
    examples,
    load,
    random_order,
)
from tests.support.mir_module import mir_module
from tests.support.random_mir import functions

CHAIN = """
    %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    undef %1.sub0:vreg_64_align2 = V_MOV_B32_e32 1, implicit $exec
    %1.sub1:vreg_64_align2 = V_MOV_B32_e32 2, implicit $exec
    %2:sgpr_32 = S_MOV_B32 $m0
    %3:vgpr_32 = V_XOR_B32_e32 %2, %0, implicit $exec
    S_ENDPGM 0, implicit %1, implicit %3
"""


@examples(100)
@given(functions(), st.integers(0, 99), st.booleans())
def test_diff_and_tracker_follow_a_recount_along_any_order(case, seed, bottom_up):
    analysis = analyse(*case)
    function, liveness = analysis.function, analysis.liveness
    order = random_order(analysis, Random(seed))
    recount = PressureProfile(function, liveness, vec[i64](order))
    for graph in analysis.graphs():
        first, end = graph.region.first, graph.region.end
        nodes = [instruction - first for instruction in order[first:end]]
        between = [graph.values.top, *recount.after[first:end]]
        if bottom_up:
            nodes, between = nodes[::-1], between[::-1]
        diff = PressureDiff(graph.values, bottom_up)
        tracker = Tracker(
            function, liveness.reads, analysis.profile.live_after, first, end, bottom_up
        )
        for step, node in enumerate(nodes):
            assert diff.change[node] == tracker.change(node) == between[step + 1] - between[step]
            diff.place(node)
            tracker.place(node)


@examples(25)
@given(functions())
def test_all_modes_give_one_schedule_and_expensive_checks_find_nothing(case):
    runs = {
        mode: evaluate(
            *case, strategies=SCHEDULERS, effort=1, pressure_diff=mode, expensive_checks=True
        )
        for mode in ("off", "classic", "full")
    }
    for number, strategy in enumerate(SCHEDULERS):
        assert [run.rows[number].error for run in runs.values()] == [None] * 3
        assert len({run.after(strategy).text for run in runs.values()}) == 1
        off, classic, full = (run.rows[number].queries for run in runs.values())
        assert off.tracker == classic.diff + classic.tracker == full.diff
        assert (off.diff, full.tracker) == (0, 0)
        assert (classic.checked, full.checked) == (classic.diff, full.diff)


@pytest.mark.parametrize(
    ("mode", "bottom_up", "diff", "fallbacks"),
    [
        ("full", True, 5, {}),
        ("full", False, 5, {}),
        ("classic", True, 2, {"subregister-def": 2, "physical-register": 1}),
        ("classic", False, 0, {"top-down": 5}),
        ("off", True, 0, {"off": 5}),
    ],
)
def test_queries_are_counted_by_path_and_reason(mode, bottom_up, diff, fallbacks):
    analysis, routing = analyse_body(CHAIN), QueryRouting(mode, False)
    (graph,) = analysis.graphs()
    query = PressureQuery(analysis, graph, bottom_up, routing)
    for node in sorted(range(5), reverse=bottom_up):
        query.place(node, query.change(node))
    queries = routing.queries()
    assert (queries.diff, queries.tracker, queries.fallbacks) == (diff, 5 - diff, fallbacks)
    assert query.current == pack(0, 0 if bottom_up else 3, 0)


def test_a_corrupted_diff_fails_the_row_and_says_where():
    text = mir_module({"f": CHAIN})
    options = {"strategies": ("iterative-minreg",), "expensive_checks": True}
    assert evaluate(text, **options).rows[0].queries.checked > 0
    scheduler, (document,) = load(text)
    evaluation = scheduler.prepare(document)
    evaluation.analysis.graphs()[0].values.created[2] += pack(0, 1, 0)
    evaluation.run(Options(**options))
    (row,) = evaluation.rows
    assert (row.status, row.failure, row.queries.mismatches) == ("failed", "mismatch", 1)
    assert (row.after, evaluation.schedules) == (None, {})
    place = "in f at '%1.sub1:vreg_64_align2 = V_MOV_B32_e32 2, implicit $exec': vgpr: "
    got, expected = re.search(re.escape(place) + r"got (\d+), expected (\d+)$", row.error).groups()
    assert int(got) == int(expected) + 1
