// Attention with a running softmax on the matrix cores. Each wave takes 32 queries and walks the
// keys 32 at a time. Q, K, V and the output are stored in the order of MFMA operands.
#include "device.h"

constexpr int HEAD = 128;

INLINE float16 mfma(half4 a, half4 b, float16 sum) {
  return __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, sum, 0, 0, 0);
}

// The two halves of a wave hold different keys of the same query.
INLINE float other_half(float value) {
  int bits = __builtin_bit_cast(int, value);
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute((thread_id() ^ 32) * 4, bits));
}

extern "C" __global__ WORKGROUP(256) void attention(const half4 *__restrict q,
                                                    const half4 *__restrict k,
                                                    const half4 *__restrict v,
                                                    float16 *__restrict out, unsigned blocks,
                                                    float scale) {
  unsigned lane = thread_id() % 64, wave = group_x() * 4 + thread_id() / 64;
  half4 query[HEAD / 8];
  UNROLL for (int d = 0; d < HEAD / 8; d++)
    query[d] = q[(wave * HEAD / 8 + d) * 64 + lane];

  float16 sum[HEAD / 32] = {};
  float top = -__builtin_inff(), total = 0;
  for (k += lane, v += lane; blocks--; k += HEAD * 8, v += HEAD * 8) {
    float16 score = 0;
    UNROLL for (int d = 0; d < HEAD / 8; d++)
      score = mfma(k[d * 64], query[d], score);
    score *= scale;

    float new_top = top;
    UNROLL for (int i = 0; i < 16; i++)
      new_top = __builtin_fmaxf(new_top, score[i]);
    new_top = __builtin_fmaxf(new_top, other_half(new_top));
    float decay = __builtin_amdgcn_exp2f(top - new_top);
    top = new_top;
    total *= decay;

    half4 weight[4];
    UNROLL for (int i = 0; i < 16; i++) {
      float power = __builtin_amdgcn_exp2f(score[i] - top);
      total += power;
      weight[i / 4][i % 4] = power;
    }
    UNROLL for (int d = 0; d < HEAD / 32; d++) {
      sum[d] *= decay;
      UNROLL for (int i = 0; i < 4; i++)
        sum[d] = mfma(v[(d * 4 + i) * 64], weight[i], sum[d]);
    }
  }

  float norm = __builtin_amdgcn_rcpf(total + other_half(total));
  UNROLL for (int d = 0; d < HEAD / 32; d++)
    out[(wave * HEAD / 32 + d) * 64 + lane] = sum[d] * norm;
}
