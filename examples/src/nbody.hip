// Gravity on 12 bodies per thread. It states no work-group size, so the compiler must allow for
// 1,024 threads, which leaves too few registers: it spills.
#include "device.h"

constexpr int BODIES = 12;

extern "C" __global__ void nbody(const float4 *__restrict position, float4 *__restrict force,
                                 unsigned count) {
  unsigned first = (group_x() * __builtin_amdgcn_workgroup_size_x() + thread_id()) * BODIES;
  float4 mine[BODIES], pull[BODIES] = {};
  UNROLL for (int i = 0; i < BODIES; i++)
    mine[i] = position[first + i];

  for (unsigned other = 0; other < count; other++) {
    float4 body = position[other];
    UNROLL for (int i = 0; i < BODIES; i++) {
      float x = body.x - mine[i].x, y = body.y - mine[i].y, z = body.z - mine[i].z;
      float inverse = __builtin_amdgcn_rsqf(x * x + y * y + z * z + 1e-6f);
      float potential = body.w * mine[i].w * inverse, strength = potential * inverse * inverse;
      pull[i] += float4{x * strength, y * strength, z * strength, -potential};
    }
  }

  UNROLL for (int i = 0; i < BODIES; i++)
    force[first + i] = pull[i];
}
