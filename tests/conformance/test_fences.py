"""A fence keeps its scope however the IR is cut or reordered. The direct compile says which."""

import re

import pytest

from scheduler_core import api
from scheduler_core.mir.module import split_module
from scheduler_core.mir.resume.losses import known_losses
from scheduler_core.mir.resume.repairs import repair
from tests.support.cli import submit
from tests.support.hip import device_bitcode
from tests.support.llc import CASES, lower, resume, run_llc, run_llc_on

WRONG_CODE = CASES / "wrong_code"
HEAD = 'target triple = "amdgcn-amd-amdhsa"\n'
SCOPES_IN_BLOCKS = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, i1 %c, i32 %n) {
  store volatile i32 0, ptr addrspace(1) %p
  br i1 %c, label %"odd name", label %1
"odd name":
  fence syncscope("agent") release
  store volatile i32 1, ptr addrspace(1) %p
  br label %1
1:
  fence syncscope("workgroup") release
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %old = load volatile <16 x i32>, ptr addrspace(1) %p
  %x = extractelement <16 x i32> %old, i32 %i
  fence syncscope("wavefront") release
  store volatile i32 %x, ptr addrspace(1) %p
  fence syncscope("singlethread") acquire
  fence acquire
  br label %last
last:
  fence syncscope("agent-one-as") release
  store volatile i32 3, ptr addrspace(1) %p
  ret void
}
"""
HAND_WRITTEN = """--- |
  define void @names() {
    fence syncscope("workgroup") release
    fence syncscope("agent") release
    ret void
  }
  define void @bare() {
    ret void
  }
...
---
name: names
body: |
  bb.0:
    ATOMIC_FENCE 5, 2
    ATOMIC_FENCE 5, 3
    SI_RETURN
...
---
name: bare
body: |
  bb.0:
    ATOMIC_FENCE 5, 3
    SI_RETURN
...
"""


def ordering(assembly):
    """By function: its write-backs, invalidations and stores, in order."""
    functions = re.findall(r"^(\w+): +; @(?s:(.*?))^\.Lfunc_end", assembly, re.MULTILINE)
    return {
        name: re.findall(r"buffer_(?:wbl2|inv).*|global_store", code) for name, code in functions
    }


def emitted(path, folder, *options):
    rows = submit(path, "--emit-asm", folder, "--mcpu", "gfx942", *options)["functions"]
    return [ordering((folder / row["asm"]).read_text())[row["name"]] for row in rows], rows


@pytest.mark.parametrize("llc", [19, 22])
def test_a_callee_that_moves_above_its_caller_takes_no_scope_from_it(llc, tmp_path):
    path = WRONG_CODE / "fence_callee.ll"
    direct = ordering(run_llc(path.read_text(), "gfx942", version=llc).stdout)
    assert "buffer_wbl2 sc1" in direct["publish"]
    got, rows = emitted(path, tmp_path, "--llc", f"llc-{llc}", "--strategy", "none,best")
    assert got == [direct[row["name"]] for row in rows]


def test_each_shard_of_a_mir_file_keeps_its_scopes(tmp_path):
    text = (WRONG_CODE / "fence_two_kernels.ll").read_text()
    (tmp_path / "two.mir").write_text(lower(text, "gfx942"))
    got, rows = emitted(tmp_path / "two.mir", tmp_path, "--shard-cost", 0)
    assert len({row["asm"] for row in rows}) == 2
    assert got == [ordering(run_llc(text, "gfx942").stdout)[row["name"]] for row in rows]


def test_the_mir_that_llc_makes_of_bitcode_is_put_right(tmp_path):
    bitcode = device_bitcode(WRONG_CODE / "fence_bitcode.hip", "gfx942", tmp_path)
    direct = ordering(run_llc_on(bitcode, "gfx942"))["publish"]
    mir = run_llc_on(bitcode, "gfx942", "-stop-before=machine-scheduler")
    assert ordering(resume(mir, "gfx942"))["publish"] != direct
    (tmp_path / "k.mir").write_text(mir)
    assert emitted(tmp_path / "k.mir", tmp_path)[0] == [direct]
    library = api.schedule_mir(mir, "gfx942").mir["max-occupancy"]
    assert ordering(resume(library, "gfx942"))["publish"] == direct


def test_scopes_are_found_block_by_block_whatever_their_numbers():
    mir = lower(HEAD + SCOPES_IN_BLOCKS, "gfx942")
    numbers = {"2": "5", "3": "2", "4": "9", "5": "3"}
    scrambled = re.sub(r"(?<=ATOMIC_FENCE \d, )\d", lambda n: numbers.get(n[0], n[0]), mir)
    assert scrambled != mir
    assert known_losses(split_module(scrambled)) == {}
    assert repair(split_module(scrambled)).text() == mir


def test_a_fence_that_llvm_moved_to_another_block_is_named_by_elimination():
    mir = lower(HEAD + SCOPES_IN_BLOCKS, "gfx942")
    merged = mir.replace(".odd name:", ":")
    assert repair(split_module(merged.replace("FENCE 5, 2", "FENCE 5, 7"))).text() == merged != mir


def test_numbers_that_no_fence_of_the_ir_names_keep_the_meaning_they_have_in_the_file(tmp_path):
    (tmp_path / "hand.mir").write_text(HAND_WRITTEN)
    got, rows = emitted(tmp_path / "hand.mir", tmp_path, "--shard-cost", 0)
    assert got == [ordering(resume(HAND_WRITTEN, "gfx942"))[row["name"]] for row in rows]
    assert got == [["buffer_wbl2 sc1"]] * 2


def test_fences_that_contradict_their_ir_are_refused_by_name(tmp_path):
    (tmp_path / "odd.mir").write_text(HAND_WRITTEN.replace("FENCE 5, 2", "FENCE 5, 3"))
    report = submit(tmp_path / "odd.mir", "--emit-asm", tmp_path, "--mcpu", "gfx942")
    assert [row["asm"] for row in report["functions"]] == [None, None]
    assert any("names: do not run" in w and "scopes" in w for w in report["run"]["warnings"])
