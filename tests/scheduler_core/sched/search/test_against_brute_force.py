"""The bound and both searches, against every legal order of small random regions.

Each order's pressure is counted by the function-wide trace, which llc's own printer is held
against elsewhere, and which shares nothing with the values that the searches work on.
"""

from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import UNLIMITED, pack, vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.search.bound import pressure_bound
from scheduler_core.sched.search.exact import FOUND, GAVE_UP, IMPOSSIBLE, ExactSearch
from scheduler_core.sched.search.local import LocalSearch
from scheduler_core.sched.search.verdict import region_bound
from scheduler_core.sched.search.weights import Weights
from scheduler_core.support.rng import Rng
from tests.support.core import analyse_body, examples, is_accepted, successors

CLASSES = {1: "vgpr_32", 2: "vreg_64_align2", 4: "vreg_128_align2"}
MOST_ORDERS = 3000


@st.composite
def regions(draw):
    """One block of inline assembly over registers of mixed width, some read only in part."""
    widths, lines = [], []
    for number in range(draw(st.integers(3, 7))):
        sources = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else set()
        width = draw(st.sampled_from([1, 1, 2, 4]))
        early = "early-clobber " if draw(st.integers(0, 5)) == 0 else ""
        reads = "".join(
            f", implicit %{source}"
            + (".sub0" if widths[source] > 1 and draw(st.booleans()) else "")
            for source in sorted(sources)
        )
        lines.append(f"{early}%{number}:{CLASSES[width]} = IMPLICIT_DEF{reads.removeprefix(',')}")
        widths.append(width)
    kept = draw(st.sets(st.integers(0, len(widths) - 1), max_size=2))
    lines.append("S_ENDPGM 0" + "".join(f", implicit %{register}" for register in sorted(kept)))
    return analyse_body("\n".join(["bb.0:", *lines]))


def all_orders(graph, placed=()):
    if len(placed) == graph.size:
        yield placed
    unplaced = [node for node in range(graph.size) if node not in placed]
    blocked = {later for node in unplaced for later in successors(graph, node)}
    for node in unplaced:
        if node not in blocked:
            yield from all_orders(graph, (*placed, node))


def peak(analysis, nodes):
    order = vec[i64]([*nodes, len(nodes)])
    return vgprs(PressureProfile(analysis.function, analysis.liveness, order).peak)


def optimum(analysis):
    """None if there are too many orders to try."""
    regions = list(islice(all_orders(analysis.graphs()[0]), MOST_ORDERS))
    return min(peak(analysis, order) for order in regions) if len(regions) < MOST_ORDERS else None


@examples(150)
@given(regions())
def test_the_bound_never_exceeds_the_optimum_and_exact_search_meets_it(analysis):
    (graph,), least = analysis.graphs(), optimum(analysis)
    if least is None:
        return
    weights = Weights(graph, True, False)
    assert pressure_bound(graph, weights, graph.input_order, 8) <= least
    assert region_bound(RegionSchedule(graph, graph.input_order), weights, 0) == least
    assert ExactSearch(graph, weights, graph.input_order, least - 1).run(10**6) == IMPOSSIBLE
    search = ExactSearch(graph, weights, graph.input_order, least)
    assert search.run(10**6) == FOUND
    assert peak(analysis, list(search.order)) == least
    assert is_accepted(analysis, [*search.order, graph.size])


@examples(100)
@given(regions())
def test_local_search_stays_legal_and_knows_when_it_fits(analysis):
    (graph,), least = analysis.graphs(), optimum(analysis)
    if least is None:
        return
    search = LocalSearch(graph, graph.input_order, pack(UNLIMITED, least, UNLIMITED), Rng(1))
    search.run(5000)
    assert is_accepted(analysis, [*search.order, graph.size])
    assert (search.cost == 0) == (peak(analysis, list(search.order)) == least)


def pairs(count):
    """All wide values first, then their readers: as written the worst order, by far."""
    lines = [f"%{n}:vreg_128_align2 = IMPLICIT_DEF" for n in range(count)]
    lines += [f"%{count + n}:sreg_32 = IMPLICIT_DEF implicit %{n}" for n in range(count)]
    return analyse_body("\n".join(["bb.0:", *lines, "S_ENDPGM 0"]))


def test_local_search_untangles_a_large_region_and_the_cut_proves_it_optimal():
    analysis = pairs(300)
    (graph,) = analysis.graphs()
    search = LocalSearch(graph, graph.input_order, pack(UNLIMITED, 4, UNLIMITED), Rng(1))
    search.run(10**7)
    assert peak(analysis, list(graph.input_order)) == 1200
    assert peak(analysis, list(search.order)) == 4
    assert pressure_bound(graph, Weights(graph, True, False), graph.input_order, 8) == 4


@pytest.mark.parametrize(("work", "answer"), [(10, GAVE_UP), (10**6, IMPOSSIBLE)])
def test_exact_search_claims_nothing_when_its_work_runs_out(work, answer):
    (graph,) = pairs(8).graphs()
    search = ExactSearch(graph, Weights(graph, True, False), graph.input_order, 3)
    assert search.run(work) == answer
