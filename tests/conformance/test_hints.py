"""Our hints against llc's, on exactly the IR that its analysis sees and through lowering."""

from pathlib import Path
from random import Random

import pytest

from scheduler_core.analysis.hints.analysis import HintAnalysis
from scheduler_core.analysis.hints.attributes import given_hints, write_hints
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import split_module
from scheduler_core.options import HintThresholds
from scheduler_core.results import Hints
from tests.support.llc import CASES, lower, run_llc, tool
from tests.support.random_ir import pointer_type, random_module
from tools.conformance.hints import compare, llc_flags
from tools.corpus.lto_module import generate
from tools.harness.tally import Tally
from worker.llvm.toolchain import Llc

ANALYSIS_ONLY = ("-start-before=amdgpu-perf-hint", "-stop-after=amdgpu-perf-hint")
DEFAULTS = HintThresholds()


def verdict(hints):
    return hints.memory_bound, hints.wave_limiter


def stated(ir):
    return {f.name: verdict(given_hints(f.attributes)) for f in IrModule(ir).definitions()}


def computed(ir, mcpu, thresholds=DEFAULTS, users=False):
    module = IrModule(ir)
    user_hints = {f.name: f.attributes for f in module.definitions()} if users else {}
    analysis = HintAnalysis(module, mcpu, thresholds, user_hints)
    # Last first: the order of the questions must not matter.
    return {f.name: verdict(analysis.hints(f.name)) for f in reversed(module.definitions())}


def agreed_hints(ir, mcpu="gfx900", thresholds=DEFAULTS):
    output = run_llc(ir, mcpu, *ANALYSIS_ONLY, *llc_flags(thresholds)).stdout
    llcs = stated(split_module(output).ir_text())
    assert computed(ir, mcpu, thresholds, users=True) == llcs
    return llcs


@pytest.mark.parametrize("seed", range(8))
def test_random_functions_with_recursion(seed):
    """With small weights and thresholds near the typical share, each cost can tip a verdict."""
    thresholds = HintThresholds(
        memory_bound_percent=30 + seed,
        wave_limiter_percent=38 + seed,
        indirect_access_weight=2,
        large_stride_weight=3,
        large_stride_bytes=[64, 8][seed % 2],
    )
    hints = agreed_hints(random_module(Random(seed), 60), "gfx900", thresholds)
    assert all(5 < sum(column) < 115 for column in zip(*hints.values(), strict=True))


@pytest.mark.parametrize(
    ("mcpu", "features"),
    [
        *((mcpu, "") for mcpu in ("gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942")),
        *((mcpu, "") for mcpu in ("gfx1010", "gfx1030", "gfx1100", "gfx1200", "gfx1250")),
        ("gfx700", "-flat-for-global"),
        ("gfx900", "+enable-flat-scratch"),
        ("gfx1010", "+enable-flat-scratch"),
    ],
)
def test_which_offsets_fold(mcpu, features):
    """One access in two instructions is over 40%; with an address to compute, one in three."""
    edges = [1 << bits for bits in (10, 11, 12, 16, 20, 23)]
    offsets = [1, -1, -4, *(n for edge in edges for n in (edge - 4, edge, -edge, -edge - 4))]
    ir = f'attributes #0 = {{ "target-features"="{features}" }}\n'
    for space in range(8):
        pointer = pointer_type(space)
        for element, size in (("i8", 1), ("i32", 4)):
            for offset in offsets if size == 4 or space in (0, 4, 5) else []:
                ir += f'define void @"{space} {element} {offset}"({pointer} %p) #0 {{\n'
                ir += f"  %a = getelementptr {element}, {pointer} %p, i32 {offset // size}\n"
                ir += f"  store i32 0, {pointer} %a\n  ret void\n}}\n"
    triple = "amdgcn-amd-amdpal" if mcpu == "gfx600" else "amdgcn-amd-amdhsa"
    ir = f'target triple = "{triple}"\n{ir}'
    hints = agreed_hints(ir, mcpu, HintThresholds(memory_bound_percent=40))
    assert len(set(hints.values())) == 2


def test_sums_wrap_at_32_bits_in_a_deep_shared_call_graph():
    ir = "define void @f0(ptr %p) {\n  store <16 x i32> zeroinitializer, ptr %p\n  ret void\n}\n"
    for depth in range(1, 1500):
        calls = f"  call void @f{depth - 1}(ptr %p)\n" * 3
        ir += f"define void @f{depth}(ptr %p) {{\n{calls}  ret void\n}}\n"
    hints = agreed_hints(ir)
    assert hints["f5"] == (True, False)
    assert hints["f30"] == (False, False)


def test_the_users_hints_hold():
    choices = ["", '"amdgpu-{}"="true"', '"amdgpu-{}"="false"']
    stores = "  store <4 x i32> zeroinitializer, ptr %p\n"
    ir = ""
    for memory in choices:
        for limiter in choices:
            for body in ("", stores):
                number = ir.count("define")
                given = f"{memory.format('memory-bound')} {limiter.format('wave-limiter')}"
                ir += f"define void @f{number}(ptr %p) {given} {{\n{body}  ret void\n}}\n"
                ir += f"define amdgpu_kernel void @k{number}(ptr %p) {{\n"
                ir += f"  call void @f{number}(ptr %p)\n  ret void\n}}\n"
    assert len(set(agreed_hints(ir).values())) == 4


@pytest.mark.parametrize("case", ["indirect_call_shard.ll", "stale_agpr_attr.ll"])
def test_flipping_llvms_answers_changes_none_of_ours(case):
    ir = split_module(lower((CASES / case).read_text(), "gfx90a")).ir_text()
    llcs = stated(ir)
    opposite = {name: (not memory, not limiter) for name, (memory, limiter) in llcs.items()}
    flipped = write_hints(
        ir, {name: Hints(memory_bound=m, wave_limiter=w) for name, (m, w) in opposite.items()}
    )
    assert stated(flipped) == opposite
    assert computed(flipped, "gfx90a") == computed(ir, "gfx90a") == llcs


def test_hints_across_shard_borders_equal_those_of_the_whole_module():
    tally = Tally("hints")
    llc = Llc(Path(tool("llc-22")))
    compare(tally, llc, llc.read_ir(generate(150).encode()), "gfx90a", DEFAULTS, whole_module=True)
    assert tally.total >= 140
    assert tally.misses == []
