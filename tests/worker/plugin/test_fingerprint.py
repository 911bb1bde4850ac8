"""An order applies to the function that it was checked on, and to no other."""

import pytest

from tests.support.llc import run_llc
from tests.support.replay import identities, llc_with, outcomes, unchanged_orders

KERNEL = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) noalias %a, ptr addrspace(1) %b) #0 {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr inbounds i32, ptr addrspace(1) %a, i32 %i
  %q = getelementptr inbounds i32, ptr addrspace(1) %b, i32 %i
  store i32 7, ptr addrspace(1) %p, !tbaa !3, !alias.scope !7
  %x = load i32, ptr addrspace(1) %q, !tbaa !4, !noalias !7
  %y = add i32 %x, 12345
  store i32 %y, ptr addrspace(1) %q
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" "amdgpu-waves-per-eu"="1,8" }
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = distinct !{!5}
!6 = distinct !{!6, !5}
!7 = !{!6}
"""
NEIGHBOUR = "define void @neighbour() {\n  ret void\n}\ndefine amdgpu_kernel"


@pytest.fixture(scope="module")
def schedule():
    (line,) = unchanged_orders(KERNEL, "gfx90a")
    return line


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("%x", "%renamed"), ("define amdgpu_kernel", NEIGHBOUR)]
)
def test_names_and_neighbours_do_not_matter(schedule, old, new):
    assert outcomes(llc_with([schedule], KERNEL.replace(old, new), "gfx90a")) == {"k": "applied"}


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("12345", "12346", ()),
        ("= add", "= xor", ()),
        (" noalias %a", " %a", ()),
        ("!tbaa !4", "!tbaa !3", ()),
        ('"other", !0', '"other", !1', ()),
        (", !noalias !7", "", ()),
        ("load i32", "load volatile i32", ()),
        ("inbounds i32, ptr addrspace(1) %a", "i32, ptr addrspace(1) %a", ()),
        ('"1,8"', '"1,4"', ()),
        ("", "", ("-mattr=+xnack",)),
    ],
)
def test_any_changed_fact_leaves_the_function_to_llvm(schedule, old, new, flags):
    assert old in KERNEL
    text = KERNEL.replace(old, new)
    done = llc_with([schedule], text, "gfx90a", *flags)
    assert outcomes(done) == {"k": "stale"}
    assert done.stdout == run_llc(text, "gfx90a", *flags).stdout


def test_a_fence_counts_by_the_name_of_its_scope_and_not_by_its_number():
    def fenced(scope, text=KERNEL):
        return text.replace("ret void", f'fence syncscope("{scope}") release\n  ret void', 1)

    alone = fenced("workgroup")
    after_another = fenced("agent", alone.replace("define amdgpu_kernel", NEIGHBOUR))
    first, second, other = (
        identities(text, "gfx90a")["k"] for text in (alone, after_another, fenced("agent"))
    )
    assert first == second != other


def test_another_gpu_takes_no_order_even_from_a_relabelled_line(schedule):
    expected = run_llc(KERNEL, "gfx908").stdout
    done = llc_with([schedule], KERNEL, "gfx908")
    assert (outcomes(done), done.stdout) == ({}, expected)
    done = llc_with([schedule.replace("gfx90a", "gfx908")], KERNEL, "gfx908")
    assert (outcomes(done), done.stdout) == ({"k": "stale"}, expected)


def test_kernels_that_share_a_name_each_find_their_own_line(schedule):
    other = KERNEL.replace("12345", "54321")
    lines = [schedule, f"{identities(other, 'gfx90a')['k']} 0"]
    assert outcomes(llc_with(lines, KERNEL, "gfx90a")) == {"k": "applied"}
    assert outcomes(llc_with(lines, other, "gfx90a")) == {"k": "refused"}
