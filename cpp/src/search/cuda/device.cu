// Implements Device with the CUDA runtime. The tests also compile this file against an emulator.
#include <cuda_runtime.h>

#include <algorithm>
#include <type_traits>

#include "search/cuda/device.hpp"
#include "search/cuda/scan.cuh"

namespace juntas::detail::cuda {
namespace {

constexpr int kMinMajorVersion = 8;
constexpr int kMinGatherWarps = 16384;  // rows are split among warps until there are this many

int divide_up(int dividend, int divisor) { return (dividend + divisor - 1) / divisor; }

// Calls visit(std::integral_constant<int, plane_count>).
template <class Visit>
void dispatch_planes(int plane_count, Visit visit) {
  if (plane_count == 1) visit(std::integral_constant<int, 1>{});
  if (plane_count == 2) visit(std::integral_constant<int, 2>{});
  if (plane_count == 3) visit(std::integral_constant<int, 3>{});
}

class RuntimeDevice final : public Device {
 public:
  explicit RuntimeDevice(int index) : index_(index) {
    make_current();
    check_status(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  }
  ~RuntimeDevice() override {
    cudaSetDevice(index_);
    cudaStreamDestroy(stream_);
  }

  void make_current() override { check_status(cudaSetDevice(index_), "creating a context"); }

  std::size_t get_free_bytes() override {
    std::size_t free_bytes, total_bytes;
    check_status(cudaMemGetInfo(&free_bytes, &total_bytes), "querying its memory");
    return free_bytes;
  }

  int get_multiprocessor_count() override {
    int count;
    check_status(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, index_),
                 "querying its attributes");
    return count;
  }

  std::shared_ptr<void> allocate(std::size_t size) override {
    void* memory = nullptr;
    check_status(cudaMalloc(&memory, size), "allocating " + std::to_string(size) + " bytes");
    return {memory, [index = index_](void* pointer) { cudaSetDevice(index), cudaFree(pointer); }};
  }

  std::shared_ptr<void> allocate_pinned(std::size_t size) override {
    void* memory = nullptr;
    check_status(cudaMallocHost(&memory, size),
                 "allocating " + std::to_string(size) + " bytes of pinned host memory");
    return {memory,
            [index = index_](void* pointer) { cudaSetDevice(index), cudaFreeHost(pointer); }};
  }

  void upload(void* destination, const void* source, std::size_t size) override {
    if (size == 0) return;
    check_status(cudaMemcpyAsync(destination, source, size, cudaMemcpyHostToDevice, stream_),
                 "uploading");
    synchronize();  // CUDA does not guarantee that it has read a pageable `source` on return
  }

  void download(void* destination, const void* source, std::size_t size) override {
    if (size == 0) return;
    check_status(cudaMemcpyAsync(destination, source, size, cudaMemcpyDeviceToHost, stream_),
                 "running kernels");
    synchronize();
  }

  void synchronize() override { check_status(cudaStreamSynchronize(stream_), "running kernels"); }

  void store_block(const DeviceTable& table, int slot, const void* columns) override {
    dispatch_planes(table.plane_count, [&](auto planes) {
      launch(transpose_columns<planes()>, table.padded_row_count / kStepRows, kStepRows, 0, table,
             slot, static_cast<const std::uint32_t*>(columns));
    });
  }

  void scan_batch(const DeviceTable& table, const DeviceTarget& target, const DeviceBatch& batch,
                  const DeviceScreen& screen, const DeviceOutput& output) override {
    clear_memory(output.counters, sizeof(DeviceCounters));
    dispatch_planes(table.plane_count, [&](auto planes) {
      constexpr int kPlanes = planes();
      gather_batch<kPlanes>(table, target, batch);
      if (!table.omits_missing)
        screen_batch<kPlanes, false>(table, target, batch, screen, output);
      else if constexpr (kPlanes > 1)
        screen_batch<kPlanes, true>(table, target, batch, screen, output);
    });
  }

 private:
  void check_status(cudaError_t status, const std::string& operation) const {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // resets the error, which would otherwise fail the next launch
    throw DeviceError("device cuda:" + std::to_string(index_) + " failed while " + operation +
                      ": " + cudaGetErrorString(status));
  }

