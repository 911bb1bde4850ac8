"""Random kernels whose pointer arguments overlap, with the order that their accesses must keep.

That order comes from the addresses of one launch, and from no alias analysis. Each access has a
source line of its own, by which it is found in MIR and in assembly.
"""

import re
from itertools import combinations
from typing import NamedTuple

_ROW = 64  # elements, so that LLVM merges no two accesses
# By argument: its type, its memory, and the row at which this launch has it point.
_ARGUMENTS = {
    "a": ("ptr addrspace(1)", "global", 0),
    "b": ("ptr addrspace(1)", "global", 1),
    "c": ("ptr addrspace(1)", "global", 0),
    "own": ("ptr addrspace(1) noalias", "its own", 0),
    "l": ("ptr addrspace(3)", "lds", 0),
    "m": ("ptr addrspace(3)", "lds", 1),
    "flat": ("ptr", "global", 1),
}
_METADATA = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "k.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = !{!"root"}
!5 = !{!"int", !4, i64 0}
!6 = !{!"float", !4, i64 0}
!7 = !{!5, !5, i64 0}
!8 = !{!6, !6, i64 0}
"""


class Access(NamedTuple):
    argument: str
    row: int
    writes: bool
    tag: int  # of its type

    @property
    def address(self):
        _, memory, start = _ARGUMENTS[self.argument]
        return memory, start + self.row


def random_accesses(random, obeys_types):
    """If it obeys types, all accesses of one address have the same tag."""
    accesses = []
    for _ in range(random.randint(3, 6)):
        access = Access(random.choice([*_ARGUMENTS]), random.randrange(2), random.random() < 0.5, 0)
        parity = access.address[1] if obeys_types else random.randrange(2)
        accesses.append(access._replace(tag=7 + parity % 2))
    return accesses


def module_of(kernels):
    """`kernels` has the accesses of each, by name."""
    text = 'target triple = "amdgcn-amd-amdhsa"\ndeclare i32 @llvm.amdgcn.workitem.id.x()\n'
    for number, (name, accesses) in enumerate(kernels.items(), 10):
        text += _kernel(name, accesses, number)
    return text + _METADATA


def lines_in(assembly):
    """By kernel, the source lines of its accesses in the order of the code."""
    found, line = {}, 0
    for text in assembly.splitlines():
        if label := re.match(r"(k\d+):", text):
            lines = found[label[1]] = []
        elif place := re.match(r"\s+\.loc\s+\d+ (\d+)", text):
            line = int(place[1])
        elif re.match(r"\s+(global|flat|ds)_", text) and line:
            lines.append(line)
    return found


def is_wrong(accesses, lines):
    """Whether this order of lines changes what a thread reads or leaves."""
    pairs = [(accesses[a - 1], accesses[b - 1]) for a, b in combinations(lines, 2) if a > b]
    return any(a.address == b.address and (a.writes or b.writes) for a, b in pairs)


def _kernel(name, accesses, scope):
    parameters = ", ".join(f"{kind} %{argument}" for argument, (kind, *_) in _ARGUMENTS.items())
    body, total = ["%id = call i32 @llvm.amdgcn.workitem.id.x()"], "%id"
    for line, access in enumerate(accesses, 1):
        kind = _ARGUMENTS[access.argument][0].removesuffix(" noalias")
        tags = f"!tbaa !{access.tag}, !dbg !DILocation(line: {line}, scope: !{scope})"
        body.append(f"%i{line} = add nuw i32 %id, {access.row * _ROW}")
        body.append(f"%p{line} = getelementptr i32, {kind} %{access.argument}, i32 %i{line}")
        if access.writes:
            body.append(f"store i32 {line}, {kind} %p{line}, {tags}")
        else:
            body.append(f"%v{line} = load i32, {kind} %p{line}, {tags}")
            body.append(f"%t{line} = mul i32 {total}, %v{line}")
            total = f"%t{line}"
    body += [f'call void asm sideeffect "", "v"(i32 {total})', "ret void"]
    return (
        f"define amdgpu_kernel void @{name}({parameters}) !dbg !{scope} {{\n  "
        + "\n  ".join(body)
        + f'\n}}\n!{scope} = distinct !DISubprogram(name: "{name}", file: !1, type: !3, unit: !0, '
        + "spFlags: DISPFlagDefinition)\n"
    )
