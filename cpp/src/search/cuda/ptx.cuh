// The operations of sm_80 and later that have no C++ form. The tests' emulator defines them too.
#pragma once

#ifdef __CUDACC__

#include <cstdint>

namespace juntas::detail::cuda {

__device__ inline uint4 load_matrices(std::uint32_t address) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(address)
               : "memory");
  return words;
}

__device__ inline void issue_mma(int (&d)[4], uint4 a, std::uint32_t b0, std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

__device__ inline void prefetch_to_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// Copies 16 bytes from global to shared memory.
__device__ inline void copy_async(std::uint32_t destination, const void* source) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(destination), "l"(source)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PendingGroupCount>
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PendingGroupCount) : "memory");
}

// The address of the thread block's dynamic shared memory.
__device__ inline std::uint32_t get_shared_address() {
  extern __shared__ __align__(128) std::uint8_t shared_memory[];
  return __cvta_generic_to_shared(shared_memory);
}

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), dim3 grid, int thread_count, int shared_bytes,
                   cudaStream_t stream, const Arguments&... arguments) {
  kernel<<<grid, thread_count, shared_bytes, stream>>>(arguments...);
}

}  // namespace juntas::detail::cuda

#endif
