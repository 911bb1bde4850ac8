"""Each alias rule, of the graph and of the check, on a load and a store as llc lowers them.

Every rule has a case that it separates, and a near miss that may overlap.
"""

import pytest

from scheduler_core.check.alias import proven_independent
from scheduler_core.dag.alias import Access, may_overlap
from scheduler_core.target.instructions import LOAD, SMEM, STORE
from tests.support.core import analyse_body, is_accepted, load, must_precede
from tests.support.llc import lower

GLOBAL, LDS, PRIVATE = "ptr addrspace(1)", "ptr addrspace(3)", "ptr addrspace(5)"
PRELUDE = """
target triple = "amdgcn-amd-amdhsa"
@g = addrspace(1) global [64 x i32] zeroinitializer
@h = addrspace(1) global [64 x i32] zeroinitializer
@also_g = alias [64 x i32], ptr addrspace(1) @g
@x = addrspace(3) global [1024 x i32] poison
@y = addrspace(3) global [1024 x i32] poison
@launch = external addrspace(3) global [0 x i32]
@launch2 = external addrspace(3) global [0 x i32]
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"another root"}
!5 = !{!"foreign", !4, i64 0}
!6 = !{!"pair", !2, i64 0, !3, i64 4}
!11 = !{!1, !1, i64 0}
!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}
!15 = !{!5, !5, i64 0}
!16 = !{!6, !2, i64 0}
!20 = distinct !{!20}
!21 = distinct !{!21, !20}
!22 = distinct !{!22, !20}
!23 = distinct !{!23}
!24 = distinct !{!24, !23}
!31 = !{!21}
!32 = !{!22}
!33 = !{!21, !22}
!34 = !{!24}
!35 = !{!21, !24}
"""
# Pointers that all cases may use; llc drops the others. Far offsets fit in no instruction.
KERNEL = """
define amdgpu_kernel void @"{name}"(ptr addrspace(1) %p, ptr addrspace(1) %q,
    ptr addrspace(1) noalias %own, ptr addrspace(3) %l, ptr addrspace(4) %constant, ptr %flat,
    ptr addrspace(5) %private, ptr addrspace(8) %buffer, i64 %number, i32 %j) {{
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %first = alloca [512 x i32], addrspace(5)
  %second = alloca [512 x i32], addrspace(5)
  call void asm sideeffect "", "v,v"(ptr addrspace(5) %first, ptr addrspace(5) %second)
  %odd = trunc i32 %i to i1
  %made = inttoptr i64 %number to ptr addrspace(1)
  %p.or.own = select i1 %odd, ptr addrspace(1) %p, ptr addrspace(1) %own
  %p.or.q = select i1 %odd, ptr addrspace(1) %p, ptr addrspace(1) %q
  {accesses}
  call void asm sideeffect "", "v"(i32 %loaded)
  ret void
}}
"""


def pair(read, written, offset=0, index="%i", read_tags="", written_tags=""):
    """Loads `read[i]`, then stores `offset` bytes past `written[index]`."""
    read_type, written_type = (pointer.rpartition(" ")[0] for pointer in (read, written))
    return f"""
      %from = getelementptr i32, {read}, i32 %i
      %element = getelementptr i32, {written}, i32 {index}
      %to = getelementptr i8, {written_type} %element, i32 {offset}
      %loaded = load i32, {read_type} %from{read_tags}
      store i32 %j, {written_type} %to, align 1{written_tags}
    """


def tagged(read_tags, written_tags):
    return pair(P, Q, read_tags=f", {read_tags}", written_tags=f", {written_tags}")


def buffer_pair(address, scalar_offset):
    return f"""
      %next = add nuw i32 %i, 4
      %loaded = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(
          ptr addrspace(8) %buffer, i32 %i, i32 0, i32 0)
      call void @llvm.amdgcn.raw.ptr.buffer.store.i32(
          i32 %j, ptr addrspace(8) %buffer, i32 {address}, i32 {scalar_offset}, i32 0)
    """


def direct_load(destination):
    """Each thread writes 4 bytes of its own, so the wave's reach past byte 64."""
    return f"""
      %loaded = load i32, {LDS} getelementptr (i8, {LDS} @x, i32 64)
      call void @llvm.amdgcn.global.load.lds({P}, {LDS} {destination}, i32 4, i32 0, i32 0)
    """


