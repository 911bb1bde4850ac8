"""Scheduling after allocation. LLVM 19 is the last with the shadow mutation, and is the oracle."""

import random
import re

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.module import split_module
from scheduler_core.sched.postra.fill import fill_shadows
from scheduler_core.sched.postra.scheduler import as_written, schedule_allocated
from tests.support.llc import run_llc
from tests.support.small_mir import analyses, edges_of, mir_module

MCPU = "gfx908"
FINISH = ("-start-before=postmisched", "-enable-post-misched=0", "-verify-machineinstrs")
PASSES = {"4X4X1F32": 2, "16X16X4F32": 8, "32X32X2F32": 16}


def registers(file, first, count):
    return "$" + "_".join(f"{file}{first + n}" for n in range(count))


LIVE = ", ".join([registers("agpr", 0, 32), registers("vgpr", 0, 16), registers("sgpr", 0, 16)])
RETURN = "S_ENDPGM 0, implicit " + LIVE.replace(", ", ", implicit ")


def mfma(shape="32X32X2F32", first=0, source=0):
    sums = registers("agpr", first, 16 if shape.startswith("32") else 4)
    operands = f"$vgpr{source}, $vgpr1, {sums}, 0, 0, 0, implicit $mode, implicit $exec"
    return f"{sums} = V_MFMA_F32_{shape}_e64 {operands}"


def scalar(result, source):
    return f"$sgpr{result} = S_MUL_I32 $sgpr{source}, 3"


def vector(result, source):
    return f"$vgpr{result} = V_NOT_B32_e32 {source}, implicit $exec"


def allocated(bodies):
    return mir_module([[f"liveins: {LIVE}", *lines, RETURN] for lines in bodies])


def in_shadows(text):
    """Scalar instructions within passes - 1 of an MFMA, counted from the text alone."""
    count = left = 0
    for opcode in re.findall(r"^ +(?:.* = )?([SV]_\w+)", text.partition("body:")[2], re.MULTILINE):
        count += left > 0 and opcode.startswith("S_") and opcode != "S_ENDPGM"
        left = max(left - 1, PASSES.get(opcode.removeprefix("V_MFMA_F32_")[:-4], 1) - 1)
    return count


READ = "$vgpr2 = V_ACCVGPR_READ_B32_e64 $agpr0, implicit $exec"
FEED = vector(0, "$sgpr0")
CHAIN = [scalar(4, 4), scalar(5, 4), scalar(6, 5)]
# The lines, and how many scalar instructions can be in shadows.
CASES = {
    "from above": ([*CHAIN, mfma(), READ], 3),
    "past vector work": ([*CHAIN, vector(3, "$sgpr6"), mfma(), READ], 3),
    "not the MFMA's own input": ([scalar(0, 0), FEED, *CHAIN, mfma(), READ], 3),
    "eight passes": ([*[scalar(4, 4)] * 9, mfma("16X16X4F32"), READ], 7),
    "two passes": ([*CHAIN, mfma("4X4X1F32"), READ], 1),
    "shared by two": ([*[scalar(4, 4)] * 10, mfma("16X16X4F32"), mfma("16X16X4F32"), READ], 10),
    "a carry": (
        [
            "$sgpr4 = S_ADD_U32 $sgpr4, 1, implicit-def $scc",
            "$sgpr5 = S_ADDC_U32 $sgpr5, 0, implicit-def dead $scc, implicit $scc",
            mfma(),
            READ,
        ],
        2,
    ),
}


def test_shadows_are_as_full_as_with_llc_19():
    text = allocated([lines for lines, _ in CASES.values()])

    def oracle(*flags):
        output = run_llc(text, MCPU, "-run-pass=postmisched", *flags, version=19).stdout
        return [in_shadows(document.text) for document in split_module(output).documents]

    plain, filled = oracle(), oracle("-amdgpu-enable-power-sched")
    assert sum(filled) > sum(plain)
    for (name, (_, most)), analysis, theirs in zip(
        CASES.items(), analyses(text, MCPU), filled, strict=True
    ):
        ours = schedule_allocated(analysis)
        assert as_written(analysis.function).scalars == 0, name
        assert ours.scalars == in_shadows(ours.document.text) == most >= theirs, name


@pytest.mark.parametrize(
    ("lines", "scalars"),
    [
        pytest.param([*CHAIN, "SCHED_BARRIER 2", mfma()], 0, id="barrier"),
        pytest.param([*CHAIN, "SCHED_BARRIER 4", mfma()], 3, id="barrier-open-to-scalars"),
        pytest.param([*CHAIN, "CFI_INSTRUCTION offset $vgpr40, 0", mfma()], 0, id="cfi"),
        pytest.param([*CHAIN, mfma(), "IGLP_OPT 2"], 0, id="unmodelled-iglp"),
        pytest.param(
            [mfma("16X16X4F32"), "S_SETPRIO 0", *[vector(3, "$vgpr3")] * 8, *CHAIN],
            3,
            id="shadow-of-the-region-above",
        ),
    ],
)
def test_what_stays_in_place_is_respected(lines, scalars):
    (analysis,) = analyses(allocated([lines]), MCPU)
    assert schedule_allocated(analysis).scalars == scalars