  void clear_memory(void* memory, std::size_t size) {
    check_status(cudaMemsetAsync(memory, 0, size, stream_), "clearing memory");
  }

  template <class Function, class... Arguments>
  void launch(Function kernel, dim3 grid, int thread_count, int shared_bytes,
              const Arguments&... arguments) {
    launch_kernel(kernel, grid, thread_count, shared_bytes, stream_, arguments...);
    check_status(cudaGetLastError(), "launching a kernel");
  }

  // Launches a kernel that uses TileProduct<plane_count>.
  template <class Function, class... Arguments>
  void launch_product(Function kernel, int plane_count, int thread_block_count,
                      const Arguments&... arguments) {
    cudaFuncAttributes attributes;
    check_status(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    const int shared_bytes =
        kStageCount * get_stage_steps(attributes.ptxVersion) * get_step_bytes(plane_count);
    check_status(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "reserving shared memory");
    launch(kernel, thread_block_count, kScanThreads, shared_bytes, arguments...);
  }

  template <int Planes>
  void gather_batch(const DeviceTable& table, const DeviceTarget& target,
                    const DeviceBatch& batch) {
    const std::size_t warp_count =
        std::size_t(batch.prefix_count) * batch.cell_count * batch.block_count;
    clear_memory(batch.margins,
                 warp_count * kBlockColumns * 2 * (Planes + 1) * sizeof(std::uint32_t));
    launch(partition_rows<Planes>, batch.prefix_count, kPartitionThreads, 0, table, target, batch);
    const int split_count = std::min(static_cast<int>(kMinGatherWarps / warp_count) + 1,
                                     divide_up(table.row_count, batch.cell_count * 4 * kWarpRows));
    const dim3 grid(divide_up(batch.block_count * split_count, kGatherWarps), batch.cell_count,
                    batch.prefix_count);
    launch(gather_planes<Planes>, grid, 32 * kGatherWarps, 0, table, target, batch, split_count);
  }

  template <int Planes, bool Omits>
  void screen_batch(const DeviceTable& table, const DeviceTarget& target, const DeviceBatch& batch,
                    const DeviceScreen& screen, const DeviceOutput& output) {
    void (*flag_kernel)(DeviceBatch, Threshold, DeviceOutput) = nullptr;
    if (target.has_classes && !screen.keeps_all && table.row_count <= kMaxFlaggedRows) {
      if (screen.classes.quick_test_count > 1) flag_kernel = flag_tiles<Planes, Omits, GainTerm>;
      // No criterion has just the first quick test where rows are omitted.
      if constexpr (!Omits)
        if (screen.classes.quick_test_count == 1)
          flag_kernel = flag_tiles<Planes, Omits, TwoClassSecantTerm>;
    }
    if (flag_kernel)
      launch_product(flag_kernel, Planes, batch.tile_count, batch, screen.classes, output);
    launch_product(screen_tiles<Planes, Omits>, Planes,
                   std::min(batch.tile_count, output.thread_block_count), target, batch, screen,
                   output, flag_kernel != nullptr);
  }

  const int index_;
  cudaStream_t stream_{};
};

}  // namespace

int count_devices(std::string& reason) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  reason = status == cudaErrorInsufficientDriver
               ? "no NVIDIA driver that supports CUDA " + std::to_string(CUDART_VERSION / 1000) +
                     " is installed"
               : std::string("the NVIDIA driver reports: ") +
                     cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
  return 0;
}

std::string check_compatibility(int index) {
  int major_version = 0;
  const cudaError_t status =
      cudaDeviceGetAttribute(&major_version, cudaDevAttrComputeCapabilityMajor, index);
  if (status != cudaSuccess) return cudaGetErrorString(cudaGetLastError());
  if (major_version >= kMinMajorVersion) return "";
  return "its compute capability is " + std::to_string(major_version) + ".x; expected " +
         std::to_string(kMinMajorVersion) + ".0 or later";
}

std::unique_ptr<Device> open_device(int index) { return std::make_unique<RuntimeDevice>(index); }

}  // namespace juntas::detail::cuda
