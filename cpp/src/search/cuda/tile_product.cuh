// The matrix product of one tile, whose operands stream through a ring buffer in shared memory.
#pragma once

#include "search/cuda/gather.cuh"

namespace juntas::detail::cuda {

constexpr int kScanThreads = 256;  // two warpgroups, which have the same left columns
constexpr int kStageCount = 5;

// Code for sm_90 has 227 KB of shared memory. Other code must fit the 99 KB of sm_86 and sm_120.
JUNTAS_HOST_DEVICE constexpr int get_stage_steps(int architecture) {
  return architecture == 90 ? 4 : 2;
}

JUNTAS_HOST_DEVICE constexpr int get_step_bytes(int plane_count) {
  return (kBlockColumns + get_tile_width(plane_count)) / kGroupColumns * plane_count * kUnitBytes;
}

#ifdef __CUDA_ARCH__
constexpr int kStageSteps = get_stage_steps(__CUDA_ARCH__ / 10);
#else
constexpr int kStageSteps = get_stage_steps(80);
#endif

// One thread's part of the product. Its pairs are numbered 4 * right group + 2 * i + j: see
// mma.cuh.
template <int Planes>
class TileProduct {
 public:
  static constexpr int kGroupCount = get_tile_width(Planes) / kGroupColumns / 2;  // per warpgroup
  static constexpr int kPairCount = 4 * kGroupCount;

  // All threads of the block must construct it, and make the same calls.
  __device__ TileProduct(const DeviceBatch& batch, int value_count, DeviceTile tile)
      : batch_(batch),
        tile_(tile),
        offsets_(batch.stratum_offsets +
                 std::size_t(tile.prefix_index) * (batch.cell_count * value_count + 1)),
        step_count_(offsets_[batch.cell_count * value_count]),
        next_end_(offsets_[1]),
        left_(get_planes(tile.left_first)),
        right_(get_planes(tile.right_first)) {
    for (int stage = 0; stage < kStageCount - 2; ++stage) prefetch_stage(stage * kStageSteps);
  }

  __device__ void clear_counts() {
    for_each_count([](int& count) { fence_accumulator(count = 0); });
  }

  // Adds the rows of the next stratum to the counts.
  __device__ void add_stratum() {
    const int end = make_uniform(next_end_);
    // The load has the whole stratum to complete. After the last stratum, it repeats an offset.
    offsets_ += end < step_count_;
    next_end_ = offsets_[1];
    JUNTAS_UNROLL(1)
    for (; step_ < end; ++step_) {
      if (step_ % kStageSteps == 0) acquire_stage();
      const std::uint32_t address = get_address(step_);
      multiply_step(counts_, address, address + kLeftBytes + warpgroup_ * kUnitCount * kUnitBytes);
    }
    wait_for_products<0>();
    for_each_count([](int& count) { fence_accumulator(count); });
  }

  __device__ int get_count(int pair, int left_plane, int right_plane) const {
    return counts_[left_plane][pair / 4 * Planes + right_plane][pair % 4];
  }

  __device__ int get_left_column(int pair) const {
    return tile_.left_first + threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4 + pair / 2 % 2 * 8;
  }
  __device__ int get_right_column(int pair) const {
    return tile_.right_first + (warpgroup_ * kGroupCount + pair / 4) * kGroupColumns +
           threadIdx.x % 4 * 2 + pair % 2;
  }
  // Tiles are aligned to blocks, so they also have pairs that are outside the batch.
  __device__ bool is_in_batch(int pair) const {
    const int left = get_left_column(pair), right = get_right_column(pair);
    return left >= batch_.left_first && left < batch_.left_end && right >= batch_.right_first &&
           right < batch_.right_end && left < right &&
           (batch_.prefix_length == 0 || left > get_prefix()[0]);
  }
  __device__ const int* get_prefix() const {
    return batch_.prefixes + std::size_t(tile_.prefix_index) * batch_.prefix_length;
  }

