// The kernels use none of HIP's headers, so this declares what their host side needs.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

#include "../src/gemm.hip"

const void *gemm_kernel() { return reinterpret_cast<const void *>(sgemm<8, 8>); }
