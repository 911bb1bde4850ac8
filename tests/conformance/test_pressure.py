"""Pressure at every instruction, before and after scheduling, against llc's own printer."""

import re
from random import Random

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, sgprs, vgprs
from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.mir.module import Document, split_module
from scheduler_core.mir.resume.repairs import repair
from tests.support.core import SCHEDULERS, load, random_order
from tests.support.examples import EXAMPLES, example_mir
from tests.support.llc import run_llc
from tests.support.llc_pressure import printed_pressure
from tests.support.random_mir import GPUS, random_module

INCONSISTENT_SEED = 23  # llc contradicts itself on this function, as a test below shows


def seeds(count):
    return [seed for seed in range(count + 1) if seed != INCONSISTENT_SEED]


def pairs(profile):
    return [(sgprs(packed), max(vgprs(packed), agprs(packed))) for packed in profile.at]


def peak(estimate):
    return estimate.sgpr, max(estimate.vgpr, estimate.agpr)


def source(name):
    if name in GPUS:
        return random_module(name, seeds(24)), name
    return example_mir(name)


def judged(module, mcpu):
    """What llc says of a module, which its verifier has accepted."""
    return printed_pressure(repair(module).text(), mcpu)


@pytest.mark.parametrize("mcpu", GPUS)
def test_random_functions_are_valid_and_have_every_feature(mcpu):
    text = random_module(mcpu, range(100, 160))
    reprinted = run_llc(text, mcpu, "-run-pass=none", "-verify-machineinstrs").stdout
    features = ["undef %", "early-clobber", "dead $scc", "implicit $vcc", "$m0 =", "$exec ="]
    features += ["S_BARRIER", "ATOMIC_FENCE", "volatile", "INLINEASM", "BUNDLE", "DBG_VALUE"]
    features += ["S_CBRANCH", "DS_WRITE", "GLOBAL_LOAD", "FLAT_STORE", "SCRATCH_LOAD", "!tbaa"]
    features += ["V_READLANE", "V_PERMLANE64", "_dpp", "isconvergent", "V_ADDC", "S_GETPC"]
    features += ["S_CBRANCH_EXECZ", "S_CBRANCH_EXECNZ"]
    features += ["agpr_32", "av_64"] if mcpu == "gfx942" else [".hi16", ".sub1_lo16"]
    assert [feature for feature in features if feature not in reprinted] == []


def test_llc_can_count_a_lane_that_no_path_has_defined():
    """It is live into bb.4, and not out of bb.3, which is the only way there."""
    text = random_module("gfx1100", [INCONSISTENT_SEED])
    report = run_llc(text, "gfx1100", "-run-pass=amdgpu-print-rp").stderr
    leaving, entering = re.search(
        r"Live-out:(.*)\n.*\n.*\n +bb.4:\n +Live-in:(.*)", report
    ).groups()
    scheduler, (document,) = load(text, "gfx1100")
    assert scheduler.analyse(document).function.blocks[4].predecessors == [3]
    assert leaving.split() != entering.split()


@pytest.mark.parametrize("name", [*EXAMPLES, *GPUS])
def test_before_equals_llc_at_every_instruction(name):
    text, mcpu = source(name)
    scheduler, documents = load(text, mcpu, strategies=("none",))
    evaluations = [scheduler.evaluate(document) for document in documents]
    ours = [(pairs(e.analysis.profile), peak(e.rows[0].before)) for e in evaluations]
    assert ours == judged(split_module(text), mcpu)


@pytest.mark.parametrize("mcpu", GPUS)
def test_any_order_of_the_graph_has_the_pressure_that_llc_finds_in_its_text(mcpu):
    scheduler, documents = load(random_module(mcpu, seeds(60)), mcpu)
    ours, reordered = [], []
    for document in documents:
        analysis = scheduler.analyse(document)
        order = VerifiedSchedule(analysis, vec[i64](random_order(analysis, Random(1))))
        ours.append(pairs(order.profile))
        reordered.append(Document(document.name, order.text()))
    assert ours == [at for at, _ in judged(scheduler.assemble(reordered), mcpu)]


@pytest.mark.parametrize("name", ["gemm", "nbody", "shading", "stencil", *GPUS])
def test_after_equals_llc_on_the_emitted_mir(name):
    text, mcpu = source(name)
    scheduler, documents = load(text, mcpu, strategies=SCHEDULERS, effort=1)
    evaluations = [scheduler.evaluate(document) for document in documents]
    for number, strategy in enumerate(SCHEDULERS):
        rows = [evaluation.rows[number] for evaluation in evaluations]
        assert [row.error for row in rows] == [None] * len(rows)
        emitted = scheduler.assemble([evaluation.after(strategy) for evaluation in evaluations])
        expected = [highest for _, highest in judged(emitted, mcpu)]
        assert [peak(row.after) for row in rows] == expected, strategy
