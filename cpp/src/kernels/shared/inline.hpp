// Compiler hints for inlining, unrolling and prefetching. They keep small arrays in registers.
#pragma once

#include "common/host_device.hpp"

#define JUNTAS_PRAGMA(text) _Pragma(#text)

#ifdef __CUDACC__
#define JUNTAS_INLINE JUNTAS_HOST_DEVICE __forceinline__
#define JUNTAS_NOINLINE JUNTAS_HOST_DEVICE __noinline__
#ifdef __CUDA_ARCH__
#define JUNTAS_UNROLL(times) JUNTAS_PRAGMA(unroll times)
#else
#define JUNTAS_UNROLL(times)
#endif
#elif defined(JUNTAS_NO_HINTS)  // the hints make a sanitizer build take many minutes
#define JUNTAS_INLINE inline
#define JUNTAS_NOINLINE
#define JUNTAS_UNROLL(times)
#define JUNTAS_PREFETCH(address) void(address)
#elif defined(_MSC_VER) && !defined(__clang__)
#define JUNTAS_INLINE __forceinline
#define JUNTAS_NOINLINE __declspec(noinline)
#define JUNTAS_UNROLL(times)
#define JUNTAS_PREFETCH(address) void(address)
#else
#define JUNTAS_INLINE inline __attribute__((always_inline))
#define JUNTAS_NOINLINE __attribute__((noinline))
#define JUNTAS_UNROLL(times) JUNTAS_PRAGMA(GCC unroll times)
#define JUNTAS_PREFETCH(address) __builtin_prefetch(address)
#endif
