"""A function must compile in its shard as it does in the whole module. llc judges both."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import stable_rows, submit
from tests.support.llc import CASES, lower, resume, run_llc, tool
from tests.support.sharding import TRIPLE, machine_code, owned, printed, shards
from tools.corpus.lto_module import generate
from worker.protocol import Job
from worker.stages.split import narrow

MCPU = "gfx90a"
DROPPED_BY_LLC = {"inlined", "never_called", "local_kernel"}

# @leaf uses no LDS, yet is changed by the table that @table_user's variable needs.
LOOKUP_TABLE = (
    TRIPLE
    + """
@a = internal addrspace(3) global [8 x i32] poison
@b = internal addrspace(3) global [16 x i32] poison
@own = internal addrspace(3) global [32 x i32] poison
define void @uses_a() #0 {
  store volatile i32 1, ptr addrspace(3) @a
  ret void
}
define void @table_user() #0 {
  store volatile i32 2, ptr addrspace(3) @b
  call void @leaf()
  ret void
}
define void @leaf() #0 {
  ret void
}
define amdgpu_kernel void @apart() #0 {
  store volatile i32 3, ptr addrspace(3) @own
  ret void
}
define amdgpu_kernel void @direct() #0 {
  store volatile i32 3, ptr addrspace(3) @a
  ret void
}
attributes #0 = { "amdgpu-no-lds-kernel-id" }
"""
    + "".join(
        f"define amdgpu_kernel void @k{n}() #0 {{\n  call void @{callee}()\n  ret void\n}}\n"
        for n, callee in enumerate(["uses_a"] * 3 + ["table_user"] * 2 + ["leaf"])
    )
)

# The same table, and a call to anywhere, which hands the kernel's id to every visible function.
FAR_REACHING_TABLE = (
    LOOKUP_TABLE.replace("call void @leaf()", "%f = load ptr, ptr @table\n  call void %f()", 1)
    + """
@table = external global ptr
define float @far_leaf(float %x) #0 {
  %y = fmul float %x, %x
  ret float %y
}
define internal float @local_leaf(float %x) noinline #0 {
  ret float %x
}
define float @far_caller(float %x) #0 {
  %y = call float @far_leaf(float %x)
  %z = call float @local_leaf(float %y)
  ret float %z
}
define amdgpu_kernel void @far_kernel() #0 {
  %y = call float @far_leaf(float 1.0)
  ret void
}
"""
)

CALLED_BACK = (
    TRIPLE
    + """
@a = internal addrspace(3) global [100 x i32] poison
@table = addrspace(1) global ptr @handler
define void @handler() {
  store volatile i32 1, ptr addrspace(3) @a
  ret void
}
declare void @external()
declare void @quiet() nocallback
"""
    + "".join(
        f"define amdgpu_kernel void @calls_{callee}() {{\n  call void @{callee}()\n  ret void\n}}\n"
        for callee in ("external", "quiet", "llvm.trap", "llvm.amdgcn.s.barrier")
    )
)

CYCLE = """
define void @heavy(ptr %p) {
  store volatile <32 x i32> zeroinitializer, ptr %p
  call void @light(ptr %p)
  ret void
}
define void @light(ptr %p) {
  call void @heavy(ptr %p)
  ret void
}
"""

LOCAL_GIANT = (
    TRIPLE
    + """
