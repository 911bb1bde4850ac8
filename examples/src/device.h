// The little of HIP that these kernels need, from clang's builtins alone.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define INLINE __device__ inline __attribute__((always_inline))
#define WORKGROUP(size) __attribute__((amdgpu_flat_work_group_size(size, size)))
#define UNROLL _Pragma("unroll")

typedef float float4 __attribute__((ext_vector_type(4)));
typedef float float16 __attribute__((ext_vector_type(16)));
typedef _Float16 half4 __attribute__((ext_vector_type(4)));

INLINE unsigned thread_id() { return __builtin_amdgcn_workitem_id_x(); }
INLINE unsigned group_x() { return __builtin_amdgcn_workgroup_id_x(); }
INLINE unsigned group_y() { return __builtin_amdgcn_workgroup_id_y(); }

INLINE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
