"""A MIR file around bodies that a test writes, with IR whose pointers have known addresses."""

from typing import NamedTuple


class Pointer(NamedTuple):
    reference: str
    space: int  # of the pointer
    memory: int  # the address space that it points into
    address: int


POINTERS = [
    Pointer("%ir.a", 1, 1, 0),
    Pointer("%ir.a8", 1, 1, 8),
    Pointer("%ir.ai", 1, 1, 4),
    Pointer("%ir.ai8", 1, 1, 12),
    Pointer("%ir.b", 1, 1, 12),
    Pointer("%ir.own", 1, 1, 64),
    Pointer("%ir.either", 1, 1, 64),
    Pointer("@g", 1, 1, 96),
    Pointer("%ir.c", 1, 1, 100),
    Pointer("@x", 3, 3, 0),
    Pointer("`ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @x, i32 4)`", 3, 3, 4),
    Pointer("%ir.l", 3, 3, 4),
    Pointer("@y", 3, 3, 32),
    Pointer("@dynamic", 3, 3, 64),
    Pointer("@dynamic2", 3, 3, 64),
    Pointer("%ir.slot", 5, 5, 0),
    Pointer("%stack.0", 5, 5, 0),
    Pointer("%ir.flat", 0, 1, 4),
    Pointer("%ir.flat.own", 0, 1, 64),
    Pointer("%ir.flat.x", 0, 3, 0),
    Pointer("%ir.flat.slot", 0, 5, 0),
]
_GLOBALS = """
  target triple = "amdgcn-amd-amdhsa"
  @g = addrspace(1) global [8 x i32] zeroinitializer
  @x = addrspace(3) global [8 x i32] poison
  @y = addrspace(3) global [8 x i32] poison
  @dynamic = external addrspace(3) global [0 x i32]
  @dynamic2 = external addrspace(3) global [0 x i32]
"""
_SOURCE = """\
  define amdgpu_kernel void @NAME(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c, \
ptr addrspace(1) noalias %own, ptr addrspace(3) %l, ptr %flat, i64 %i, i1 %which) #0 {
    %slot = alloca [8 x i32], align 4, addrspace(5)
    %a8 = getelementptr i32, ptr addrspace(1) %a, i64 2
    %ai = getelementptr i32, ptr addrspace(1) %a, i64 %i
    %ai8 = getelementptr i8, ptr addrspace(1) %ai, i64 8
    %either = select i1 %which, ptr addrspace(1) %a, ptr addrspace(1) %own
    %flat.own = addrspacecast ptr addrspace(1) %own to ptr
    %flat.x = addrspacecast ptr addrspace(3) @x to ptr
    %flat.slot = addrspacecast ptr addrspace(5) %slot to ptr
    ret void
  }
"""
_METADATA = """\
  attributes #0 = { "target-cpu"="GPU" "target-features"="+wavefrontsize64" }
  !named = !{!4, !5, !6, !10, !11}
  !0 = !{!"root"}
  !1 = !{!"char", !0, i64 0}
  !2 = !{!"int", !1, i64 0}
  !3 = !{!"float", !1, i64 0}
  !4 = !{!1, !1, i64 0}
  !5 = !{!2, !2, i64 0}
  !6 = !{!3, !3, i64 0}
  !7 = distinct !{!7}
  !8 = distinct !{!8, !7}
  !9 = distinct !{!9, !7}
  !10 = !{!8}
  !11 = !{!9}
  !12 = !{!"pair", !2, i64 0, !3, i64 4}
  !13 = !{!"holds a pair", !12, i64 0}
  !14 = !{!"also holds a pair", !12, i64 0}
  !15 = !{!13, !13, i64 0}
  !16 = !{!14, !14, i64 0}
"""


def mir_module(bodies, mcpu="gfx942"):
    """A module with a function for each name and body. Its IR defines all of `POINTERS`."""
    sources = "".join(_SOURCE.replace("NAME", name) for name in bodies)
    text = f"--- |{_GLOBALS}{sources}{_METADATA.replace('GPU', mcpu)}...\n"
    for name, body in bodies.items():
        lines = [line.strip() for line in body.strip().splitlines()]
        lines = lines if lines[0].startswith("bb.") else ["bb.0:", *lines]
        text += f"---\nname: {name}\ntracksRegLiveness: true\nisSSA: false\n"
        text += "stack:\n  - { id: 0, size: 32, alignment: 4 }\nbody: |\n"
        text += "".join(f"{'  ' if line[:3] == 'bb.' else '    '}{line}\n" for line in lines)
        text += "...\n"
    return text
