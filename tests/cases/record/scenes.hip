// Each scene launches `loop` on a grid of its own, which names it in the tests. The first argument
// chooses the scenes.
#include "kernels.h"
#include <csignal>
#include <dlfcn.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>
extern "C" hipError_t hipExtModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, hipStream_t, void **, void **, hipEvent_t, hipEvent_t, unsigned) __attribute__((weak));

__attribute__((constant)) int constant_bound = 21;
struct Padded { char flag; int trips; short step; float *out; };
KERNEL by_constant(float *out) { work(constant_bound, out); }
KERNEL padded(Padded with) { if (with.flag) work(with.trips * with.step, with.out); }
KERNEL counted(int trips, float *out) { work(trips, out); }
KERNEL moving(float *out) { work(3, out); }

float *out;
void scene(int number, const int *bound, hipStream_t stream = nullptr) { loop<<<number, 64, 0, stream>>>(bound, out); }

void memory() {
  scene(1, allocated());
  int *bound = holding(2), *other = holding(99), host[64];
  scene(2, bound);
  set<<<1, 1>>>(bound, 3);
  scene(3, bound);
  OK(hipMemcpy(other, bound, 4, hipMemcpyDeviceToDevice));
  scene(4, other);
  OK(hipMemcpy(host, bound, sizeof host, hipMemcpyDeviceToHost));
  other = holding(99);
  OK(hipMemcpy(other, host, 4, hipMemcpyHostToDevice));
  scene(5, other);
  for (int &each : host) each = 6;
  OK(hipMemcpyAsync(other, host, 4, hipMemcpyHostToDevice, nullptr));
  scene(6, other);
  OK(hipMemsetD32(bound, 7, 1));
  scene(7, bound);
  for (int value : {8, 80, 8}) { OK(hipMemcpyHtoD(bound, &value, 4)); scene(8, bound); }
  size_t pitch;
  char *rows;
  int table[2][2] = {{0, 0}, {0, 9}};
  OK(hipMallocPitch((void **)&rows, &pitch, 8, 2));
  OK(hipMemcpy2D(rows, pitch, table, 8, 8, 2, hipMemcpyHostToDevice));
  scene(9, (int *)(rows + pitch) + 1);
  scene(10, (int *)rows + 2);
  int *managed;
  OK(hipMallocManaged((void **)&managed, 1 << 16));
  scene(11, managed);
  *managed = 12;
  scene(12, managed);
  set<<<1, 1>>>(managed, 13);
  scene(13, managed);
  memset(managed, 1, 1 << 16), *managed = 14;
  scene(14, managed);
  by_constant<<<1, 64>>>(out);
  OK(hipMemcpyToSymbol(constant_bound, host, 4));
  by_constant<<<2, 64>>>(out);
  static int staging[4096];
  OK(hipMemcpy(staging, allocated(4096), sizeof staging, hipMemcpyDeviceToHost));
  staging[7] = 16;
  OK(hipMemcpy(other, staging + 7, 4, hipMemcpyHostToDevice) || hipMemcpy(other + 1, staging + 9, 4, hipMemcpyHostToDevice));
  scene(16, other), scene(17, other + 1);
  const char secret[] = "a password that decides nothing";
  OK(hipMemcpy(out, secret, sizeof secret, hipMemcpyHostToDevice));
  OK(hipMemcpy(bound + 1, secret, sizeof secret, hipMemcpyHostToDevice));
  scene(15, bound);
}

void forms(const char *file) {
  int *bound = holding(20);
  void *pointers[] = {&bound, &out};
  OK(hipLaunchCooperativeKernel((void *)loop, 21, 64, pointers, 0, nullptr));
  OK(hipExtLaunchKernel((void *)loop, 22, 64, pointers, 0, nullptr, nullptr, nullptr, 0));
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, file));
  OK(hipModuleGetFunction(&function, module, "loop"));
  OK(hipModuleLaunchKernel(function, 23, 1, 1, 64, 1, 1, 0, nullptr, pointers, nullptr));
  void *buffer[] = {bound, out};
  size_t size = sizeof buffer;
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, buffer, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 24, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipExtModuleLaunchKernel(function, 25 * 64, 1, 1, 64, 1, 1, 0, nullptr, pointers, nullptr, nullptr, nullptr, 0));
  auto opened = (decltype(&hipModuleLaunchKernel))dlsym(dlopen("/nowhere/libamdhip64.so.7", RTLD_NOW), "hipModuleLaunchKernel");
  OK(opened(function, 26, 1, 1, 64, 1, 1, 0, nullptr, pointers, nullptr));
  OK(!dlopen("libbeside.so", RTLD_NOW)); // Only the program's own RUNPATH leads there.
  loop<<<27, 2048>>>(bound, out);
  OK(hipGetLastError() != hipErrorInvalidConfiguration);
  hipIpcMemHandle_t handle;
  OK(hipIpcGetMemHandle(&handle, bound) != hipErrorNotSupported);
}

