"""Small kernels that cost LLVM next to nothing, and shards of them."""

from scheduler_core.target.module_target import ModuleTarget
from submit.inputs.source import Source
from submit.run.plan import plan
from worker.protocol import Job

KERNEL = """
define amdgpu_kernel void @"{name}"(ptr addrspace(1) %p) #0 {{
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %a = load volatile i32, ptr addrspace(1) %q
  %b = load volatile i32, ptr addrspace(1) %p
  %c = mul i32 %a, %b
  store i32 %c, ptr addrspace(1) %q
  ret void
}}
"""
# Instruction selection gives up on this with a fatal error, on any GPU without MFMA.
ABORTS_LLVM = """
define amdgpu_kernel void @aborts(ptr addrspace(1) %p) #0 {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 2.0,
      <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  store <4 x float> %r, ptr addrspace(1) %p
  ret void
}
"""


def tiny_module(*names, mcpu="gfx906", extra=""):
    kernels = "".join(KERNEL.format(name=name) for name in names)
    attributes = f'attributes #0 = {{ "target-cpu"="{mcpu}" }}'
    return f'target triple = "amdgcn-amd-amdhsa"\n{kernels}{extra}\n{attributes}\n'


def largest_shards(toolchain, text, job, mcpu):
    kind = "mir" if text.startswith("---") else "ir"
    text = text if kind == "mir" else toolchain.read_ir(text.encode())
    source = Source(
        name="m", origin="m", kind=kind, text=text, target=ModuleTarget(mcpu), toolchain=toolchain
    )
    return list(plan([source], job, shard_cost=10**9))


def one_shard(toolchain, text, job=None, mcpu="gfx906"):
    (shard,) = largest_shards(toolchain, text, job or Job(), mcpu)
    return shard
