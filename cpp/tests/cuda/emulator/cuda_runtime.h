// Replaces the CUDA runtime, so that a C++ compiler can build device.cu and run its kernels on the
// host. Thread blocks run one at a time, with a fiber for each thread. This tests indexing,
// barriers and the mma.sync path; it does not test speed or wgmma.
//
// Two environment variables inject faults: JUNTAS_EMULATED_MEMORY is the size in bytes above which
// an allocation fails, and JUNTAS_EMULATED_FAULT makes the matrix product wrong.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static
#define CUDART_VERSION 13000

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x_size = 1, unsigned y_size = 1, unsigned z_size = 1)
      : x(x_size), y(y_size), z(z_size) {}
};
struct alignas(16) uint4 {
  std::uint32_t x, y, z, w;
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned kMaxThreadCount = 512;
constexpr int kPoison = 0xa5;  // fills new memory, so that a read of it changes the result

struct Barrier {
  unsigned arrival_count = 0, generation = 0;
};

struct Fiber {
  jmp_buf registers;
  std::vector<char> stack;
  // The pending cp.async operations, the open group last.
  std::deque<std::vector<std::pair<std::uint32_t, const void*>>> copy_groups;
  unsigned exchange_count;
  bool is_finished;
};

inline std::mutex launch_mutex;  // guards all the other variables
inline Fiber fibers[kMaxThreadCount];
inline jmp_buf scheduler_registers;
inline Barrier block_barrier, warp_barriers[kMaxThreadCount / 32];
inline std::vector<std::uint8_t> shared_memory;
inline std::function<void()> kernel_body;
inline bool has_fault;

// swapcontext would make a system call for each switch.
[[gnu::noinline]] inline void yield_fiber() {
  if (!_setjmp(fibers[threadIdx.x].registers)) _longjmp(scheduler_registers, 1);
}

inline void run_fiber() {
  for (;; yield_fiber()) {
    kernel_body();
    fibers[threadIdx.x].is_finished = true;
  }
}

[[gnu::noinline]] inline void resume_fiber() {
  if (_setjmp(scheduler_registers)) return;
  Fiber& fiber = fibers[threadIdx.x];
  if (!fiber.stack.empty()) _longjmp(fiber.registers, 1);
  fiber.stack.resize(1 << 16);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.data();
  context.uc_stack.ss_size = fiber.stack.size();
  makecontext(&context, run_fiber, 0);
  setcontext(&context);
}

inline void wait_at_barrier(Barrier& barrier, unsigned thread_count) {
  const unsigned generation = barrier.generation;
  if (++barrier.arrival_count == thread_count) barrier = {0, generation + 1};
  while (barrier.generation == generation) yield_fiber();
}

// Returns the values of all 32 lanes. Two buffers alternate, so one barrier is enough.
template <class T>
const T* exchange_values(T value) {
  static T buffers[2][kMaxThreadCount];
  T* buffer = buffers[fibers[threadIdx.x].exchange_count++ % 2];
  buffer[threadIdx.x] = value;
  wait_at_barrier(warp_barriers[threadIdx.x / 32], 32);
  return buffer + threadIdx.x / 32 * 32;
}

inline void run_block(int shared_bytes) {
  shared_memory.assign(shared_bytes, kPoison);
  for (unsigned i = 0; i < blockDim.x; ++i) {
    fibers[i].copy_groups.resize(1);
    fibers[i].exchange_count = 0;
    fibers[i].is_finished = false;
  }
  for (unsigned running_count = blockDim.x; running_count > 0;) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      if (fibers[threadIdx.x].is_finished) continue;
      resume_fiber();
      running_count -= fibers[threadIdx.x].is_finished;
    }
  }
}

}  // namespace emulator

// The intrinsics.

inline void __syncthreads() { emulator::wait_at_barrier(emulator::block_barrier, blockDim.x); }
inline bool __syncthreads_or(bool predicate) {
  static bool result;
  __syncthreads();
  result = false;
  __syncthreads();
  result |= predicate;
  __syncthreads();
  return result;
}
inline int __shfl_sync(unsigned, int value, int lane) {
  return emulator::exchange_values(value)[lane];
}
inline unsigned __shfl_xor_sync(unsigned, unsigned value, int mask) {
  return emulator::exchange_values(value)[threadIdx.x % 32 ^ mask];
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, int shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) << shift % 32 >> 32);
}
inline int __popc(unsigned word) { return __builtin_popcount(word); }
template <class T>
T atomicAdd(T* address, T value) {
  return (*address += value) - value;
}