define internal void @giant() noinline {
  call void asm sideeffect "; clobber", "~{v120}"()
  ret void
}
define amdgpu_kernel void @elsewhere() {
  call void @giant()
  ret void
}
define amdgpu_kernel void @dispatch(ptr %target) {
  call void %target()
  ret void
}
"""
)

DEBUG_SOURCE = """
struct Point { float x, y; };
enum Unrelated { FIRST, SECOND };
__constant enum Unrelated unrelated_global = SECOND;
static __attribute__((noinline)) float norm(__global struct Point *p) { return p->x * p->y; }
__kernel void points(__global struct Point *p) { p->x = norm(p + 1); }
__kernel void plain(__global int *p) { int twice = *p * 2; p[1] = twice; }
"""


@pytest.fixture(scope="module")
def lto():
    return printed(generate(functions=70, seed=3))


@pytest.fixture(scope="module")
def awkward():
    text = Path(__file__).with_name("awkward_symbols.ll").read_text()
    return printed(text)


@pytest.fixture(scope="module")
def with_debug_info():
    flags = f"-x cl -g -O2 -nogpulib --target=amdgcn-amd-amdhsa -mcpu={MCPU} -emit-llvm -S -o - -"
    command = [tool("clang-22"), *flags.split()]
    return subprocess.run(command, input=DEBUG_SOURCE, capture_output=True, text=True).stdout


def lowered_in_shards(cut):
    found = {}
    for shard in cut:
        code = machine_code(lower(shard.text, MCPU))
        found |= {name: code[name] for name in owned(shard)}
    return found


def named_as_in_assembly(text):
    return re.sub(r"@([01])\b", lambda n: f"@__unnamed_{int(n[1]) + 1}", text)


def allocated(text, mcpu=MCPU):
    """Each function's final instructions, and each kernel's entry in the code object's notes."""
    assembly = run_llc(text, mcpu).stdout
    bodies = re.findall(r"-- Begin function (.*)\n(?s:.*?); %bb.0:(?s:(.*?)).Lfunc_end", assembly)
    found = {name: re.sub(r"BB\d+_", "BB", re.sub(r" *;.*", "", code)) for name, code in bodies}
    for entry in re.findall(r"\n  - \.a.*(?:\n    .*)+", assembly):
        name = re.search(r"\n    \.name: +(.*)", entry)[1]
        found[name] += str(re.findall(r"\.(\w+_count|\w+_fixed_size): +(\d+)", entry))
    return found


@pytest.mark.parametrize("cost", [0, 300, None])
def test_lto_functions_lower_as_in_the_whole_module(lto, cost):
    whole = machine_code(lower(lto, MCPU))
    assert len(whole) == 70
    assert lowered_in_shards(shards(lto, shard_cost=cost)) == whole


@pytest.mark.parametrize("verify", [False, True])
def test_awkward_symbols_lower_alike_and_none_is_dropped(awkward, verify):
    whole = machine_code(lower(named_as_in_assembly(awkward), MCPU))
    alone = lowered_in_shards(shards(awkward, verify=verify, shard_cost=0))
    assert set(alone) == set(whole) | DROPPED_BY_LLC
    assert {name: alone[name] for name in whole} == whole
    assert lowered_in_shards(shards(awkward, verify=verify, shard_cost=10**9)) == alone


def test_a_lookup_table_couples_all_that_its_kernels_call():
    text = printed(LOOKUP_TABLE)
    cut = shards(text, shard_cost=0)
    assert lowered_in_shards(cut) == machine_code(lower(text, MCPU))
    assert ["apart"] in map(owned, cut)


def test_a_table_with_an_indirect_call_changes_far_callers_and_binds_no_leaf():
    text = printed(FAR_REACHING_TABLE)
    whole = machine_code(lower(text, MCPU))
    without_table = machine_code(lower(text.replace("addrspace(3) @b", "addrspace(3) @a"), MCPU))
    assert whole["far_caller"] != without_table["far_caller"]
    cut = shards(text, shard_cost=0)
    assert {"far_leaf", "far_caller"} <= {
        name for s in cut if len(owned(s)) == 1 for name in owned(s)
    }
    (leaf,) = (shard for shard in cut if owned(shard) == ["far_leaf"])
    assert "addrspace(3)" not in leaf.text
    assert allocated(leaf.text)["far_leaf"] == allocated(text)["far_leaf"]
    found = lowered_in_shards(cut)
    assert {name for name in whole if found[name] != whole[name]} <= {"leaf", "far_leaf"}
    apart, together = (
        stable_rows(submit("-", "--no-cache", "--mcpu", MCPU, "--shard-cost", cost, stdin=text))
        for cost in (0, 10**9)
    )
    assert apart == together


def test_a_declaration_that_may_call_back_brings_the_lds_of_functions_in_tables():
    text = printed(CALLED_BACK)
    whole = machine_code(lower(text, MCPU))
    with_lds = {name for name, code in whole.items() if re.search(r"ldsSize: +400", code)}
    assert with_lds == {"calls_external", "calls_llvm.trap"}
    cut = shards(text, shard_cost=0)
    assert lowered_in_shards(cut) == whole
    assert ["calls_quiet"] in map(owned, cut)