void graphs() {
  hipStream_t stream, joined;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphExec_t instance;
  int *bound = allocated(), value;
  OK(hipStreamCreate(&stream) || hipStreamCreate(&joined) || hipEventCreate(&event));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMemcpyAsync(bound, &value, 4, hipMemcpyHostToDevice, stream));
  scene(31, bound, stream);
  OK(hipEventRecord(event, stream) || hipStreamWaitEvent(joined, event, 0));
  scene(32, bound, joined);
  OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  value = 30;
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(instance, stream));
  // The fill is added last, and runs first.
  hipGraphNode_t kernel, fill;
  void *pointers[] = {&bound, &out};
  hipKernelNodeParams launch{64, nullptr, (void *)loop, 33, pointers, 0};
  hipMemsetParams filling{bound, 4, 1, 0, 33, 1};
  OK(hipGraphCreate(&graph, 0) || hipGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling) || hipGraphAddDependencies(graph, &fill, &kernel, 1));
  OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0) || hipGraphLaunch(instance, stream));
  launch.gridDim = 34;
  OK(hipGraphExecKernelNodeSetParams(instance, kernel, &launch) || hipGraphLaunch(instance, stream));
}

void children(char *program) {
  int *bound = holding(40);
  scene(41, bound);
  if (fork() == 0) scene(41, bound), scene(42, bound), execl(program, program, "killed", nullptr);
  wait(nullptr);
}

// Garbage in the padding, and threads that race, differ from run to run.
void unsteady() {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; thread++)
    threads.emplace_back([=] {
      Padded with;
      memset(&with, getpid() + thread, sizeof with);
      with.flag = 1, with.trips = 20000, with.step = 2, with.out = (float *)allocated();
      void *pointers[] = {&with};
      for (int i = 0; i < 50; i++) OK(hipLaunchKernel((void *)padded, 1, 64, pointers, 0, nullptr));
      for (int i = 0; i < 100; i++) counted<<<1, 64>>>(4096 + 4 * i + thread, out);
    });
  for (auto &each : threads) each.join();
}

void million() {
  int *bound = holding(5);
  float *large = (float *)allocated(1 << 21);
  for (int i = 0; i < 1000000; i++) {
    scene(1, bound);
    counted<<<i == 777777 ? 4096 : 1, 64>>>((1 << 20) + i, out);
    moving<<<1 + i % 2, 64>>>(large + i);
  }
}

// Two launches among thousands differ from the rest, though not in their size.
void rare() {
  int *bound = holding(5), *large = allocated(1 << 13);
  for (int i = 0; i < 3000; i++)
    loop<<<i == 1234 ? 1 : 2, i == 1234 ? 128 : 64>>>(bound, (float *)(i == 2345 ? bound : large + i));
}

void properties() {
  hipDeviceProp_t is;
  int wave = 0, groups = 0;
  OK(hipGetDeviceProperties(&is, 0) || hipDeviceGetAttribute(&wave, hipDeviceAttributeWarpSize, 0));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, (void *)loop, 256, 20000));
  printf("%s %d %d %d %zu %d %d\n", is.gcnArchName, is.multiProcessorCount, is.warpSize, wave, is.sharedMemPerBlock, is.managedMemory, groups);
}

int main(int, char **argv) {
  const std::string which = argv[1];
  out = (float *)allocated();
  if (which == "all") memory(), forms(argv[2]), graphs(), children(argv[0]), properties();
  if (which == "killed") scene(43, holding(40)), raise(SIGKILL);
  if (which == "unsteady") unsteady();
  if (which == "rare") rare();
  if (which == "million") million();
  for (int done = 0, *flag = holding(0); which == "waiting" && !done;) {
    set<<<1, 1>>>(flag, 1);
    OK(hipMemcpy(&done, flag, 4, hipMemcpyDeviceToHost));
  }
  if (which == "hanging") scene(1, holding(1)), puts("hanging"), fflush(stdout), pause();
  return 3;
}
