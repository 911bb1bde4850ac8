import re
import subprocess
from random import Random

import pytest

from scheduler_core.errors import InputError
from scheduler_core.ir.analysis.aliasing import AliasMetadata
from scheduler_core.ir.analysis.gep import displacement
from scheduler_core.ir.locations import source_locations
from scheduler_core.ir.module import IrModule
from tests.support.llc import tool

HAND_WRITTEN = r"""
  declare void @declared(i32, ptr) #1
  define amdgpu_ps void @one_line() #0 { ret void }
  define internal fastcc { i32, i32 } @"two\20lines"(ptr addrspace(1) noalias %p,
      i32, <2 x i32> inreg %"v, w") "inline"="a{b" section "text" { ; comment {
  entry: %a = add i32 1, 2 ; comment
    #dbg_value(i32 %a, !1, !DIExpression(), !2)
    switch i32 %a, label %"next: one" [
      i32 0, label %"next: one"
    ]
  "next: one":
    ret { i32, i32 } { i32 1, i32 2 }
  }
  attributes #0 = { nounwind "key"="1,\22" "flag" }
"""


def test_hand_written_layout():
    module = IrModule(HAND_WRITTEN)
    shader, function = module.definitions()
    assert not module.function("declared").is_defined
    assert module.function("missing") is None
    assert (shader.is_entry, shader.is_kernel, shader.body().block_ends) == (True, False, [1])
    assert shader.attributes == {"key": '1,"', "flag": ""}
    assert (function.name, function.calling_convention) == ("two lines", "fastcc")
    assert function.is_local
    assert function.attributes == {"inline": "a{b"}
    assert [parameter.name for parameter in function.parameters()] == ["%p", "%0", '%"v, w"']
    assert function.body().block_ends == [2, 3]
    assert function.body().definition("%a").opcode == "add"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("define void @f(i32 %a", "ends inside the function header"),
        ("\ndefine void @f() {\n  ret void\n", "function that starts on its line 2"),
        ("declare void ()", "function without a name"),
        ('target datalayout = "e-p3:x"', "bad entry 'p3:x'"),
    ],
)
def test_broken_text_is_bad_input(text, cause):
    with pytest.raises(InputError, match=cause):
        IrModule(text)


def random_type(random, depth):
    """A type, and indices that lead somewhere inside it."""
    leaves = ["i1", "i8", "i24", "i64", "i128", "half", "double", "ptr", "ptr addrspace(3)"]
    leaves += ["ptr addrspace(7)", "<3 x float>", "<3 x i8>", "<5 x i64>", "<9 x i1>", "%named"]
    if depth == 0:
        return random.choice(leaves), []
    members = [random_type(random, random.randrange(depth)) for _ in range(random.randint(1, 4))]
    chosen = random.randrange(len(members))
    inner, indices = members[chosen]
    fields = ", ".join(text for text, _ in members)
    text = random.choice([f"[5 x {inner}]", f"{{ {fields} }}", f"<{{ {fields} }}>"])
    return text, [chosen, *indices]


def test_offsets_equal_those_that_opt_folds():
    random = Random(0)
    ir = 'target triple = "amdgcn-amd-amdhsa"\n%named = type { i8, <2 x double>, i16 }\n'
    for number in range(300):
        text, indices = random_type(random, 3)
        path = "".join(f", i32 {index}" for index in [random.choice([-3, 1, 2]), *indices])
        ir += f"define i64 @f{number}() {{\n  %p = getelementptr {text}, ptr null{path}\n"
        ir += "  %n = ptrtoint ptr %p to i64\n  ret i64 %n\n}\n"
    command = [tool("opt-22"), "-S", "-passes=instcombine"]
    folded = subprocess.run(command, input=ir, capture_output=True, text=True, check=True).stdout
    layout = re.search("target datalayout.*\n", folded)[0]

    for text in (ir, layout + ir):
        geps = [function.body().instruction(0) for function in IrModule(text).definitions()]
        ours = [displacement(gep).constant for gep in geps]
        assert ours == [int(offset) for offset in re.findall(r"ret i64 (-?\d+)", folded)]


METADATA = r"""
!0 = !{!1, !3, !5}
!1 = distinct !{!1, !2, !"a, b"}
!2 = distinct !{!2, !"domain"}
!3 = distinct !{!3, !2}
!5 = distinct !{!5, !6}
!6 = distinct !{!6}
!7 = !{!1, !99}
!10 = !{!"root"}
!11 = !{!"char", !10, i64 0}
!12 = !{!"int", !11}
!13 = !{!"pair", !12, i64 0, !12, i64 4}
!14 = !{!13, !12, i64 4, i64 1}
!15 = !{!10, i64 4, !"sized int"}
!16 = !{!15, !15, i64 0, i64 4}
!20 = !DIFile(filename: "k\C3\A9rnel, 1.cl", directory: "/src")
!21 = distinct !DISubprogram(name: "kernel", scope: !20, file: !20, flags: DIFlagA | DIFlagB)
!22 = !DIFile(filename: "math.h", directory: "")
!23 = distinct !DISubprogram(name: "helper", scope: !22, file: !22, line: 1)
!24 = distinct !DILexicalBlock(scope: !23, file: !22, line: 2, column: 1)
!25 = distinct !DILocation(line: 40, column: 9, scope: !21)
!26 = !DILocation(line: 3, scope: !24, inlinedAt: !25)
"""


def test_scope_lists():
    metadata = IrModule(METADATA).metadata
    aliasing = AliasMetadata(metadata.extended(["!30 = !{!31}", "!31 = distinct !{!31, !2}"]))
    assert aliasing.scopes(0) == {2: {1, 3}, 6: {5}}
    assert aliasing.scopes(30) == {2: {31}}
    assert aliasing.scopes(7) == {}
    assert AliasMetadata(metadata).scopes(30) == {}


def test_access_tags():
    aliasing = AliasMetadata(IrModule(METADATA).metadata)
    accessed = aliasing.access_type(14)
    assert accessed.name == "int"
    assert [(offset, parent.name) for offset, parent in accessed.fields] == [(0, "char")]
    assert aliasing.access_type(16) is None
    assert aliasing.access_type(99) is None


@pytest.mark.parametrize(
    "reference",
    [
        "!26",
        "!DILocation(line: 3, scope: !24, inlinedAt: !25)",
        "!DILocation(line: 3, scope: !24, inlinedAt: !DILocation(line: 40, column: 9, scope: !21))",
    ],
)
def test_source_locations_follow_inlining(reference):
    chain = source_locations(IrModule(METADATA).metadata, reference)
    assert [(at.directory, at.file, at.line, at.function) for at in chain] == [
        ("", "math.h", 3, "helper"),
        ("/src", "kérnel, 1.cl", 40, "kernel"),
    ]
