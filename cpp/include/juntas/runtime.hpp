// Threads and instruction sets available to this process.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace juntas {

/// Threading and cancellation for a long call. Results do not depend on the thread count.
struct Execution {
  int threads = 0;  ///< 0 selects default_threads()
  /// Called frequently on the calling thread, so it should be cheap. To cancel the call, throw an
  /// exception such as Cancelled. It is rethrown after all worker threads have stopped.
  std::function<void()> poll;
};

/// Returns the kernels that this CPU supports, fastest first, out of "avx512", "avx2", "neon" and
/// "baseline".
std::vector<std::string> available_kernels();

/// Returns the kernel named by the environment variable JUNTAS_FORCE_KERNEL, or else the fastest
/// available one. Throws std::invalid_argument if the named kernel is unknown or unsupported.
std::string default_kernel();

/// A GPU is absent, is out of memory, or has failed. The completed work of a search is retained.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Returns "cpu", followed by "cuda:N" for each GPU that this build can use.
std::vector<std::string> available_devices();

/// Returns the entry of available_devices() that `name` refers to; "cuda" means "cuda:0". Throws
/// std::invalid_argument if the name is malformed, and DeviceError with the reason if the
/// device is not available.
std::string resolve_device(const std::string& name);

/// Returns the number of cores available to this process: the minimum of its CPU affinity count,
/// its cgroup CPU quotas (read once, at the first call) and OMP_NUM_THREADS, which joblib and Dask
/// set in their workers.
int default_threads();

}  // namespace juntas
