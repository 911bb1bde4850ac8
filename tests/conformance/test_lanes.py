"""Work across lanes, as llc selects it, against both lists of what is safe to copy."""

import re

import pytest

from scheduler_core.check.opcodes import is_arithmetic, sees_only_active_threads
from scheduler_core.target.instructions import LANEWISE, OWN_LANE, TABLES, instruction_set
from scheduler_core.target.lanes import reads_own_lane
from tests.support.cli import submit
from tests.support.core import analyse
from tests.support.llc import lower
from tests.support.small_mir import analyses, mir_module

RESOURCE = "<8 x i32> splat (i32 1), <4 x i32> splat (i32 1), i1 false, i32 0, i32 0"
LDS, GLOBAL = "ptr addrspace(3) %l", "ptr addrspace(1) %g"
# By the ISA manuals, each reads another lane's register. %x, %f, %l and %g differ by lane.
CROSS_LANE = {
    "gfx900": [
        "i32 @llvm.amdgcn.readlane(i32 %x, i32 3)",
        "i32 @llvm.amdgcn.readfirstlane(i32 %x)",
        "i32 @llvm.amdgcn.writelane(i32 1, i32 3, i32 %x)",
        "i32 @llvm.amdgcn.mov.dpp(i32 %x, i32 1, i32 15, i32 15, i1 true)",
        "i32 @llvm.amdgcn.ds.permute(i32 %x, i32 %x)",
        "i32 @llvm.amdgcn.ds.bpermute(i32 %x, i32 %x)",
        "i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 31)",
        "float @llvm.amdgcn.interp.p1(float %f, i32 0, i32 0, i32 0)",
        f"float @llvm.amdgcn.image.sample.1d(i32 1, float %f, {RESOURCE})",
        f"float @llvm.amdgcn.image.getlod.1d(i32 1, float %f, {RESOURCE})",
        f"<4 x float> @llvm.amdgcn.image.gather4.2d(i32 1, float %f, float %f, {RESOURCE})",
        "float @llvm.amdgcn.strict.wwm(float %f)",
        'i32 asm "v_mov_b32 $0, $1 row_shr:1", "=v,v"(i32 %x) convergent',
    ],
    "gfx950": [
        "{i32, i32} @llvm.amdgcn.permlane16.swap(i32 %x, i32 %x, i1 true, i1 false)",
        "{i32, i32} @llvm.amdgcn.permlane32.swap(i32 %x, i32 %x, i1 true, i1 false)",
        f"<2 x i32> @llvm.amdgcn.ds.read.tr8.b64({LDS})",
        "<4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %f, float %f, "
        "<4 x float> zeroinitializer, i32 0, i32 0, i32 0)",
    ],
    "gfx1200": [
        "i32 @llvm.amdgcn.mov.dpp8(i32 %x, i32 1)",
        "i32 @llvm.amdgcn.permlane64(i32 %x)",
        "i32 @llvm.amdgcn.permlanex16(i32 0, i32 %x, i32 1, i32 2, i1 true, i1 false)",
        "i32 @llvm.amdgcn.permlane16.var(i32 0, i32 %x, i32 %x, i1 true, i1 false)",
        "i32 @llvm.amdgcn.ds.bpermute.fi.b32(i32 %x, i32 %x)",
        "float @llvm.amdgcn.interp.inreg.p10(float %f, float %f, float %f)",
        f"<2 x i32> @llvm.amdgcn.global.load.tr.b64({GLOBAL})",
    ],
    "gfx1250": [
        "i32 @llvm.amdgcn.permlane.xor(i32 %x, i32 16, i32 32)",
        "i32 @llvm.amdgcn.permlane.bcast(i32 %x, i32 1, i32 32)",
        "i32 @llvm.amdgcn.permlane.up(i32 %x, i32 1, i32 32)",
        "i32 @llvm.amdgcn.permlane.down(i32 %x, i32 1, i32 32)",
        "<8 x half> @llvm.amdgcn.cvt.scale.pk8.f16.fp4(i32 %x, i32 %x, i32 1)",
        f"<2 x i32> @llvm.amdgcn.ds.load.tr4.b64({LDS})",
    ],
}
FUNCTION = """
define void @f(i32 %x, float %f, ptr addrspace(3) %l, ptr addrspace(1) %g) convergent {{
  %y = call {call}
  store {result} %y, ptr addrspace(1) null
  ret void
}}
"""
# A GPU, how a value is made for the whole wave, and how a divergent branch reads it.
BRANCHES = {
    "permlane64": ("gfx1100", "call i32 @llvm.amdgcn.permlane64.i32(i32 {})", "add i32 {}, 0"),
    "xor": (
        "gfx1250",
        "call i32 @llvm.amdgcn.permlane.xor(i32 {}, i32 16, i32 32)",
        "add i32 {}, 0",
    ),
    "fi": ("gfx1200", "add i32 {}, 0", "call i32 @llvm.amdgcn.ds.bpermute.fi.b32(i32 124, i32 {})"),
    "harmless": ("gfx1200", "add i32 {}, 0", "add i32 {}, 0"),
}


