import random

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import VerifiedSchedule
from tests.support.marked_kernels import spell
from tests.support.small_mir import analyses, edges_of, mir_module

MCPU = "gfx908"
FP = "implicit $mode, implicit $exec"
TEMPLATES = [
    "%{0} = V_MUL_LO_U32_e64 %{1}, %{2}, implicit $exec",
    "%{0} = V_PERM_B32_e64 %{1}, %{2}, %8, implicit $exec",
    "%{0} = nofpexcept V_EXP_F32_e32 %{1}, " + FP,
    "%8 = S_MUL_I32 %8, 3",
    "%7 = V_MFMA_F32_4X4X1F32_e64 %{1}, %{2}, %7, 0, 0, 0, " + FP,
    "%{0} = DS_READ_B32_gfx9 %{1}, 0, 0, implicit $exec :: (load (s32), addrspace 3)",
    "DS_WRITE_B32_gfx9 %{1}, %{2}, 0, 0, implicit $exec :: (store (s32), addrspace 3)",
    "%{0} = GLOBAL_LOAD_DWORD_SADDR %9, %{1}, 0, 0, implicit $exec :: (load (s32), addrspace 1)",
]
MULTIPLY, _, _, _, MFMA, _, _, LOAD = TEMPLATES
CLASSES = [*["vgpr_32"] * 7, "areg_128", "sreg_32", "sreg_64_xexec_xnull"]


def analysed(lines):
    defined = [f"%{number}:{name} = IMPLICIT_DEF" for number, name in enumerate(CLASSES)]
    (analysis,) = analyses(mir_module([[*defined, "SCHED_BARRIER 0", *lines]]), MCPU)
    return analysis, analysis.graphs()[-1]


def spelled(lines, letters):
    _, graph = analysed(lines)
    return spell("\n".join(lines[node] for node in graph.input_order), letters)


def random_line(rng):
    mask = rng.choice([1 << rng.randrange(11), rng.randrange(1, 0x800), -1])
    markers = [
        f"SCHED_BARRIER {mask}",
        f"IGLP_OPT {rng.randrange(2)}",
        *[f"SCHED_GROUP_BARRIER {mask}, {rng.randrange(4)}, {rng.randrange(3)}"] * 6,
    ]
    if rng.random() < 0.25:
        return rng.choice(markers)
    return rng.choice(TEMPLATES).format(*[rng.randrange(7) for _ in range(3)])


def random_order(graph, rng):
    waiting = list(graph.predecessors.counts())
    ready, order = [node for node in range(graph.size) if not waiting[node]], []
    links = graph.successors
    while ready:
        order.append(node := ready.pop(rng.randrange(len(ready))))
        for later in links.node[links.start[node] : links.start[node + 1]]:
            waiting[later] -= 1
            ready += [] if waiting[later] else [later]
    return order


@pytest.mark.parametrize("ending", [[], ["IGLP_OPT 0"], ["IGLP_OPT 1"]])
def test_any_mix_of_markers_leaves_only_legal_orders(ending):
    backward = 0
    for seed in range(60):
        rng = random.Random(seed)
        analysis, graph = analysed([random_line(rng) for _ in range(50)] + ending)
        backward += any(source > target for source, target, _ in edges_of(graph))
        order = random_order(graph, rng)
        assert len(order) == graph.size, f"a cycle, with seed {seed}"
        first = graph.region.first
        VerifiedSchedule(analysis, vec[i64]([*range(first), *(first + node for node in order)]))
    assert backward > 30


def test_arithmetic_for_an_address_takes_no_seat_behind_its_load():
    address = "%0 = V_NOT_B32_e32 %0, implicit $exec"
    loads = [LOAD.format(n, 0) for n in (1, 2, 3)]
    products = [MULTIPLY.format(n, n, n) for n in (1, 2, 3)]
    stages = ["SCHED_GROUP_BARRIER 32, 1, 0", "SCHED_GROUP_BARRIER 2, 1, 0"] * 3
    assert spelled([address, *loads, *products, *stages], "Lx#") == "L#x#" * 3


def test_a_group_takes_members_only_from_above_its_marker():
    lines = [
        MULTIPLY.format(1, 1, 1),
        "SCHED_GROUP_BARRIER 32, 1, 0",
        LOAD.format(2, 0),
        "SCHED_GROUP_BARRIER 2, 1, 0",
    ]
    assert spelled(lines, "Lx#") == "#xL#"


def test_groups_and_iglp_turn_clusters_off():
    loads = [LOAD.format(1, 0), LOAD.format(2, 0)]
    for marker, clustered in [
        ("SCHED_BARRIER 1", True),
        ("SCHED_GROUP_BARRIER 2, 1, 0", False),
        ("IGLP_OPT 0", False),
    ]:
        _, graph = analysed([*loads, marker])
        assert (max(graph.cluster) >= 0) == clustered, marker


@pytest.mark.parametrize("ids", [1, 100])
def test_edges_stay_linear(ids):
    rounds = 300
    lines = [MFMA.format(0, 1, 2), LOAD.format(3, 0), "SCHED_BARRIER 8"] * rounds
    lines += [f"SCHED_GROUP_BARRIER {8 << n % 2}, 5, {n % ids}" for n in range(rounds)]
    _, graph = analysed(lines)
    assert len(edges_of(graph)) < 5 * len(lines)