def test_wait_states_are_filled_with_work():
    body = []
    for n in range(4):
        mask = registers("sgpr", 2 * n, 2)
        body += [f"{mask} = V_CMP_EQ_U32_e64 0, $vgpr{n}, implicit $exec"]
        body += [f"$vgpr{n} = V_CNDMASK_B32_e64 0, 0, 0, 1, {mask}, implicit $exec"]
    text = allocated([body])
    (analysis,) = analyses(text, "gfx942")
    assert run_llc(text, "gfx942", *FINISH).stdout.count("s_nop 1") == 4
    ours = schedule_allocated(analysis).document.text
    assert "s_nop 1" not in run_llc(ours, "gfx942", *FINISH).stdout


def random_lines(rng):
    s, t, v, w = (rng.randrange(2, 8) for _ in range(4))
    pair = registers("vgpr", v, 2)
    read = "DS_READ_B32_gfx9 {}, 0, 0, implicit $exec :: (load (s32), addrspace 3)"
    return rng.choice(
        [
            [mfma(rng.choice(list(PASSES)), rng.choice([0, 16]), v)],
            [scalar(s, t)],
            [scalar(s + 8, t + 8)],
            [f"$sgpr{s} = S_XOR_B32 killed $sgpr{s}, $sgpr{t}, implicit-def dead $scc"],
            [
                f"S_CMP_EQ_U32 $sgpr{s}, 0, implicit-def $scc",
                f"$sgpr{t} = S_CSELECT_B32 1, 2, implicit killed $scc",
            ],
            [f"renamable {vector(v, f'$sgpr{s}')}"],
            [vector(v, f"killed renamable $vgpr{v}")],
            [f"$sgpr{s} = V_READFIRSTLANE_B32 $vgpr{w}, implicit $exec"],
            [f"$vgpr{v} = V_ACCVGPR_READ_B32_e64 $agpr{w}, implicit $exec"],
            [
                f"{vector(v, '$vgpr10')}, implicit-def {pair}, implicit $vgpr10_vgpr11",
                f"{vector(v + 1, '$vgpr11')}, implicit $vgpr10_vgpr11",
            ],
            [
                f"BUNDLE implicit-def $vgpr12, implicit-def $vgpr{v}, implicit $vgpr{w}, "
                "implicit $exec {",
                f"  $vgpr12 = {read.format(f'$vgpr{w}')}",
                f"  $vgpr{v} = {read.format('internal $vgpr12')}",
                "}",
            ],
            [
                f"DS_WRITE_B32_gfx9 $vgpr{v}, $vgpr{w}, 0, 0, implicit $exec "
                ":: (store (s32), addrspace 3)"
            ],
        ]
    )


@pytest.fixture(scope="module")
def random_functions():
    rng = random.Random(0)
    bodies = [[line for _ in range(30) for line in random_lines(rng)] for _ in range(60)]
    return analyses(allocated(bodies), MCPU)


@pytest.mark.parametrize("delay_memory", [False, True])
def test_the_mutation_never_makes_a_cycle(random_functions, delay_memory):
    backward = 0
    for analysis in random_functions:
        (graph,) = analysis.graphs()
        filled, order = fill_shadows(
            analysis.function, graph, graph.input_order, 2, delay_memory=delay_memory
        )
        position = {node: index for index, node in enumerate(order)}
        assert len(position) == len(order) == graph.size
        assert all(position[source] < position[target] for source, target, _ in edges_of(filled))
        backward += any(source > target for source, target, _ in edges_of(filled))
    assert backward > len(random_functions) // 2


def test_random_functions_pass_the_check_and_llcs_verifier(random_functions):
    before = [as_written(analysis.function) for analysis in random_functions]
    after = [schedule_allocated(analysis) for analysis in random_functions]
    assert sum(each.scalars for each in after) > sum(each.scalars for each in before)
    run_llc("".join(each.document.text for each in after), MCPU, *FINISH)
    for old, new in zip(before, after, strict=True):
        lines = [
            sorted(each.document.text.replace("killed ", "").split("\n")) for each in (old, new)
        ]
        assert lines[0] == lines[1]


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(
            [vector(2, "$vgpr5"), f"{vector(4, '0')}, implicit-def $vgpr4_vgpr5"], id="super"
        ),
        pytest.param([vector(0, "$vgpr5"), mfma()], id="source"),
        pytest.param([mfma(), READ], id="part-of-a-tuple"),
        pytest.param(
            [scalar(4, 5), "BUNDLE implicit-def $sgpr5 {", "  $sgpr5 = S_MOV_B32 0", "}"],
            id="bundle",
        ),
    ],
)
def test_the_check_refuses_swapped_physical_registers(lines):
    (analysis,) = analyses(allocated([lines]), MCPU)
    with pytest.raises(IllegalScheduleError, match="reads"):
        VerifiedSchedule(analysis, vec[i64]([1, 0, 2]))
