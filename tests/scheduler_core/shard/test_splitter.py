import pytest

from scheduler_core.mir.module import split_module
from scheduler_core.shard.splitter import split_ir, split_mir
from tests.support.llc import lower
from tests.support.sharding import TRIPLE, printed
from tools.corpus.lto_module import generate

MODULE = (
    TRIPLE
    + """
%inner = type { i32, i32 }
%outer = type { %inner, i32 }
@table = addrspace(4) constant [2 x i32] [i32 1, i32 2]
@lds = internal addrspace(3) global i32 poison

define void @first(ptr %p) "edit"="here" {
  ret void
}
define i32 @leaf(ptr %p) {
  %q = getelementptr %outer, ptr %p, i32 1
  %v = load i32, ptr %q, !range !0, !alias.scope !1
  store i32 0, ptr %p, !noalias !2
  ret i32 %v
}
define void @middle(ptr %p) nounwind {
  %v = call i32 @leaf(ptr %p)
  call void asm "; #1 !7", ""()
  ret void
}
define amdgpu_kernel void @top(ptr %p) {
  call void @middle(ptr %p)
  store ptr addrspace(4) @table, ptr %p
  ret void
}
define void @lds_user() {
  store i32 5, ptr addrspace(3) @lds
  ret void
}
define amdgpu_kernel void @lds_kernel() {
  call void @lds_user()
  ret void
}
define amdgpu_kernel void @lds_direct() {
  store i32 6, ptr addrspace(3) @lds
  ret void
}
define amdgpu_kernel void @indirect(ptr %f) "amdgpu-wave-limiter"="false" {
  call void %f()
  ret void
}
!llvm.module.flags = !{!6}
!0 = !{i32 0, i32 100}
!1 = !{!3}
!2 = !{!4}
!3 = distinct !{!3, !5}
!4 = distinct !{!4, !5}
!5 = distinct !{!5}
!6 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"""
)
CHAIN = {"leaf", "middle", "top"}
LDS_UNIT = {"lds_user", "lds_kernel", "lds_direct"}
ALL = CHAIN | LDS_UNIT | {"first", "indirect"}
NEW_METADATA = (
    '"edit"="here" cold {\n  %v = load i8, ptr %p, !range !{i8 0, i8 3}, !nontemporal !{i32 1}'
)


def digests(splitter):
    by_unit = splitter.digests()
    return {name: by_unit[group.number] for group in splitter.groups() for name in group.functions}


def changed(before, after):
    assert set(before) == set(after)
    return {name for name in before if before[name] != after[name]}


def test_functions_that_share_lds_are_one_unit():
    groups = split_ir(printed(MODULE), False).groups()
    assert [set(group.functions) for group in groups if len(group.functions) > 1] == [LDS_UNIT]
    assert {name for group in groups for name in group.functions} == ALL
    assert {name for group in groups for name in group.kernels} == {
        "top",
        "lds_kernel",
        "lds_direct",
        "indirect",
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param('"edit"="here" {', NEW_METADATA, {"first"}, id="all-numbers-shift"),
        pytest.param("store i32 0", "store i32 1", CHAIN, id="callee"),
        pytest.param("nounwind", "nofree", {"middle", "top"}, id="attribute"),
        pytest.param("i32 100}", "i32 101}", CHAIN, id="metadata"),
        pytest.param("!noalias !2", "!noalias !1", CHAIN, id="identity-of-a-scope"),
        pytest.param("type { i32, i32 }", "type { i32, i64 }", CHAIN, id="nested-type"),
        pytest.param("i32 2]", "i32 3]", {"top"}, id="constant"),
        pytest.param("#1 !7", "#1 !8", {"middle", "top"}, id="inside-a-string"),
        pytest.param("store i32 6", "store i32 7", LDS_UNIT, id="coupled"),
        pytest.param("i32 500}", "i32 600}", ALL, id="module-flag"),
    ],
)
def test_an_edit_changes_the_digests_of_its_unit_and_its_callers_only(old, new, expected):
    before, after = (printed(text) for text in (MODULE, MODULE.replace(old, new)))
    assert changed(digests(split_ir(before, False)), digests(split_ir(after, False))) == expected


def test_after_allocation_an_indirect_call_depends_on_every_function():
    before, after = (printed(MODULE.replace("store i32 0", f"store i32 {n}")) for n in (0, 1))
    found = changed(digests(split_ir(before, True)), digests(split_ir(after, True)))
    assert found == CHAIN | {"indirect"}


def test_mir_digests_ignore_numbering_too():
    edited = MODULE.replace('"edit"="here" {', NEW_METADATA.replace("load", "load volatile"))
    before, after = (lower(text, "gfx90a") for text in (MODULE, edited))
    assert changed(
        digests(split_mir(split_module(before), False)),
        digests(split_mir(split_module(after), False)),
    ) == {"first"}


def test_a_cut_has_the_users_hints_and_nothing_it_does_not_need():
    splitter = split_ir(printed(MODULE), False)
    (unit,) = [group.number for group in splitter.groups() if group.functions == ["indirect"]]
    cut = splitter.cut([unit])
    assert cut.user_hints == {"indirect": {"amdgpu-wave-limiter": "false"}}
    assert [word for word in ("%outer", "@table", "@lds", "nounwind") if word in cut.text] == []
    assert "amdhsa_code_object_version" in printed(cut.text)


@pytest.mark.parametrize("cost", [1, 1000])
def test_a_deep_shared_call_graph_at_most_doubles_the_work(cost):
    text = printed(generate(functions=500, seed=1))
    splitter = split_ir(text, False)
    units = [group.number for group in splitter.groups()]
    batches = splitter.batches(units, cost)
    assert sorted(unit for batch in batches for unit in batch) == units
    assert len(batches) > 3

    def lines(batches):
        return [splitter.cut(batch).text.count("\n  ") for batch in batches]

    bound = 2 * text.count("\n  ") + max(lines(batches))
    one_by_one = sum(lines(splitter.batches(units, 0)))
    assert sum(lines(batches)) < bound < one_by_one / 2
    assert lines(batches)[0] > lines(batches)[-1]


def test_hand_written_mir_is_passed_on_whole():
    documents = "".join(f"---\nname: f{n}\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n" for n in (0, 1))
    for header in ("", "--- |\n  define void @f0()\n  { ret void }\n...\n"):
        splitter = split_mir(split_module(header + documents), False)
        assert [group.functions for group in splitter.groups()] == [["f0"], ["f1"]]
        assert splitter.cut([1]).text == header + documents