P, Q, OWN = f"{GLOBAL} %p", f"{GLOBAL} %q", f"{GLOBAL} %own"
LOADED = f"%fetched = load {GLOBAL}, {Q}"
SELECTS = f"%any0 = getelementptr i32, {OWN}, i32 %j\n" + "".join(
    f"%is{n} = icmp eq i32 %i, {n}\n%at{n} = getelementptr i32, {P}, i32 {n}\n"
    f"%any{n + 1} = select i1 %is{n}, {GLOBAL} %at{n}, {GLOBAL} %any{n}\n"
    for n in range(70)
)
DISJOINT = {
    "global-and-lds": pair(P, f"{LDS} %l"),
    "lds-and-private": pair(f"{LDS} %l", f"{PRIVATE} %private"),
    "private-and-global": pair(f"{PRIVATE} %private", P),
    "next-word": pair(P, P, 4),
    "previous-word": pair(P, P, -4),
    "next-word-in-lds": pair(f"{LDS} %l", f"{LDS} %l", 4),
    "far-offset": pair(P, P, 1 << 20),
    "noalias-argument": pair(P, OWN),
    "noalias-argument-and-global": pair(f"{GLOBAL} @g", OWN),
    "noalias-argument-and-two-others": pair(f"{GLOBAL} %p.or.q", OWN),
    "two-globals": pair(f"{GLOBAL} @g", f"{GLOBAL} @h"),
    "two-lds-variables": pair(f"{LDS} @x", f"{LDS} @y", index="%j"),
    "two-allocas": pair(f"{PRIVATE} %first", f"{PRIVATE} %second"),
    "alloca-and-argument": pair(f"{PRIVATE} %first", "ptr %flat"),
    "scope": tagged("!alias.scope !31", "!noalias !31"),
    "scope-on-the-store": tagged("!noalias !33", "!alias.scope !32"),
    "one-domain-is-enough": tagged("!alias.scope !35", "!noalias !34"),
    "int-and-float": tagged("!tbaa !12", "!tbaa !13"),
    "int-field-and-float": tagged("!tbaa !16", "!tbaa !13"),
    "next-word-in-a-buffer": buffer_pair("%next", 0),
}
MAY_OVERLAP = {
    "flat-and-lds": pair("ptr %flat", f"{LDS} %l"),
    "flat-and-private": pair(f"{PRIVATE} %private", "ptr %flat"),
    "flat-and-global": pair("ptr %flat", P),
    "constant-and-global": pair("ptr addrspace(4) %constant", P),
    "last-byte": pair(P, P, 3),
    "first-byte": pair(P, P, -3),
    "another-index": pair(P, P, 4, index="%j"),
    "another-index-far-away": pair(P, P, 1 << 20, index="%j"),
    "two-arguments": pair(P, Q, 4),
    "argument-and-global": pair(P, f"{GLOBAL} @g"),
    "noalias-argument-and-itself": pair(OWN, OWN, index="%j"),
    "noalias-argument-or-another": pair(f"{GLOBAL} %p.or.own", OWN),
    "pointer-from-an-integer": pair(f"{GLOBAL} %made", f"{GLOBAL} @g"),
    "pointer-from-memory": LOADED + pair(f"{GLOBAL} %fetched", f"{GLOBAL} @g"),
    "too-many-objects-to-follow": SELECTS + pair(f"{GLOBAL} %any70", OWN),
    "global-and-its-alias": pair(f"{GLOBAL} @g", f"{GLOBAL} @also_g", index="%j"),
    "launch-time-lds": pair(f"{LDS} @launch", f"{LDS} @launch2", index="%j"),
    "one-alloca": pair(f"{PRIVATE} %first", f"{PRIVATE} %first", index="%j"),
    "another-scope": tagged("!alias.scope !31", "!noalias !32"),
    "only-some-scopes": tagged("!alias.scope !33", "!noalias !31"),
    "another-domain": tagged("!alias.scope !31", "!noalias !34"),
    "one-type": tagged("!tbaa !12", "!tbaa !12"),
    "int-field-and-int": tagged("!tbaa !16", "!tbaa !12"),
    "int-and-char": tagged("!tbaa !12", "!tbaa !11"),
    "types-of-two-languages": tagged("!tbaa !12", "!tbaa !15"),
    "another-scalar-offset-in-a-buffer": buffer_pair("%next", "%j"),
    "another-address-in-a-buffer": buffer_pair("%j", 0),
    "direct-load-into-lds": direct_load("@x"),
}
CASES = DISJOINT | MAY_OVERLAP


