"""Figures read from assembly, against llc's remarks and the assembler's own arithmetic."""

import re

import pytest

from tests.support.llc import CASES, RESUME, lower, remarks, run_llc
from worker.llvm.assembly import REMARKS_FLAG, read_functions

CALLS = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @"a kernel"() "amdgpu-flat-work-group-size"="64,64" {
  call void @callee()
  ret void
}
define internal void @callee() noinline norecurse {
  %slot = alloca [9 x i32], addrspace(5)
  store volatile i32 0, ptr addrspace(5) %slot
  call void asm sideeffect "", "CLOBBERS"()
  ret void
}
"""


def read(text, mcpu, *flags, version=22):
    done = run_llc(text, mcpu, REMARKS_FLAG, *flags, version=version)
    return read_functions(done.stdout, done.stderr, mcpu)


@pytest.mark.parametrize("version", [19, 22])
def test_figures_equal_the_remarks(version):
    text = (CASES / "stale_agpr_attr.ll").read_text()
    said = remarks(text, "gfx90a", version=version)["tile8x12"]
    figures = read(text, "gfx90a", version=version)["tile8x12"].figures
    assert figures.sgpr == said.get("TotalSGPRs", said.get("SGPRs"))
    assert (figures.vgpr, figures.agpr) == (said["VGPRs"], said["AGPRs"])
    assert (figures.occupancy, figures.vgpr_spills) == (said["Occupancy"], said["VGPRs Spill"])
    assert (figures.scratch_bytes, figures.lds_bytes) == (said["ScratchSize"], said["LDS Size"])


@pytest.mark.parametrize(
    ("mcpu", "clobbers"),
    [
        pytest.param("gfx700", "~{s70},~{vcc}", id="sgprs-gfx7"),
        pytest.param("gfx900", "~{s85}", id="sgprs-gfx9"),
        pytest.param("gfx908", "~{v50},~{a90}", id="two-files"),
        pytest.param("gfx942", "~{v65},~{a60}", id="unified-file"),
        pytest.param("gfx1100", "~{v120},~{vcc}", id="rdna"),
    ],
)
def test_expressions_have_the_values_that_llc_prints_when_callees_come_first(mcpu, clobbers):
    mir = lower(CALLS.replace("CLOBBERS", clobbers), mcpu)
    kernel, callee = re.findall(r"  define .*?\n  }\n", mir, re.DOTALL)
    callee_first = mir.replace(callee, "").replace(kernel, callee + kernel)
    symbolic = read(mir, mcpu, *RESUME)["a kernel"].figures
    plain = read(callee_first, mcpu, *RESUME)["a kernel"].figures
    assert symbolic.occupancy is None
    assert (
        symbolic.resolved_occupancy == plain.occupancy < {"gfx1100": 16, "gfx942": 8}.get(mcpu, 10)
    )
    for figure in ("sgpr", "vgpr", "agpr", "scratch_bytes"):
        assert getattr(symbolic, figure) == getattr(plain, figure)