// The runtime API.

enum cudaError_t { cudaSuccess, cudaErrorMemory, cudaErrorInsufficientDriver, cudaErrorNoDevice };
enum { cudaStreamNonBlocking, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum { cudaDevAttrMultiProcessorCount = 3, cudaDevAttrComputeCapabilityMajor = 8 };  // their values
using cudaStream_t = int;
struct cudaFuncAttributes {
  int ptxVersion;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "out of memory"; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 2, cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int) {
  return *value = attribute, cudaSuccess;
}
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, int) { return cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  return *free_bytes = *total_bytes = 1 << 30, cudaSuccess;
}
inline cudaError_t cudaMalloc(void** memory, std::size_t size) {
  const char* limit = std::getenv("JUNTAS_EMULATED_MEMORY");
  if (limit && size > std::strtoull(limit, nullptr, 10)) return cudaErrorMemory;
  *memory = std::memset(new char[size], emulator::kPoison, size);
  return cudaSuccess;
}
inline cudaError_t cudaFree(void* memory) {
  return delete[] static_cast<char*>(memory), cudaSuccess;
}
inline cudaError_t cudaMallocHost(void** memory, std::size_t size) {
  return cudaMalloc(memory, size);
}
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
inline cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t size, cudaStream_t) {
  return std::memset(memory, value, size), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* destination, const void* source, std::size_t size, int,
                                   cudaStream_t) {
  return std::memcpy(destination, source, size), cudaSuccess;
}
template <class Function>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Function) {
  return attributes->ptxVersion = 80, cudaSuccess;
}
template <class Function>
cudaError_t cudaFuncSetAttribute(Function, int, int) {
  return cudaSuccess;
}

// The functions of ptx.cuh.

namespace juntas::detail::cuda {

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), dim3 grid, int thread_count, int shared_bytes,
                   cudaStream_t, const Arguments&... arguments) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.y > 65535 || grid.z > 65535) std::abort();
  const std::lock_guard lock(emulator::launch_mutex);
  emulator::has_fault = std::getenv("JUNTAS_EMULATED_FAULT") != nullptr;
  emulator::kernel_body = [&] { kernel(arguments...); };
  gridDim = grid;
  blockDim = thread_count;
  for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) emulator::run_block(shared_bytes);
}

inline std::uint32_t get_shared_address() { return 0; }
inline void prefetch_to_l1(const void*) {}

// The destination is poisoned at once and written as late as the hardware may write it, so that a
// missing barrier or wait changes the result.
inline void copy_async(std::uint32_t destination, const void* source) {
  std::memset(&emulator::shared_memory.at(destination + 15) - 15, emulator::kPoison, 16);
  emulator::fibers[threadIdx.x].copy_groups.back().emplace_back(destination, source);
}
inline void commit_copies() { emulator::fibers[threadIdx.x].copy_groups.emplace_back(); }

template <int PendingGroupCount>
void wait_for_copies() {
  auto& groups = emulator::fibers[threadIdx.x].copy_groups;
  for (; groups.size() > PendingGroupCount + 1; groups.pop_front())
    for (const auto& [destination, source] : groups.front())
      std::memcpy(&emulator::shared_memory[destination], source, 16);
}

inline uint4 load_matrices(std::uint32_t address) {
  const std::uint32_t* addresses = emulator::exchange_values(address);
  std::uint32_t words[4];
  for (int i = 0, lane = threadIdx.x % 32; i < 4; ++i)
    std::memcpy(&words[i], &emulator::shared_memory.at(addresses[8 * i + lane / 4] + lane % 4 * 4),
                4);
  return {words[0], words[1], words[2], words[3]};
}

inline void issue_mma(int (&d)[4], uint4 a, std::uint32_t b0, std::uint32_t b1) {
  struct Operands {
    std::uint64_t rows[2], column;
  };
  const auto join_words = [](std::uint64_t low, std::uint64_t high) { return high << 32 | low; };
  const Operands* lanes = emulator::exchange_values(
      Operands{{join_words(a.x, a.z), join_words(a.y, a.w)}, join_words(b0, b1)});
  for (int i = 0, lane = threadIdx.x % 32; i < 4; ++i)
    for (int part = emulator::has_fault; part < 4; ++part)
      d[i] += __builtin_popcountll(lanes[lane / 4 * 4 + part].rows[i / 2] &
                                   lanes[(lane % 4 * 2 + i % 2) * 4 + part].column);
}

}  // namespace juntas::detail::cuda
