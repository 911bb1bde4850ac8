// A toy add-rotate-xor hash of six messages per thread, fully unrolled: one long region of integer
// code with much freedom of order. Not for use as a real hash.
#include "device.h"

constexpr int MESSAGES = 6, ROUNDS = 28;

INLINE unsigned rotate(unsigned word, int bits) { return __builtin_rotateleft32(word, bits); }

extern "C" __global__ WORKGROUP(64) void hash(const unsigned *__restrict messages,
                                              unsigned *__restrict digests) {
  unsigned first = (group_x() * 64 + thread_id()) * MESSAGES;
  messages += first * 16;
  digests += first * 4;
  unsigned word[MESSAGES][16], state[MESSAGES][4];
  UNROLL for (int m = 0; m < MESSAGES; m++) {
    UNROLL for (int i = 0; i < 16; i++)
      word[m][i] = messages[m * 16 + i];
    UNROLL for (int i = 0; i < 4; i++)
      state[m][i] = 0x9e3779b9u * (i + 1);
  }

  UNROLL for (int round = 0; round < ROUNDS; round++)
    UNROLL for (int m = 0; m < MESSAGES; m++) {
      unsigned *w = word[m], *s = state[m];
      if (round >= 16)
        w[round % 16] += rotate(w[(round + 5) % 16] ^ w[(round + 11) % 16], 9);
      unsigned mixed = s[(round + 1) % 4] ^ (s[(round + 2) % 4] & s[(round + 3) % 4]);
      s[round % 4] = rotate(s[round % 4] + mixed + w[round % 16], 5 + round % 19);
    }

  UNROLL for (int m = 0; m < MESSAGES; m++)
    UNROLL for (int i = 0; i < 4; i++)
      digests[m * 4 + i] = state[m][i];
}
