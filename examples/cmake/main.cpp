// Times one kernel on a real GPU, and prints a checksum that both builds must agree on.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

const void *gemm_kernel();

constexpr unsigned SIZE = 4096, TILE = 128, RUNS = 21;

static void check(hipError_t status) {
  if (status != hipSuccess) {
    std::fprintf(stderr, "HIP: %s\n", hipGetErrorString(status));
    std::exit(1);
  }
}

static float *on_device(const std::vector<float> &values) {
  void *copy;
  check(hipMalloc(&copy, values.size() * sizeof(float)));
  check(hipMemcpy(copy, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
  return static_cast<float *>(copy);
}

int main() {
  std::vector<float> values(SIZE * SIZE);
  for (size_t i = 0; i < values.size(); i++)
    values[i] = i % 7;
  float *a = on_device(values), *b = on_device(values), *c = on_device(values);
  unsigned size = SIZE;
  void *arguments[] = {&a, &b, &c, &size};

  hipEvent_t start, stop;
  check(hipEventCreate(&start));
  check(hipEventCreate(&stop));
  std::vector<float> milliseconds(RUNS);
  for (float &each : milliseconds) {
    check(hipEventRecord(start));
    check(hipLaunchKernel(gemm_kernel(), dim3(SIZE / TILE, SIZE / TILE), dim3(256), arguments, 0,
                          nullptr));
    check(hipEventRecord(stop));
    check(hipEventSynchronize(stop));
    check(hipEventElapsedTime(&each, start, stop));
  }

  check(hipMemcpy(values.data(), c, values.size() * sizeof(float), hipMemcpyDeviceToHost));
  std::sort(milliseconds.begin(), milliseconds.end());
  std::printf("median %.3f ms, from %.3f to %.3f; checksum %.0f\n", milliseconds[RUNS / 2],
              milliseconds.front(), milliseconds.back(),
              std::accumulate(values.begin(), values.end(), 0.0));
}
