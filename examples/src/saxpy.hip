// The smallest useful kernel: nothing but the hardware limits it.
#include "device.h"

extern "C" __global__ WORKGROUP(256) void saxpy(float a, const float *__restrict x,
                                                float *__restrict y, unsigned n) {
  unsigned i = group_x() * 256 + thread_id();
  if (i < n)
    y[i] += a * x[i];
}
