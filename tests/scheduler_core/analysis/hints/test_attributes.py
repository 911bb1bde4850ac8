import subprocess

from scheduler_core.analysis.hints.analysis import HintAnalysis
from scheduler_core.analysis.hints.attributes import write_hints
from scheduler_core.ir.module import IrModule
from scheduler_core.options import HintThresholds
from scheduler_core.results import HintCosts, Hints
from tests.support.llc import tool

MODULE = """
define void @kept() #0 {
  ret void
}
define void @cleared() local_unnamed_addr #0 align 4 !note !0 {
  ret void
}
define void @bare() section "#0" { ret void }
define void @inline(i32 %a,
                    i32 %b) nounwind "amdgpu-wave-limiter"="true" "other"="1" {
  ret void
}
define void @alone() #1 {
  ret void
}
attributes #0 = { nounwind "amdgpu-memory-bound"="true" "other"="0" }
attributes #1 = { "amdgpu-wave-limiter"="true" }
!0 = !{}
"""


def attributes_as_llvm_reads_them(ir):
    printed = subprocess.run([tool("opt-22"), "-S"], input=ir, capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    return {f.name: f.attributes for f in IrModule(printed.stdout).definitions()}


def test_only_the_named_functions_change_although_groups_are_shared():
    bound = Hints(memory_bound=True)
    hints = {"cleared": Hints(), "bare": bound, "inline": bound, "alone": Hints()}
    written = write_hints(MODULE, hints)
    assert attributes_as_llvm_reads_them(written) == {
        "kept": {"amdgpu-memory-bound": "true", "other": "0"},
        "cleared": {"other": "0"},
        "bare": {"amdgpu-memory-bound": "true"},
        "inline": {"amdgpu-memory-bound": "true", "other": "1"},
        "alone": {},
    }
    assert "wave-limiter" not in written
    assert write_hints(written, hints) == written


def test_a_module_without_groups_gains_one():
    written = write_hints("define void @f() {\n  ret void\n}", {"f": Hints(wave_limiter=True)})
    assert attributes_as_llvm_reads_them(written) == {"f": {"amdgpu-wave-limiter": "true"}}


def test_the_costs_behind_a_verdict():
    module = IrModule("""
        define void @chase(ptr addrspace(1) %p) {
          %q = load ptr addrspace(1), ptr addrspace(1) %p
          %v = load <2 x i32>, ptr addrspace(1) %q
          %far = getelementptr i8, ptr addrspace(1) %q, i64 128
          store i32 0, ptr addrspace(1) %far
          ret void
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          call void @chase(ptr addrspace(1) %p)
          call void @chase(ptr addrspace(1) %p)
          ret void
        }""")
    analysis = HintAnalysis(module, "gfx900", HintThresholds(), {})
    costs = HintCosts(instructions=9, memory=6, indirect=6, large_stride=2)
    assert analysis.hints("k") == Hints(memory_bound=True, wave_limiter=True, costs=costs)
    assert analysis.hints("absent") == Hints()
