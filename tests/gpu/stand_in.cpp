// Stands in for NVIDIA's driver and compiler where there is no GPU. A kernel is compiled by the real NVRTC, which KUTTA_NVRTC
// names, and then for the host, where its threads run one after another. Copies wait for `cuStreamSynchronize`, and are
// checked to stay inside their allocations.
#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

namespace {
using Stream = std::vector<std::function<void()>>;
using Kernel = void(void** arguments, unsigned blocks, unsigned threads);

struct Program {
  std::string source, library;
  void* real;
};

const char* const HOST = R"(
#include <cmath>
#include <cstring>
using namespace std;
#define __device__ static
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
static thread_local struct { unsigned x; } blockIdx, threadIdx;
static double __longlong_as_double(long long bits) { double x; return memcpy(&x, &bits, 8), x; }
static long long __double_as_longlong(double x) { long long bits; return memcpy(&bits, &x, 8), bits; }
)";
const char* const LAUNCH = R"(
extern "C" void launch(void** a, unsigned blocks, unsigned threads) {
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
      solve((real*)a[0], (real*)a[1], (unsigned long)a[2], (unsigned long)a[3]);
}
)";

template <class... Arguments> int nvrtc(const char* name, Arguments... arguments) {
  static void* library = dlopen(getenv("KUTTA_NVRTC"), RTLD_NOW | RTLD_DEEPBIND);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// An allocation on the card keeps its size just before itself.
size_t& size_of(char* allocation) { return reinterpret_cast<size_t*>(allocation)[-2]; }

int copy(void* to, const void* from, size_t bytes, char* on_card, Stream* stream) {
  stream->push_back([=] { memcpy(to, from, bytes); });
  return bytes > size_of(on_card);
}
}  // namespace

extern "C" {
int nvrtcCreateProgram(Program** program, const char* source, const char* name, int, void*, void*) {
  *program = new Program{source};
  return nvrtc("nvrtcCreateProgram", &(*program)->real, source, name, 0, nullptr, nullptr);
}
int nvrtcCompileProgram(Program* program, int count, const char** options) {
  static std::atomic<int> made;
  if (int failed = nvrtc("nvrtcCompileProgram", program->real, count, options)) return failed;
  auto stem = (std::filesystem::path(getenv("KUTTA_KERNELS")) / std::to_string(made++)).string();
  std::ofstream(stem + ".cpp") << HOST << program->source << LAUNCH;
  program->library = stem + ".so";
  return system(("c++ -shared -fPIC -ffp-contract=off -o '" + stem + ".so' '" + stem + ".cpp'").c_str()) ? 6 : 0;
}
int nvrtcGetProgramLogSize(Program* program, size_t* size) { return nvrtc("nvrtcGetProgramLogSize", program->real, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return nvrtc("nvrtcGetProgramLog", program->real, log); }
int nvrtcGetCUBINSize(Program* program, size_t* size) {
  int failed = nvrtc("nvrtcGetCUBINSize", program->real, size) || *size == 0;
  return *size = program->library.size() + 1, failed;
}
int nvrtcGetCUBIN(Program* program, char* binary) { return strcpy(binary, program->library.c_str()), 0; }
int nvrtcDestroyProgram(Program** program) {
  int failed = nvrtc("nvrtcDestroyProgram", &(*program)->real);
  return delete *program, failed;
}

int cuModuleLoadData(void** module, const char* library) { return !(*module = dlopen(library, RTLD_NOW)); }
int cuModuleGetFunction(void** function, void* module, const char* name) {
  return *function = dlsym(module, "launch"), !dlsym(module, name);
}
int cuLaunchKernel(Kernel* kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned,
                   Stream* stream, void** given, void**) {
  auto number = [&](int k) { return reinterpret_cast<void*>(uintptr_t{*static_cast<unsigned*>(given[k])}); };
  std::vector<void*> arguments{*static_cast<void**>(given[0]), *static_cast<void**>(given[1]), number(2), number(3)};
  return stream->push_back([=]() mutable { kernel(arguments.data(), blocks, threads); }), 0;
}
int cuStreamCreate(Stream** stream, unsigned) { return *stream = new Stream, 0; }
int cuStreamSynchronize(Stream* stream) {
  for (auto& work : *stream) work();
  return stream->clear(), 0;
}
int cuStreamDestroy_v2(Stream* stream) { return delete stream, 0; }
int cuMemAlloc_v2(char** memory, size_t bytes) {
  *memory = static_cast<char*>(memset(malloc(bytes + 16), 0xff, bytes + 16)) + 16;
  return size_of(*memory) = bytes, 0;
}
int cuMemFree_v2(char* memory) { return free(memory - 16), 0; }
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return !(*memory = malloc(bytes)); }
int cuMemFreeHost(void* memory) { return free(memory), 0; }
int cuMemcpyHtoDAsync_v2(char* to, void* from, size_t bytes, Stream* stream) { return copy(to, from, bytes, to, stream); }
int cuMemcpyDtoHAsync_v2(void* to, char* from, size_t bytes, Stream* stream) { return copy(to, from, bytes, from, stream); }

int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int) { return *device = 0, 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "stand-in"), 0; }
// Its compute capability is an H100's, 9.0, and it has nothing else.
int cuDeviceGetAttribute(int* value, int attribute, int) { return *value = attribute == 75 ? 9 : 0, 0; }
int cuGetErrorName(int, const char** name) { return *name = "STAND_IN_ERROR", 0; }
int cuGetErrorString(int, const char** text) { return *text = "the stand-in refused a call", 0; }

#define GIVES_HANDLE(name) int name(void** handle) { return *handle = &handles, 0; }
#define SUCCEEDS(name) int name() { return 0; }
static int handles;
GIVES_HANDLE(cuDevicePrimaryCtxRetain) GIVES_HANDLE(cuCtxGetCurrent) GIVES_HANDLE(cuEventCreate)
SUCCEEDS(cuInit) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuModuleUnload)
}
