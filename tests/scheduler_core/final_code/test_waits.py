"""The check of waits. llc is the judge: its code passes, and fails once its waits are gone."""

import re

import pytest

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.waits import Waits
from scheduler_core.target.processors import subtarget
from tests.support.llc import run_llc

KERNEL = """
target triple = "amdgcn-amd-amdhsa"
@tile = addrspace(3) global [256 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %id
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %at = getelementptr i32, ptr addrspace(1) %q, i32 %i
  %far = getelementptr i32, ptr addrspace(1) %at, i32 64
  %a = load i32, ptr addrspace(1) %at
  %b = load i32, ptr addrspace(1) %far
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %a
  %c = atomicrmw add ptr addrspace(3) %slot, i32 %a monotonic
  %d = mul i32 %b, %c
  store i32 %d, ptr addrspace(1) %q
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
"""
LOAD = ";;#ASMSTART\n{} v[2:3], v[0:1], off\n;;#ASMEND\n"


def use_before_wait(assembly, mcpu="gfx906"):
    return Waits(Code(assembly, subtarget(mcpu))).early_use


@pytest.mark.parametrize("mcpu", ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1200"])
def test_llcs_code_passes_and_needs_each_kind_of_wait(mcpu):
    assembly = run_llc(KERNEL, mcpu).stdout
    assert use_before_wait(assembly, mcpu) is None
    for counter in ("vmcnt|loadcnt", "lgkmcnt|dscnt", "lgkmcnt|kmcnt"):
        without = re.sub(rf"\ts_wait.*({counter}).*\n", "", assembly)
        assert "does not wait for" in use_before_wait(without, mcpu), counter


@pytest.mark.parametrize(
    ("code", "is_early"),
    [
        ("v_mov_b32 v4, v3", True),
        ("v_mov_b32 v3, 0", True),
        ("v_mov_b32 v4, v1", False),
        ("s_waitcnt vmcnt(0)\nv_mov_b32 v4, v3", False),
        ("s_waitcnt 0\nv_mov_b32 v4, v3", False),
        ("s_waitcnt lgkmcnt(0)\nv_mov_b32 v4, v3", True),
        ("s_waitcnt vmcnt(1)\nv_mov_b32 v4, v3", True),
        ("global_load_dword v5, v[0:1], off\ns_waitcnt vmcnt(1)\nv_mov_b32 v4, v3", False),
        ("s_cbranch_scc1 .LBB0_1\ns_waitcnt vmcnt(0)\n.LBB0_1:\nv_mov_b32 v4, v3", True),
    ],
)
def test_what_follows_a_load_in_inline_assembly(code, is_early):
    assert bool(use_before_wait(LOAD.format("global_load_dwordx2") + code)) == is_early


def test_a_flat_load_in_inline_assembly_needs_both_counters():
    code = LOAD.format("flat_load_dwordx2") + "s_waitcnt vmcnt(0){}\nv_mov_b32 v4, v3"
    assert use_before_wait(code.format(""))
    assert not use_before_wait(code.format(" lgkmcnt(0)"))
