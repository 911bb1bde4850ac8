// A star stencil in double precision that marches along z, with the column in registers.
#include "device.h"

constexpr int RADIUS = 6, PITCH = 64;

extern "C" __global__ WORKGROUP(256) void stencil(const double *__restrict in,
                                                  double *__restrict out,
                                                  const double *__restrict weight, int planes,
                                                  long plane_size) {
  unsigned cell = group_x() * 256 + thread_id();
  in += cell;
  out += cell;
  double column[2 * RADIUS + 1];
  UNROLL for (int z = 1; z <= 2 * RADIUS; z++)
    column[z] = in[(z - RADIUS - 1) * plane_size];

  for (int plane = 0; plane < planes; plane++) {
    UNROLL for (int z = 0; z < 2 * RADIUS; z++)
      column[z] = column[z + 1];
    column[2 * RADIUS] = in[RADIUS * plane_size];

    double sum = weight[0] * column[RADIUS];
    UNROLL for (int r = 1; r <= RADIUS; r++) {
      double along_x = in[r] + in[-r];
      double along_y = in[r * PITCH] + in[-r * PITCH];
      sum += weight[r] * (along_x + along_y + column[RADIUS + r] + column[RADIUS - r]);
    }
    *out = sum;
    in += plane_size;
    out += plane_size;
  }
}
