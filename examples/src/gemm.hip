// C = A^T B in single precision. A group of 16 x 16 threads stages panels of A and B in LDS, and
// each thread keeps an M x N tile of C in registers.
#include "device.h"

constexpr int DEPTH = 4;

template <int M, int N>
__global__ WORKGROUP(256) void sgemm(const float *__restrict a, const float *__restrict b,
                                     float *__restrict c, unsigned size) {
  __shared__ float4 a_panel[DEPTH][4 * M], b_panel[DEPTH][4 * N];
  unsigned thread = thread_id(), row = thread / 16, column = thread % 16;
  unsigned first_row = group_y() * 16 * M, first_column = group_x() * 16 * N;
  float4 tile[M][N / 4] = {};

  for (unsigned depth = 0; depth < size; depth += DEPTH) {
    if (thread < DEPTH * 4 * M) {
      unsigned k = thread / (4 * M), i = thread % (4 * M);
      a_panel[k][i] = *(const float4 *)&a[(depth + k) * size + first_row + 4 * i];
    }
    if (thread < DEPTH * 4 * N) {
      unsigned k = thread / (4 * N), j = thread % (4 * N);
      b_panel[k][j] = *(const float4 *)&b[(depth + k) * size + first_column + 4 * j];
    }
    barrier();
    UNROLL for (int k = 0; k < DEPTH; k++)
      UNROLL for (int i = 0; i < M; i++)
        UNROLL for (int j = 0; j < N / 4; j++)
          tile[i][j] += a_panel[k][row + 16 * (i / 4)][i % 4] * b_panel[k][column + 16 * j];
    barrier();
  }

  UNROLL for (int i = 0; i < M; i++)
    UNROLL for (int j = 0; j < N / 4; j++) {
      unsigned y = first_row + 4 * (row + 16 * (i / 4)) + i % 4;
      *(float4 *)&c[y * size + first_column + 4 * (column + 16 * j)] = tile[i][j];
    }
}

template __global__ void sgemm<4, 8>(const float *, const float *, float *, unsigned);
template __global__ void sgemm<8, 8>(const float *, const float *, float *, unsigned);
