#pragma once

#include <memory>

#include "search/scan_backend.hpp"

namespace juntas::detail {

// Returns the back end for context.options.device, or null if the CPU must run the search. It
// throws as resolve_device() does, and DeviceError if the device fails its self-check.
std::unique_ptr<ScanBackend> make_device_backend(const ScanContext& context,
                                                 ScanBackend& cpu_backend);

}  // namespace juntas::detail