@pytest.mark.parametrize(
    ("mcpu", "call"), [(mcpu, call) for mcpu, calls in CROSS_LANE.items() for call in calls]
)
def test_neither_list_has_an_instruction_that_reads_another_lane(mcpu, call):
    result = re.split(" @| asm ", call)[0]
    function = analyse(lower(FUNCTION.format(call=call, result=result), mcpu), mcpu).function
    plumbing = re.compile(
        "COPY|IMPLICIT_DEF|S_|SI_RETURN|AV_MOV|V_MOV_B(32|64)_(e32|PSEUDO)|.*_STORE_"
    )
    work = [at for at in range(function.size()) if not plumbing.match(function.opcodes[at].name)]
    assert work
    for at in work:
        opcode = function.opcodes[at]
        assert not is_arithmetic(opcode.name)
        assert not sees_only_active_threads(function, at)
        assert opcode.flags & LANEWISE == 0
        assert opcode.flags & OWN_LANE == 0 or opcode.name == "INLINEASM"


def test_the_check_accepts_every_opcode_that_the_scheduler_trusts():
    """The reverse need not hold. And LLVM calls none of the arithmetic convergent or impure."""
    flags = {name: group.flags for group in TABLES.opcodes for name in group.names.split()}
    readers = [name for name in flags if reads_own_lane(name) and "/" not in name]
    readers.remove("INLINEASM")
    (analysis,) = analyses(mir_module([readers]), "gfx942")
    function = analysis.function
    assert [n for at, n in enumerate(readers) if not sees_only_active_threads(function, at)] == []
    copied = [name for name in readers if instruction_set("gfx942").opcode(name).flags & LANEWISE]
    assert len(copied) > 1000
    assert [name for name in copied if not is_arithmetic(name)] == []
    impure = {"isConvergent", "mayLoad", "mayStore", "hasUnmodeledSideEffects", "isTerminator"}
    assert [name for name in copied if impure & set(flags[name])] == []


def divergent_kernel(mcpu, make, read):
    lines = ["%t = call i32 @llvm.amdgcn.workitem.id.x()"]
    lines += ["%q = getelementptr i32, ptr addrspace(1) %p, i32 %t"]
    lines += ["%v = load volatile i32, ptr addrspace(1) %q"]
    store = "store volatile i32 {}, ptr addrspace(1) %q".format
    for n in range(110):
        lines += [f"%a{n} = xor i32 %v, {1000 + n}", f"%x{n} = {make.format(f'%a{n}')}"]
        lines += [store(f"%x{n}")]
    lines += ["%c = icmp ult i32 %t, 16", "br i1 %c, label %some, label %end", "some:"]
    for n in range(110):
        lines += [f"%y{n} = {read.format(f'%x{n}')}", store(f"%y{n}")]
    lines += [store("%v"), "br label %end", "end:", "ret void"]
    features = '"target-features"="+wavefrontsize64"' if "permlane64" in make else ""
    attributes = f'"target-cpu"="{mcpu}" {features} "amdgpu-flat-work-group-size"="256,256"'
    head = f"define amdgpu_kernel void @k(ptr addrspace(1) %p) {attributes} {{"
    return "\n".join(['target triple = "amdgcn-amd-amdhsa"', head, *lines, "}\n"])


@pytest.mark.parametrize("kind", BRANCHES)
def test_best_copies_no_cross_lane_work_nor_its_inputs_into_a_branch(kind, tmp_path):
    (tmp_path / "k.ll").write_text(divergent_kernel(*BRANCHES[kind]))
    options = ("--strategy", "best", "--effort", 1, "--emit-mir", tmp_path)
    (row,) = submit(tmp_path / "k.ll", *options)["functions"]
    branch = (tmp_path / row["mir"]["after"]).read_text().partition("bb.1.some:")[2]
    assert "GLOBAL_STORE" in branch
    assert bool(re.search("V_XOR|V_PERMLANE", branch)) == (kind == "harmless")
