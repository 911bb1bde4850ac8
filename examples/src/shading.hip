// A kernel with calls: its registers include those of its callees.
#include "device.h"

#define CALLED static __device__ __attribute__((noinline))

namespace shading {

constexpr int LIGHTS = 8;

CALLED float falloff(float distance_squared, float radius) {
  float edge = __builtin_fmaxf(0, 1 - distance_squared * __builtin_amdgcn_rcpf(radius * radius));
  return edge * edge;
}

CALLED float4 light(const float4 *lights, float4 point, float4 normal) {
  float4 colour = 0;
  UNROLL for (int i = 0; i < LIGHTS; i++) {
    float4 source = lights[2 * i], ray = source - point;
    float distance_squared = ray.x * ray.x + ray.y * ray.y + ray.z * ray.z;
    float facing = ray.x * normal.x + ray.y * normal.y + ray.z * normal.z;
    facing = __builtin_fmaxf(0, facing * __builtin_amdgcn_rsqf(distance_squared));
    colour += lights[2 * i + 1] * facing * falloff(distance_squared, source.w);
  }
  return colour;
}

__global__ WORKGROUP(128) void shade(const float4 *lights, const float4 *points,
                                     const float4 *normals, float4 *image) {
  unsigned pixel = group_x() * 128 + thread_id();
  image[pixel] = light(lights, points[pixel], normals[pixel]);
}

} // namespace shading
