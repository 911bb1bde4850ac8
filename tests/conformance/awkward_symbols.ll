; Everything in a module that a shard can get wrong, other than LDS and recursion.
target triple = "amdgcn-amd-amdhsa"

%inner = type { i32, float }
%"outer type" = type { %inner, [2 x i64] }
%0 = type { i16, i64 }
%unused = type { double }

$template = comdat any
$"group name" = comdat any

@0 = private addrspace(4) constant [14 x i8] c"@decoy #1 !2 @"
@table = addrspace(4) constant [2 x ptr] [ptr @in_table, ptr @1]
@record = linkonce_odr addrspace(1) global %"outer type" zeroinitializer, comdat($"group name")
@llvm.used = appending addrspace(1) global [1 x ptr] [ptr @only_used], section "llvm.metadata"
@other_name = hidden alias i32 (i32), ptr @aliased

define internal i32 @1(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}

define internal i32 @in_table(i32 %x) norecurse {
  ret i32 %x
}

define internal void @only_used(ptr addrspace(1) %p) norecurse {
  store i32 1, ptr addrspace(1) %p
  ret void
}

define hidden i32 @aliased(i32 %x) {
  %y = shl i32 %x, 2
  ret i32 %y
}

define void @decoy() {
  ret void
}

define linkonce_odr i32 @template(ptr addrspace(1) %p) comdat {
  %q = getelementptr %"outer type", ptr addrspace(1) @record, i32 0, i32 1, i32 1
  %r = getelementptr %0, ptr addrspace(1) %p, i32 1, i32 1
  %v = load i32, ptr addrspace(1) %q
  store i32 %v, ptr addrspace(1) %r
  ret i32 %v
}

define internal fastcc noundef i32 @"needs \22quotes\22 (\C3\A9)"(i32 returned %x) norecurse nounwind willreturn memory(none) {
  ret i32 %x
}

; These two save registers only if some caller may tail-call them.
define internal void @clobbers(ptr addrspace(5) byval(%inner) %p) norecurse {
  call void asm sideeffect "; call @decoy(", "~{v40},~{v41}"()
  ret void
}

define internal void @clobbers_tail_called() norecurse {
  call void asm sideeffect "", "~{v40},~{v41}"()
  ret void
}

define void @tail_calls() {
  tail call void @clobbers_tail_called()
  ret void
}

define available_externally i32 @lent(ptr addrspace(1) %p) alwaysinline {
  %v = load volatile i32, ptr addrspace(1) %p
  ret i32 %v
}

define internal i32 @inlined(i32 %x) alwaysinline {
  %y = xor i32 %x, 77
  ret i32 %y
}

define internal i32 @never_called(i32 %x) {
  ret i32 %x
}

define internal amdgpu_kernel void @local_kernel(ptr addrspace(1) %p) {
  store i32 0, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @calls_all(ptr addrspace(1) %p, i32 %x) {
  %slot = alloca %inner, addrspace(5)
  %a = call i32 @template(ptr addrspace(1) %p)
  %b = call fastcc i32 @"needs \22quotes\22 (\C3\A9)"(i32 %a)
  %c = call i32 @other_name(i32 %b)
  %d = call i32 @inlined(i32 %c)
  call void @clobbers(ptr addrspace(5) byval(%inner) %slot)
  call void @clobbers_tail_called()
  %e = call i32 @lent(ptr addrspace(1) %p)
  store i32 %d, ptr addrspace(1) %p
  store volatile ptr addrspace(4) @0, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @dispatches(ptr addrspace(1) %p, i32 %x) {
  %slot = getelementptr ptr, ptr addrspace(4) @table, i32 %x
  %f = load ptr, ptr addrspace(4) %slot
  %v = call i32 %f(i32 %x), !callees !0
  store i32 %v, ptr addrspace(1) %p
  ret void
}

!annotations = !{!1}

!0 = !{ptr @in_table, ptr @1}
!1 = !{ptr @calls_all, !"kernel@home"}