  // A warp's left columns are in one vector of kLanes columns, and so are its right columns.
  __device__ const std::uint32_t* get_left_margins(int pair) const {
    return get_margins<Planes>(batch_, tile_.prefix_index, to_gathered(get_left_column(0))) +
           pair / 2 % 2 * 8;
  }
  __device__ const std::uint32_t* get_right_margins(int pair) const {
    return get_margins<Planes>(batch_, tile_.prefix_index, to_gathered(get_right_column(0))) +
           pair / 4 * kGroupColumns + pair % 2;
  }
  // Starts loading a cell's margins into the L1 cache, with one 32-byte sector for each lane.
  __device__ void prefetch_margins(int cell) const {
    const int lane = threadIdx.x % 32, cell_size = 2 * (Planes + 1) * kLanes;
    if (8 * lane >= cell_size) return;
    const int offset = cell * cell_size + 8 * lane;
    prefetch_to_l1(get_left_margins(0) - get_left_column(0) % kLanes + offset);
    prefetch_to_l1(get_right_margins(0) - get_right_column(0) % kLanes + offset);
  }

 private:
  static constexpr int kUnitCount = kGroupCount * Planes;
  static constexpr int kLeftBytes = kBlockColumns / kGroupColumns * Planes * kUnitBytes;
  static constexpr int kStepBytes = get_step_bytes(Planes);

  // Shows the compiler that all lanes have the same value, so that wgmma stays asynchronous.
  __device__ static int make_uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

  template <class Visit>
  __device__ void for_each_count(Visit visit) {
    JUNTAS_UNROLL(72)
    for (int i = 0; i < Planes * kUnitCount * 4; ++i)
      visit(counts_[i / (4 * kUnitCount)][i / 4 % kUnitCount][i % 4]);
  }

  __device__ unsigned to_gathered(int column) const {
    const int gap_size = column >= batch_.gap_first * kBlockColumns ? batch_.gap_size : 0;
    return column - (batch_.first_block + gap_size) * kBlockColumns;
  }

  __device__ const std::uint8_t* get_planes(int column) const {
    const unsigned gathered = to_gathered(column);
    const std::size_t block =
        std::size_t(tile_.prefix_index) * batch_.block_count + gathered / kBlockColumns;
    return batch_.planes + block * batch_.max_step_count * kLeftBytes +
           gathered % kBlockColumns / kGroupColumns * Planes * kUnitBytes + 16 * threadIdx.x;
  }

  __device__ static std::uint32_t get_address(unsigned step) {
    return get_shared_address() + step % (kStageCount * kStageSteps) * kStepBytes;
  }

  // Both arguments already include this thread's offset.
  template <int Size>
  __device__ static void copy_bytes(std::uint32_t destination, const std::uint8_t* source) {
    constexpr int kStride = 16 * kScanThreads;
    JUNTAS_UNROLL(2)
    for (int first = 0; first < Size; first += kStride)
      if (first + kStride <= Size || first + 16 * threadIdx.x < Size)
        copy_async(destination + first, source + first);
  }

  __device__ void prefetch_stage(int first_step) const {
    const std::uint32_t address = get_address(first_step) + 16 * threadIdx.x;
    const std::size_t offset = std::size_t(first_step) * kLeftBytes;
    JUNTAS_UNROLL(4)
    for (int i = 0; i < kStageSteps; ++i) {
      if (first_step + i >= step_count_) break;
      const std::uint32_t destination = address + i * kStepBytes;
      copy_bytes<kLeftBytes>(destination, left_ + offset + i * kLeftBytes);
      copy_bytes<kStepBytes - kLeftBytes>(destination + kLeftBytes,
                                          right_ + offset + i * kLeftBytes);
    }
    commit_copies();
  }

  // wgmma may still be reading the previous stage, so the one before that is refilled.
  __device__ void acquire_stage() const {
    wait_for_copies<kStageCount - 3>();
    publish_copies();
    wait_for_products<kStageSteps>();
    __syncthreads();
    prefetch_stage(step_ + (kStageCount - 2) * kStageSteps);
  }

  const DeviceBatch& batch_;
  const DeviceTile tile_;
  const int* offsets_;
  const int step_count_;
  int next_end_;
  const std::uint8_t *const left_, *const right_;
  const int warpgroup_ = make_uniform(threadIdx.x / 128);
  int step_ = 0;
  int counts_[Planes][kUnitCount][4];
};

}  // namespace juntas::detail::cuda
