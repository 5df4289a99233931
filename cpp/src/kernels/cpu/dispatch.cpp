// Selects a kernel at run time. This file is compiled for the baseline instruction set.
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(JUNTAS_X86_KERNELS) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(JUNTAS_X86_KERNELS)
#include <cpuid.h>
#endif

#include "juntas/runtime.hpp"
#include "kernels/kernel.hpp"

namespace juntas {
namespace detail {

extern const Kernel avx512_kernel, avx2_kernel, neon_kernel, baseline_kernel;

namespace {

#ifdef JUNTAS_X86_KERNELS
struct Cpuid {
  unsigned eax, ebx, ecx, edx;
};

#ifdef _MSC_VER
Cpuid cpuid(int leaf) {
  int out[4];
  __cpuidex(out, leaf, 0);
  return {unsigned(out[0]), unsigned(out[1]), unsigned(out[2]), unsigned(out[3])};
}
std::uint64_t read_xcr0() { return _xgetbv(0); }
#else
Cpuid cpuid(int leaf) {
  Cpuid out;
  __cpuid_count(leaf, 0, out.eax, out.ebx, out.ecx, out.edx);
  return out;
}
std::uint64_t read_xcr0() {
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}
#endif

struct X86Support {
  bool avx2, avx512;
};

X86Support detect_x86_support() {
  constexpr unsigned kFma = 1 << 12, kPopcnt = 1 << 23, kOsxsave = 1 << 27;       // leaf 1, ecx
  constexpr unsigned kAvx2 = 1 << 5, kF = 1 << 16, kDq = 1 << 17, kBw = 1 << 30;  // leaf 7, ebx
  constexpr unsigned kVbmi = 1 << 1, kVbmi2 = 1 << 6;                             // leaf 7, ecx
  constexpr unsigned kBitalg = 1 << 12, kVpopcntdq = 1 << 14;                     // leaf 7, ecx
  constexpr unsigned kYmm = 0x06, kZmm = 0xe0;  // XCR0: registers that the operating system saves
  const auto has_bits = [](std::uint64_t word, unsigned mask) { return (word & mask) == mask; };
  if (cpuid(0).eax < 7 || !has_bits(cpuid(1).ecx, kFma | kPopcnt | kOsxsave)) return {false, false};
  const Cpuid extended = cpuid(7);
  const bool avx2 = has_bits(read_xcr0(), kYmm) && has_bits(extended.ebx, kAvx2);
  return {avx2, avx2 && has_bits(read_xcr0(), kZmm) && has_bits(extended.ebx, kF | kDq | kBw) &&
                    has_bits(extended.ecx, kVbmi | kVbmi2 | kBitalg | kVpopcntdq)};
}
#endif

std::vector<const Kernel*> list_supported_kernels() {
  std::vector<const Kernel*> kernels;
#ifdef JUNTAS_X86_KERNELS
  // Cached: CPUID is slow under a hypervisor.
  static const X86Support support = detect_x86_support();
  if (support.avx512) kernels.push_back(&avx512_kernel);
  if (support.avx2) kernels.push_back(&avx2_kernel);
#endif
#ifdef JUNTAS_NEON_KERNEL
  kernels.push_back(&neon_kernel);
#endif
  kernels.push_back(&baseline_kernel);
  return kernels;
}

}  // namespace

const Kernel& find_kernel(const char* name) {
  const char* forced = std::getenv("JUNTAS_FORCE_KERNEL");
  const std::string requested = *name || !forced ? name : forced;
  std::string names;
  for (const Kernel* kernel : list_supported_kernels()) {
    if (requested.empty() || requested == kernel->name) return *kernel;
    names += std::string(names.empty() ? "" : ", ") + kernel->name;
  }
  throw std::invalid_argument((*name ? "kernel=" : "JUNTAS_FORCE_KERNEL=") + requested +
                              " is unknown or unsupported on this CPU; expected one of " + names);
}

}  // namespace detail

std::vector<std::string> available_kernels() {
  std::vector<std::string> names;
  for (const detail::Kernel* kernel : detail::list_supported_kernels())
    names.emplace_back(kernel->name);
  return names;
}

std::string default_kernel() { return detail::find_kernel("").name; }

}  // namespace juntas
