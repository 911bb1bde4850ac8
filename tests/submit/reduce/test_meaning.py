"""A reduced kernel must still mean something."""

import pytest

from submit.reduce.case import Measure
from submit.reduce.interesting import flaws_of, is_interesting, pruned
from tests.support.llc import run_llc, tool

KERNEL = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %a = load i32, ptr addrspace(1) %q
  %b = udiv i32 %a, %n
  store i32 %b, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
"""


@pytest.mark.parametrize(
    ("old", "new", "flaw"),
    [
        ("(1) %q", "(1) null", "null pointers"),
        ("store i32 %b", "store i32 poison", "undefined values"),
        ("%a, %n", "%a, 0", "divisions by zero"),
        ("ret void", "unreachable", "unreachable ends"),
        ("add i32 %i, 1", "add i32 %i, 0", "endless loops"),
        ("add i32 %i, 1", "add i32 0, 1", "endless loops"),
        ("ult i32 %next", "ult i32 0", "endless loops"),
        ("  store i32 %b, ptr addrspace(1) %p\n", "", "no effect"),
    ],
)
def test_each_flaw_is_seen(old, new, flaw):
    assert not any(flaws_of(KERNEL).values())
    assert [name for name, count in flaws_of(KERNEL.replace(old, new)).items() if count] == [flaw]


def test_pruning_removes_what_hangs_on_a_lost_address_and_leaves_valid_ir():
    assert pruned(KERNEL) == KERNEL
    left = pruned(KERNEL.replace("(1) %p, i32 %i", "(1) null, i32 %i"))
    assert [word for word in ("null", "load", "udiv", "store", "phi") if word in left] == ["phi"]
    assert "s_endpgm" in run_llc(left, "gfx90a").stdout


def test_a_figure_that_llc_does_not_give_is_no_regression():
    calling = KERNEL.replace("  ret void", "  call void @other()\n  ret void")
    commands = [
        [tool(f"llc-{each}"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx908"] for each in (19, 22)
    ]
    module = f"{calling}declare void @other()\n"
    wanted = dict(zip(("old", "new"), commands, strict=True)) | {
        "definition": "@k(",
        "flaws": flaws_of(module),
        "seconds": 60,
        "failure": "",
        **Measure("waves", "; Occupancy: ([0-9]+)", -1, 1, 0)._asdict(),
    }
    assert "; Occupancy: occupancy(" in run_llc(module, "gfx908").stdout
    assert not is_interesting(module, wanted)
