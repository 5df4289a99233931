#pragma once

#include <memory>

#include "search/cuda/batch_runner.hpp"

namespace juntas::detail::cuda {

// Returns a back end that counts and screens on the GPU with this index and rescores the survivors
// on the host, or null if the kernels do not support the search. `cpu_backend` ranks any (tile,
// prefix) whose survivors overflow the buffer. Device memory is allocated on first use.
std::unique_ptr<ScanBackend> make_backend(const ScanContext& context, ScanBackend& cpu_backend,
                                          int device_index, const DeviceLimits& limits = {});

}  // namespace juntas::detail::cuda
