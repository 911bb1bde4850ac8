"""Each trap in handing MIR back: llc falls into it without the repair, and not with it."""

import re

import pytest

from scheduler_core.mir.module import split_module
from scheduler_core.mir.resume.repairs import repair
from tests.support.llc import RESUME, lower, remarks, resume, run_llc
from tools.harness.oracle import descriptors

HSA = 'target triple = "amdgcn-amd-amdhsa"\n'
DIVIDES = """
define amdgpu_kernel void @divides(ptr addrspace(1) %p) {
  call void asm sideeffect "; clobber", "~{vcc_lo}"()
  %x = load volatile float, ptr addrspace(1) %p
  %q = fdiv float 3.0, %x
  store float %q, ptr addrspace(1) %p
  ret void
}
"""
GROUP_IDS = """
define amdgpu_kernel void @ids(ptr addrspace(1) inreg %p) {
  %i = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %i, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @nothing() #0 {
  ret void
}
attributes #0 = { "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-queue-ptr"
                  "amdgpu-no-implicitarg-ptr" "amdgpu-no-workgroup-id-y" }
"""
CALLER_FIRST = """
define amdgpu_kernel void @"the caller"(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %v = load volatile i32, ptr addrspace(1) %q
  call void @clobbers()
  store volatile i32 %v, ptr addrspace(1) %q
  ret void
}
define internal void @clobbers() noinline norecurse {
  call void asm sideeffect "; clobber", "~{v40},~{v41}"()
  ret void
}
"""
DYNAMIC_LDS = """
@launch = external addrspace(3) global [0 x i32], align 16
define amdgpu_kernel void @sized(i32 %n) {
  %p = getelementptr i32, ptr addrspace(3) @launch, i32 %n
  store volatile i32 %n, ptr addrspace(3) %p
  ret void
}
"""
LDS_FENCE = """
define void @fences() {
  fence syncscope("workgroup") release, !mmra !0
  ret void
}
!0 = !{!"amdgpu-synchronize-as", !"local"}
"""
UNUSED = """
define internal fastcc noundef i32 @"never called"(i32 %x) unnamed_addr {
  %y = call i32 @only_from_there(i32 %x)
  ret i32 %y
}
define private i32 @only_from_there(i32 %x) {
  ret i32 %x
}
"""
EVERYTHING = HSA + UNUSED + LDS_FENCE + DIVIDES + GROUP_IDS + CALLER_FIRST + DYNAMIC_LDS


def repaired(mir):
    return repair(split_module(mir)).text()


def test_wave32_mir_loads_only_once_its_implicit_vcc_is_widened():
    mir = lower(HSA + DIVIDES, "gfx1030")
    with pytest.raises(AssertionError, match="missing implicit register operand"):
        resume(mir, "gfx1030")
    assert "v_div_fmas_f32" in resume(repaired(mir), "gfx1030")


def test_the_clobbers_of_inline_assembly_stay_narrow():
    (line,) = re.findall(r".*INLINEASM.*", lower(HSA + DIVIDES, "gfx1030"))
    assert "$vcc_lo" in line
    assert line in repaired(lower(HSA + DIVIDES, "gfx1030"))


def test_a_tagged_fence_loads_only_without_its_tag_but_a_newer_llvm_keeps_it():
    mir = lower(HSA + LDS_FENCE, "gfx942")
    with pytest.raises(AssertionError, match="mmra"):
        resume(mir, "gfx942")
    assert "s_waitcnt" in resume(repaired(mir), "gfx942")
    assert "ATOMIC_FENCE" in repaired(mir)
    newer = mir.replace("\nframeInfo:", "\nframeInfo:\n  framePointerPolicy: none")
    assert repaired(newer) == newer


def test_gfx11_kernels_keep_their_padded_user_sgprs():
    direct = descriptors(run_llc(HSA + GROUP_IDS, "gfx1100").stdout)
    mir = lower(HSA + GROUP_IDS, "gfx1100")
    assert descriptors(resume(mir, "gfx1100")) != direct
    assert descriptors(resume(repaired(mir), "gfx1100")) == direct


def test_a_caller_defined_before_its_callee_gets_a_plain_occupancy():
    mir = lower(HSA + CALLER_FIRST, "gfx90a")
    assert remarks(mir, "gfx90a", *RESUME)["the caller"]["Occupancy"] is None
    assert remarks(repaired(mir), "gfx90a", *RESUME)["the caller"]["Occupancy"] == 8


def test_a_local_callee_saves_the_registers_that_its_caller_relies_on():
    def saves_v40(assembly):
        caller, callee = (
            re.search(rf"; @{name}\n(.*?)\.Lfunc_end", assembly, re.DOTALL)[1]
            for name in ('"the caller"', "clobbers")
        )
        assert re.search(r"s_swappc.*\n(.*\n)*.*\bv40\b", caller), "v40 must live across the call"
        return bool(re.search(r"buffer_store_dword v40\b", callee))

    mir = lower(HSA + CALLER_FIRST, "gfx906")
    assert not saves_v40(resume(mir, "gfx906"))
    assembly = resume(repaired(mir), "gfx906")
    assert saves_v40(assembly)
    assert "gcnsched" not in assembly


def test_a_kernel_is_still_told_the_size_of_its_dynamic_lds():
    argument = "hidden_dynamic_lds_size"
    assert argument in run_llc(HSA + DYNAMIC_LDS, "gfx90a").stdout
    mir = lower(HSA + DYNAMIC_LDS, "gfx90a")
    assert argument not in resume(mir, "gfx90a")
    assert argument in resume(repaired(mir), "gfx90a")


def test_an_unused_local_function_no_longer_crashes_llc():
    mir = lower(HSA + UNUSED + GROUP_IDS, "gfx90a")
    with pytest.raises(AssertionError, match="never called"):
        resume(mir, "gfx90a")
    direct = descriptors(run_llc(HSA + UNUSED + GROUP_IDS, "gfx90a").stdout)
    assert descriptors(resume(repaired(mir), "gfx90a")) == direct


@pytest.mark.parametrize(
    "mcpu", ["gfx803", "gfx908", "gfx950", "gfx1010", "gfx1100", "gfx1151", "gfx1201", "gfx1250"]
)
def test_repaired_mir_has_the_descriptors_of_a_direct_compile(mcpu):
    once = repaired(lower(EVERYTHING, mcpu))
    direct = descriptors(run_llc(EVERYTHING, mcpu).stdout)
    assert len(direct) == 5
    assert descriptors(resume(once, mcpu)) == direct
    assert repaired(once) == once


def test_mir_that_needs_no_repair_keeps_every_byte_and_unknown_key():
    mir = lower(HSA + GROUP_IDS, "gfx942").replace("\nbody:", "\nfromTheFuture: 1\nbody:")
    assert repaired(mir) == mir
