target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @"kernel"(ptr addrspace(1) %p) #0 {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %a = load volatile i32, ptr addrspace(1) %q
  %b = load volatile i32, ptr addrspace(1) %p
  %c = mul i32 %a, %b
  store i32 %c, ptr addrspace(1) %q
  ret void
}

attributes #0 = { "amdgpu-waves-per-eu"="4,5" "target-cpu"="gfx906" }