def test_a_recursive_cycle_is_entered_where_the_whole_module_enters_it():
    """Hints are summed once around a cycle, so @light gains @heavy's only if it comes second."""
    texts = [
        printed(
            TRIPLE
            + f"define void @main() {{\n  call void @{entry}(ptr null)\n  ret void\n}}\n"
            + CYCLE
        )
        for entry in ("heavy", "light")
    ]
    wholes = [machine_code(lower(text, MCPU)) for text in texts]
    assert wholes[0]["light"] != wholes[1]["light"]
    for text, whole in zip(texts, wholes, strict=True):
        assert lowered_in_shards(shards(text, shard_cost=0)) == whole


@pytest.mark.parametrize(("module", "cost"), [("lto", 200), ("awkward", 0)])
def test_final_code_and_figures_equal_the_whole_modules(module, cost, request):
    text = request.getfixturevalue(module)
    whole = allocated(named_as_in_assembly(text))
    compared = 0
    for shard in shards(text, verify=True, shard_cost=cost):
        found = allocated(shard.text)
        for name in set(owned(shard)) - DROPPED_BY_LLC:
            assert found[name] == whole[name], name
            compared += 1
    assert compared == len(whole)


def test_an_indirect_call_is_charged_for_a_function_it_never_names():
    text = printed((CASES / "indirect_call_shard.ll").read_text())
    (shard,) = shards(text, verify=True, is_wanted=lambda name: "dispatch" in name)
    assert "('vgpr_count', '198')" in allocated(shard.text, "gfx900")["dispatch"]


@pytest.mark.parametrize("called", [True, False])
def test_an_indirect_call_is_charged_for_a_local_function_only_if_llc_compiles_it(called):
    text = printed(LOCAL_GIANT if called else LOCAL_GIANT.replace("  call void @giant()\n", ""))
    whole = allocated(text)["dispatch"]
    assert (int(re.search(r"'vgpr_count', '(\d+)'", whole)[1]) > 100) == called
    (shard,) = shards(text, verify=True, is_wanted=lambda name: "dispatch" in name)
    assert "@elsewhere" not in shard.text
    assert allocated(shard.text)["dispatch"] == whole


def test_a_shard_has_only_the_debug_info_that_it_needs(with_debug_info):
    cut = {owned(shard)[0]: shard for shard in shards(with_debug_info, shard_cost=0)}
    assert "Unrelated" in with_debug_info
    assert "Point" in printed(cut["points"].text)
    assert "twice" in printed(cut["plain"].text)
    assert not re.search("Point|Unrelated", cut["plain"].text)
    assert lowered_in_shards(cut.values()) == machine_code(lower(with_debug_info, MCPU))


@pytest.mark.parametrize("verify", [False, True])
def test_narrowing_twice_keeps_the_code(lto, verify):
    job = Job(verify=verify)
    shard = max(shards(lto, verify=verify, shard_cost=10**9), key=lambda shard: len(shard.units))
    half = narrow(shard, shard.units[::2], job)
    singles = [narrow(half, [unit], job) for unit in half.units[::4]]
    whole = machine_code(lower(lto, MCPU))
    found = lowered_in_shards(singles)
    assert found == {name: whole[name] for name in found}
    assert min(len(single.text) for single in singles) < len(shard.text) / 10
    assert len({part.label for part in (shard, half, *singles)}) == len(singles) + 2
    assert narrow(shard, singles[0].units, job).label == singles[0].label


def test_narrowing_leaves_the_old_stand_ins_behind():
    text = printed(TRIPLE + "define internal void @f(ptr %p) {\n  call void %p()\n  ret void\n}\n")
    (shard,) = shards(text, verify=True)
    again = narrow(shard, shard.units, Job(verify=True))
    assert printed(again.text) == printed(shard.text)


@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize(("module", "cost"), [("lto", 2000), ("with_debug_info", 0)])
def test_mir_is_cut_into_files_that_llc_resumes(module, cost, verify, request):
    mir = lower(request.getfixturevalue(module), MCPU)
    lines = mir.split("\n")
    cut = shards(mir, verify=verify, shard_cost=cost)
    assert sorted(name for shard in cut for name in owned(shard)) == sorted(machine_code(mir))
    assert min(len(shard.text) for shard in cut) < len(mir) / 2
    for shard in cut:
        # Only a shard for allocation has the code of its callees, which llc needs in the end.
        output = resume(shard.text, MCPU, *([] if verify else ["-stop-after=machine-scheduler"]))
        for name in owned(shard):
            assert re.search(rf"\n{name}:|\nname: +{name}\n", output)
            assert lines[shard.first_lines[name]].split() == ["name:", name]
