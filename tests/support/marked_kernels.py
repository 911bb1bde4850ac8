"""Kernels that steer the scheduler with markers, and a way to read an order at a glance."""

import re

ALU, VALU, MFMA, VMEM_READ, VMEM_WRITE, DS_READ = 0x1, 0x2, 0x8, 0x20, 0x40, 0x100

_LETTERS = {
    "M": "v_mfma",
    "r": "ds_read",
    "w": "ds_write",
    "L": "global_load",
    "S": "global_store",
    "x": "v_mul_lo",
    "p": "v_perm",
    "|": "sched_barrier",
    "#": "sched_group_barrier",
}
_ANY = re.compile(
    r"(?<![\w.])(?:" + "|".join(f"({name})" for name in _LETTERS.values()) + ")", re.I
)
FLOAT4 = "<4 x float>"


def spell(code, letters):
    """One letter for each instruction of these kinds, in MIR or in assembly."""
    body = code.partition("\nbody:")[2] or code
    spelled = (list(_LETTERS)[found.lastindex - 1] for found in _ANY.finditer(body))
    return "".join(letter for letter in spelled if letter in letters)


def module(mcpu, **kernels):
    """Each kernel is a list of lines; they may use %in, %out, %lds, %lds2, %n and %lane."""
    definitions = "".join(
        f"""
define amdgpu_kernel void @{name}(ptr addrspace(1) noalias %in.0, ptr addrspace(1) noalias %out.0,
    ptr addrspace(3) noalias %lds.0, ptr addrspace(3) noalias %lds2.0, i32 %n) #0 {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %in = getelementptr inbounds {FLOAT4}, ptr addrspace(1) %in.0, i32 %lane
  %out = getelementptr inbounds {FLOAT4}, ptr addrspace(1) %out.0, i32 %lane
  %lds = getelementptr inbounds {FLOAT4}, ptr addrspace(3) %lds.0, i32 %lane
  %lds2 = getelementptr inbounds {FLOAT4}, ptr addrspace(3) %lds2.0, i32 %lane
  {chr(10).join(lines)}
  ret void
}}
"""
        for name, lines in kernels.items()
    )
    attributes = f'"target-cpu"="{mcpu}" "amdgpu-flat-work-group-size"="1,256"'
    return f'target triple = "amdgcn-amd-amdhsa"\n{definitions}attributes #0 = {{ {attributes} }}\n'


def barrier(mask):
    return [f"call void @llvm.amdgcn.sched.barrier(i32 {mask})"]


def groups(*stages, sync_id=0):
    call = "call void @llvm.amdgcn.sched.group.barrier"
    return [f"{call}(i32 {mask}, i32 {size}, i32 {sync_id})" for mask, size in stages]


def iglp(variant):
    return [f"call void @llvm.amdgcn.iglp.opt(i32 {variant})"]


def load(name, kind, base, index):
    return [_address(name, base, index), f"%{name} = load {kind}, {_pointer(name, base)}, align 16"]


def store(value, kind, base, index):
    name = f"{value}.{base}"
    return [_address(name, base, index), f"store {kind} %{value}, {_pointer(name, base)}, align 16"]


def mfma(name, a, b, sums):
    intrinsic = "@llvm.amdgcn.mfma.f32.16x16x16f16"
    operands = f"<4 x half> {a}, <4 x half> {b}, {FLOAT4} {sums}, i32 0, i32 0, i32 0"
    return [f"%{name} = call {FLOAT4} {intrinsic}({operands})"]


def each(indices, lines):
    return [line for index in indices for line in lines(index)]


def squares(indices):
    """All the loads, then all the products, then all the stores."""
    return [
        *each(indices, lambda i: load(f"v{i}", "i32", "in", i)),
        *each(indices, lambda i: [f"%q{i} = mul i32 %v{i}, %v{i}"]),
        *each(indices, lambda i: store(f"q{i}", "i32", "out", i)),
    ]


def products(count):
    """All the LDS reads, then a chain of MFMAs, one for each read, that ends in %m{count - 1}."""
    lines = []
    for i in range(count):
        lines += load(f"a{i}", FLOAT4, "lds", i)
        lines += [f"%h{i} = bitcast {FLOAT4} %a{i} to <8 x half>"]
        lines += _pick(f"low{i}", f"h{i}", range(4)) + _pick(f"high{i}", f"h{i}", range(4, 8))
    for i in range(count):
        lines += mfma(f"m{i}", f"%low{i}", f"%high{i}", f"%m{i - 1}" if i else "zeroinitializer")
    return lines


def dot(count):
    return products(count) + store(f"m{count - 1}", FLOAT4, "out", 0)


def gemm_loop(marker, *, permute):
    """Twelve products a trip, while two tiles go to LDS and the next two are loaded."""
    lines = ["br label %loop", "loop:", "%i = phi i32 [0, %entry], [%next, %loop]"]
    lines += [f"%t{i} = phi {FLOAT4} [zeroinitializer, %entry], [%g{i}, %loop]" for i in range(2)]
    lines += marker + products(12)
    for i in range(2):
        lines += [f"%b{i} = bitcast {FLOAT4} %t{i} to <8 x half>"]
        lines += _pick(f"u{i}", f"b{i}", (0, 2, 4, 6, 1, 3, 5, 7) if permute else range(8))
        lines += store(f"u{i}", "<8 x half>", "lds2", i)
    lines += [f"%row = getelementptr {FLOAT4}, ptr addrspace(1) %in, i32 %i"]
    lines += each(range(2), lambda i: load(f"g{i}", FLOAT4, "row", i))
    lines += ['fence syncscope("workgroup") acq_rel', "%next = add i32 %i, 1024"]
    lines += ["%more = icmp ult i32 %next, %n", "br i1 %more, label %loop, label %done", "done:"]
    return lines + store("m11", FLOAT4, "out", 0)


def _pick(name, halves, lanes):
    picks = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
    return [f"%{name} = shufflevector <8 x half> %{halves}, <8 x half> poison, {picks}"]


def _pointer(name, base):
    return f"ptr addrspace({3 if base.startswith('lds') else 1}) %{name}.at"


def _address(name, base, index):
    """Far enough apart that no two accesses merge, and near enough for an immediate offset."""
    space = _pointer(name, base).rpartition(" ")[0]
    return f"%{name}.at = getelementptr inbounds i8, {space} %{base}, i32 {index * 128}"