@pytest.fixture(scope="module", params=["gfx90a", "gfx942"])
def analyses(request):
    """One of the two reaches private memory through a buffer, the other as scratch."""
    kernels = [KERNEL.format(name=name, accesses=accesses) for name, accesses in CASES.items()]
    mir = lower(PRELUDE + "".join(kernels), request.param)
    scheduler, documents = load(mir, request.param)
    return {document.name: scheduler.analyse(document) for document in documents}


def verdicts(analysis, one, other):
    """Whether the two may overlap, by the graph's rules and the check's, in both directions."""
    function, facts = analysis.function, analysis.memory
    accesses = {at: Access(at, at, facts.use(at), function.opcodes[at]) for at in (one, other)}
    return [
        verdict
        for a, b in ((one, other), (other, one))
        for verdict in (
            may_overlap(accesses[a], accesses[b], facts),
            not proven_independent(function, facts, a, b),
        )
    ]


@pytest.mark.parametrize("case", CASES)
def test_both_sets_of_rules_agree_with_the_source(analyses, case):
    analysis = analyses[case]
    function = analysis.function
    *_, read, written = [
        instruction
        for instruction in range(function.size())
        if function.flags[instruction] & (LOAD | STORE) and not function.flags[instruction] & SMEM
    ]
    assert verdicts(analysis, read, written) == [case in MAY_OVERLAP] * 4


@pytest.mark.parametrize(
    ("stored", "loaded", "overlap"),
    [
        ("(s32) into %stack.0", "(s32) from %stack.0 + 4", False),
        ("(s64) into %stack.0", "(s32) from %stack.0 + 4", True),
        ("(s32) into %stack.0", "(s32) from %ir.slot + 4", True),
        ("(s32) into %ir.a", "(s32) from %ir.a8 - 4", False),
        ("(s32) into %ir.a + 4", "(s32) from %ir.a8 - 4", True),
        ("(s64) into %ir.ai", "(s32) from %ir.ai8", False),
        ("(<3 x s32>) into %ir.ai", "(s32) from %ir.ai8", True),
        ("(p3) into %ir.a + 4", "(s32) from %ir.a8", False),
        ("(p1) into %ir.a + 4", "(s32) from %ir.a8", True),
        ("unknown-size into %ir.a", "(s32) from %ir.a8", True),
        ("(s32) into %ir.own", "(s32) from %ir.no_such_value", True),
        ("(s32) into %ir.own", "(s32) from %ir.flat.own", True),
        ("(s32) into %ir.a", "(s32) from %ir.a8), (load (s32) from %ir.own", False),
        ("(s32) into %ir.a", "(s32) from %ir.a8), (load (s32) from %ir.b", True),
        ("(s32) into `ptr addrspace(8) null`", "(s32) from `ptr addrspace(8) null` + 8", True),
        ("(s32) into `ptr poison`", "(s32) from `ptr poison` + 8", True),
        ("(s32), !tbaa !5", "(s32), !tbaa !6", False),
        ("(s32), !tbaa !15", "(s32), !tbaa !16", True),
        ("(s32) into %ir.a", "(s32) from %ir.a + 99999999999999999999", True),
        ("(s32), addrspace 3", "(s32), addrspace 99999999999999999999", True),
        ("(s32), addrspace 2", "(s32)", False),
        ("(s32), addrspace 3", "(s32), addrspace 128", True),
    ],
)
def test_what_memory_operands_say(stored, loaded, overlap):
    analysis = analyse_body(f"""
        %0:vreg_64_align2 = IMPLICIT_DEF
        %1:vreg_64_align2 = IMPLICIT_DEF
        FLAT_STORE_DWORD %0, %0.sub0, 0, 0, implicit $exec, implicit $flat_scr :: (store {stored})
        %2:vgpr_32 = FLAT_LOAD_DWORD %1, 0, 0, implicit $exec, implicit $flat_scr :: (load {loaded})
    """)
    assert verdicts(analysis, 2, 3) == [overlap] * 4
    assert must_precede(analysis, 2, 3) == overlap
    assert is_accepted(analysis, [0, 1, 3, 2]) != overlap
