// Replaces device.cu in a build without JUNTAS_USE_CUDA.

#include "search/cuda/device.hpp"

namespace juntas::detail::cuda {

std::string check_compatibility(int) {
  return "this build of juntas has no CUDA back end; build it with JUNTAS_USE_CUDA=ON";
}

int count_devices(std::string& reason) {
  reason = check_compatibility(0);
  return 0;
}

std::unique_ptr<Device> open_device(int index) { throw DeviceError(check_compatibility(index)); }

}  // namespace juntas::detail::cuda
