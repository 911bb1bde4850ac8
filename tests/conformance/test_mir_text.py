"""Parsing and printing what llc and the embedded LLVM really write."""

import re
from contextlib import closing

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.module import Document, split_module
from scheduler_core.mir.parser import parse_function
from scheduler_core.mir.printer import print_function
from scheduler_core.target.instructions import instruction_set
from scheduler_core.target.module_target import ModuleTarget
from tests.support.core import load
from tests.support.examples import EXAMPLES, example_ir, example_mir
from tests.support.llc import lower, run_llc
from tests.support.random_mir import random_module
from worker.llvm.toolchain import Embedded

AWKWARD = r"""
target triple = "amdgcn--amdpal"
@"a (global), %0" = addrspace(1) global i32 0
declare amdgpu_gfx i32 @"callee: it's \22odd\22"(i32)

define amdgpu_gfx i32 @"it's: a #name\01\C3\A9"(ptr addrspace(1) %"p, (q", i32 %n) !dbg !3 {
"entry: {":
  %v = load i32, ptr addrspace(1) %"p, (q", !dbg !5
    #dbg_value(i32 %v, !4, !DIExpression(), !5)
  %w = call i32 asm "v_mov_b32 $0, $1 ; %9 = \22{ :: $$exec\0A", "=&v,v,~{vcc}"(i32 %v), !dbg !5
    #dbg_value(!DIArgList(i32 %v, i32 %w), !4,
        !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !5)
  call void @llvm.amdgcn.ds.gws.init(i32 %w, i32 0)
  %c = icmp eq i32 %w, %n
  br i1 %c, label %"then %bb.9", label %end
"then %bb.9":
  %r = call amdgpu_gfx i32 @"callee: it's \22odd\22"(i32 %w), !dbg !5
  %old = atomicrmw xchg ptr addrspace(1) @"a (global), %0", i32 %r syncscope("agent") seq_cst
  br label %end
end:
  ret i32 %w
}

define amdgpu_ps void @shader(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %s) {
  %texel = call <4 x float> @llvm.amdgcn.image.sample.1d.v4f32.f32(
      i32 15, float %s, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %red = extractelement <4 x float> %texel, i32 0
  %keep = fcmp ogt float %red, 0.5
  call void @llvm.amdgcn.kill(i1 %keep)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %red, float %s, float %s, float %s, i1 1, i1 1)
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: ".")
!3 = distinct !DISubprogram(name: "f", file: !2, unit: !1, spFlags: DISPFlagDefinition,
    type: !DISubroutineType(types: !{}))
!4 = !DILocalVariable(name: "v", scope: !3, type: !DIBasicType(name: "int", size: 32))
!5 = !DILocation(line: 1, scope: !3)
"""


@pytest.fixture(scope="module")
def embedded():
    with closing(Embedded()) as toolchain:
        yield toolchain


def layout_of(function, order):
    return Reordering(vec[i64](order), vec[i64]([0] * len(function.register)))


def upside_down(document, mcpu):
    """With every block reversed, so that the printer must cut out each instruction."""
    function = parse_function(document, instruction_set(mcpu))
    order = [at for block in function.blocks for at in reversed(range(block.first, block.end))]
    layout = layout_of(function, order)
    return Document(document.name, print_function(function, layout))


def assert_round_trip(text, mcpu):
    module = split_module(text)
    assert module.text() == text
    assert module.with_ir(module.ir_text()).text() == text
    assert module.documents
    for document in module.documents:
        function = parse_function(document, instruction_set(mcpu))
        assert (
            print_function(function, layout_of(function, range(function.size()))) == document.text
        )
        once = upside_down(document, mcpu)
        assert once.text != document.text
        twice = upside_down(once, mcpu)
        assert twice.text.replace("killed ", "") == document.text.replace("killed ", "")


def meaning(text, mcpu):
    """What the core makes of a module, whatever its spelling."""
    scheduler, documents = load(text, mcpu)
    return [
        (list(a.profile.at), list(a.function.flags), [set(b.successors) for b in a.function.blocks])
        for a in map(scheduler.analyse, documents)
    ]


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_from_llc(name):
    assert_round_trip(*example_mir(name))


@pytest.mark.parametrize("name", ["nbody", "saxpy", "shading"])
def test_examples_from_the_embedded_llvm(embedded, name):
    text, mcpu = example_ir(name)
    assert_round_trip(embedded.lower(text, ModuleTarget(mcpu)), mcpu)


def test_calls_debug_values_assembly_bundles_shaders_and_quoted_names(embedded):
    for text in (lower(AWKWARD, "gfx906"), embedded.lower(AWKWARD, ModuleTarget("gfx906"))):
        features = ["SI_CALL", "DBG_VALUE ", "DBG_VALUE_LIST", "INLINEASM", "BUNDLE", "EXP_DONE"]
        assert [feature for feature in features if feature not in text] == []
        assert_round_trip(text, "gfx906")
        scheduler, documents = load(text, "gfx906")
        rows = [scheduler.evaluate(document).rows[0] for document in documents]
        assert [(row.name, row.status, row.calls, row.regions.unknown_opcodes) for row in rows] == [
            ("it's: a #name\x01é", "ok", True, 0),
            ("shader", "ok", False, 0),
        ]


def test_simplified_mir_means_the_same():
    full, simple = (lower(AWKWARD, "gfx906", *flags) for flags in ([], ["-simplify-mir"]))
    assert simple.count("successors:") < full.count("successors:")
    assert_round_trip(simple, "gfx906")
    assert meaning(simple, "gfx906") == meaning(full, "gfx906")


def test_named_registers_and_implied_successors_mean_what_llc_takes_them_for():
    numbered = random_module("gfx942", range(8))
    header, marker, bodies = numbered.partition("---\nname:")
    # llc prints a named register's class only ahead of `=`, so it could not read others back.
    named = header
    for body in bodies.split(marker):
        numbers = "|".join(re.findall(r"%(\d+):\w+ =", body))
        named += marker + re.sub(rf"%({numbers})\b", r"%Value_\1", body)
    reprinted = run_llc(named, "gfx942", "-run-pass=none").stdout
    assert "%Value_1" in reprinted
    assert "successors:" in reprinted
    assert_round_trip(reprinted, "gfx942")
    assert meaning(reprinted, "gfx942") == meaning(named, "gfx942") == meaning(numbered, "gfx942")
