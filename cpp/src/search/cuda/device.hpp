// The interface between the host code and the CUDA runtime. device.cu implements it; a build
// without JUNTAS_USE_CUDA has device_absent.cpp instead.
#pragma once

#include <memory>
#include <string>

#include "juntas/runtime.hpp"
#include "search/cuda/batch.hpp"

namespace juntas::detail::cuda {

// One stream on one GPU. Operations run in order, and failures throw DeviceError.
class Device {
 public:
  virtual ~Device() = default;

  // Must precede a thread's other calls.
  virtual void make_current() = 0;
  virtual std::size_t get_free_bytes() = 0;
  virtual int get_multiprocessor_count() = 0;

  virtual std::shared_ptr<void> allocate(std::size_t size) = 0;
  virtual std::shared_ptr<void> allocate_pinned(std::size_t size) = 0;
  // Both copies are complete on return, so the host memory may then be changed or freed.
  virtual void upload(void* destination, const void* source, std::size_t size) = 0;
  virtual void download(void* destination, const void* source, std::size_t size) = 0;
  virtual void synchronize() = 0;

  // Writes `columns`, which is [column][plane][padded_row_count bits], to a slot of the table.
  virtual void store_block(const DeviceTable& table, int slot, const void* columns) = 0;
  // Counts and screens the batch, and writes its survivors to `output`.
  virtual void scan_batch(const DeviceTable& table, const DeviceTarget& target,
                          const DeviceBatch& batch, const DeviceScreen& screen,
                          const DeviceOutput& output) = 0;
};

// Returns the number of GPUs that the driver reports. If that is 0, it sets `reason`.
int count_devices(std::string& reason);
// Returns why the kernels cannot run on the GPU with this index, or "" if they can.
std::string check_compatibility(int index);
std::unique_ptr<Device> open_device(int index);

template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  DeviceArray(Device& device, std::size_t size) : memory_(device.allocate(size * sizeof(T))) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  // The array must have room for `values`.
  template <class Container>
  T* assign(Device& device, const Container& values) const {
    device.upload(data(), values.data(), values.size() * sizeof(T));
    return data();
  }

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace juntas::detail::cuda
