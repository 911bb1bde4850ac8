// Each work-item branches on its own word of an earlier kernel's output.
#include "kernels.h"
KERNEL each_its_own(const int *bounds, float *out) {
  if (bounds[__builtin_amdgcn_workitem_id_x()] > 0) work(8, out);
}
int main() {
  int *results = allocated(256);
  set<<<1, 1>>>(results, 1);
  each_its_own<<<1, 256>>>(results, (float *)allocated(256));
}
