#include "search/cuda/batch_runner.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace juntas::detail::cuda {
namespace {

constexpr double kUsedMemoryFraction = 0.9;
constexpr double kMaxWorkspaceBytes = 2e9, kMaxTransferBytes = 32 << 20;
constexpr double kMaxTileCount = 1 << 20;
// A survivor without counts costs the host a pass over the rows, so the cutoff must tighten sooner.
constexpr double kMaxSurvivorsWithoutCounts = 1 << 16;
constexpr int kMaxPrefixCount = 4096;
// Each stored tile of an unfinished region is a separate range in a checkpoint.
constexpr std::int64_t kMaxStoredTileCount = 1024;
// Screening a cell of the prefix takes about as long as counting this many rows.
constexpr double kScreenRowsPerCell = 2000;
// Consecutive tiles cover this many left blocks, so that concurrent ones share the L2 cache.
constexpr int kRasterHeight = 12;

// The blocks that cover the left and the right columns, with any gap between the two.
struct BlockRange {
  explicit BlockRange(const PairRange& pairs)
      : first(pairs.left_first / kBlockColumns),
        gap_first((pairs.left_end - 1) / kBlockColumns + 1),
        gap_size(std::max(0, pairs.right_first / kBlockColumns - gap_first)),
        count((pairs.right_end - 1) / kBlockColumns + 1 - first - gap_size) {}

  int first, gap_first, gap_size, count;
};

// The bytes that one prefix takes in each array of DeviceBatch.
struct WorkspaceSizes {
  WorkspaceSizes(const ProblemShape& shape, std::size_t block_count)
      : planes(block_count * shape.get_max_step_count() * kStepRows * 8 * shape.plane_count),
        margins(block_count * kBlockColumns * shape.cell_count * 8 * (shape.plane_count + 1)),
        row_indices(std::size_t{4} * shape.get_max_step_count() * kStepRows),
        cell_totals(8 * shape.cell_count),
        stratum_offsets(4 * (shape.cell_count * shape.value_count + 1)) {}

  std::size_t compute_total() const {
    return planes + margins + row_indices + cell_totals + stratum_offsets;
  }

  std::size_t planes, margins, row_indices, cell_totals, stratum_offsets;
};

}  // namespace

MemoryPlan::MemoryPlan(const ScanContext& context, const ProblemShape& shape,
                       const DeviceLimits& limits, const std::string& device_name,
                       std::size_t free_bytes, int multiprocessor_count) {
  const auto to_double = [](auto integer) { return static_cast<double>(integer); };
  const auto to_size = [](double min_size, std::initializer_list<double> max_sizes) {
    return static_cast<std::size_t>(std::max(min_size, std::min(max_sizes)));
  };
  const double budget =
      std::min(kUsedMemoryFraction * to_double(free_bytes), to_double(limits.memory_bytes));
  int range_blocks = 0;  // the most that one side of a stored tile overlaps
  for (const ColumnRange& range : context.layout.column_ranges())
    range_blocks = std::max(range_blocks, (range.end - range.first - 1) / kBlockColumns + 2);
  const int min_block_count = std::min(shape.block_count, 2 * range_blocks);
  const double prefix_count = std::min<double>(
      kMaxPrefixCount, binomial(context.problem.column_count(), shape.prefix_length));

  const auto count_workspace_bytes = [&](int block_count) {
    return to_double(WorkspaceSizes(shape, block_count).compute_total());
  };
  workspace_bytes = to_size(
      count_workspace_bytes(min_block_count),
      {kMaxWorkspaceBytes, budget / 4, prefix_count * count_workspace_bytes(shape.block_count)});

  const double tile_counts =
      kBlockColumns * get_tile_width(shape.plane_count) * shape.plane_count * shape.plane_count;
  const double tile_rows =
      to_double(shape.get_max_step_count()) * kStepRows + kScreenRowsPerCell * shape.cell_count;
  max_tile_count = to_size(
      2.0 * range_blocks * range_blocks,
      {kMaxTileCount, limits.batch_bit_operations / (tile_counts * tile_rows),
       budget / 32 / sizeof(DeviceTile), 2 * prefix_count * shape.block_count * shape.block_count});
  tile_count_words = static_cast<std::size_t>(2 * tile_counts * shape.cell_count);
  thread_block_count =
      static_cast<int>(to_size(1, {to_double(multiprocessor_count), to_double(max_tile_count),
                                   budget / 8 / to_double(4 * tile_count_words)}));

  const double transfer_bytes = std::min(kMaxTransferBytes, budget / 16);
  survivor_capacity =
      to_size(1, {to_double(limits.survivor_count), context.problem.subset_count,
                  transfer_bytes / (4 * shape.record_size),
                  shape.record_size == kRecordHeaderSize ? kMaxSurvivorsWithoutCounts : INFINITY});
  const double slot_bytes = to_double(shape.get_slot_bytes());
  staging_count =
      static_cast<int>(to_size(1, {to_double(shape.block_count), transfer_bytes / slot_bytes}));

  const double other_bytes =
      staging_count * slot_bytes +
      to_double(workspace_bytes + 2 * max_tile_count * sizeof(DeviceTile) +
                4 * (thread_block_count * tile_count_words + survivor_capacity * shape.record_size +
                     kMaxPrefixCount * shape.prefix_length + shape.block_count) +
                TargetTables::estimate_bytes(shape));
  slot_count = static_cast<int>(
      to_size(0, {to_double(shape.block_count), (budget - other_bytes) / slot_bytes}));
  const int min_slot_count = std::min(shape.block_count, min_block_count + shape.prefix_length);
  if (slot_count >= min_slot_count) return;
  const auto format_size = [](double bytes) {
    return std::to_string(std::llround(std::ceil(bytes / 1e6))) + " MB";
  };
  throw DeviceError("device " + device_name + " is out of memory: a search of " +
                    std::to_string(shape.row_count) + " rows needs " +
                    format_size(other_bytes + min_slot_count * slot_bytes) + ", and " +
                    format_size(budget) + " are available");
}

BatchRunner::BatchRunner(std::unique_ptr<Device> device, const ScanContext& context,
                         const ProblemShape& shape, const MemoryPlan& plan)
    : device_(std::move(device)),
      shape_(shape),
      plan_(plan),
      planner_(context.problem, context.layout),
      cache_(*device_, context, shape, plan.slot_count, plan.staging_count),
      tables_(*device_, context.problem, shape),
      workspace_(*device_, plan.workspace_bytes),
      prefixes_(*device_, kMaxPrefixCount * shape.prefix_length + 1),
      tiles_(*device_, plan.max_tile_count),
      flagged_tiles_(*device_, plan.max_tile_count),
      counters_(*device_, 1),
      pair_counts_(*device_, plan.thread_block_count * plan.tile_count_words),
      device_records_(*device_, plan.survivor_capacity * shape.record_size) {}

void BatchRunner::preload_table(const StopFlag& stop) {
  if (plan_.slot_count < shape_.block_count) return;
  std::vector<int> blocks(shape_.block_count);
  std::iota(blocks.begin(), blocks.end(), 0);
  cache_.load_blocks(blocks, stop);
}

PairRange BatchRunner::get_device_pairs(const Region& region, const Prefix& prefix) const {
  const PairRange pairs = planner_.get_pairs(region, prefix);
  const int offset = shape_.column_offset;
  return {pairs.left_first + offset, pairs.left_end + offset, pairs.right_first + offset,
          pairs.right_end + offset};
}

bool BatchRunner::fits_buffers(const Region& region) const {
  const PairRange pairs = get_device_pairs(region, planner_.get_prefix(region.first_rank));
  const BlockRange blocks(pairs);
  const int width = get_tile_width(shape_.plane_count);
  const std::size_t left_count = blocks.gap_first - blocks.first,
                    right_count = (pairs.right_end - 1) / width - pairs.right_first / width + 1;
  return region.count_tiles() <= kMaxStoredTileCount &&
         left_count * right_count <= plan_.max_tile_count &&
         std::min(shape_.block_count, blocks.count + shape_.prefix_length) <= plan_.slot_count &&
         WorkspaceSizes(shape_, blocks.count).compute_total() <= plan_.workspace_bytes;
}

Batch BatchRunner::make_batch(const Region& region, double max_subset_count) const {
  Prefix prefix = planner_.get_prefix(region.first_rank);
  Batch batch;
  batch.pairs = get_device_pairs(region, prefix);
  const int block_count = BlockRange(batch.pairs).count;
  const auto max_prefix_count = std::min<std::uint64_t>(
      {region.end_rank - region.first_rank, kMaxPrefixCount,
       plan_.workspace_bytes / WorkspaceSizes(shape_, block_count).compute_total()});
  const bool is_streaming = plan_.slot_count < shape_.block_count;
  std::set<int> prefix_blocks;
  for (std::uint64_t index = 0; index < max_prefix_count; ++index, advance(prefix)) {
    const PairRange pairs = get_device_pairs(region, prefix);
    const std::size_t tile_count = batch.tiles.size();
    append_tiles(pairs, batch.prefix_count, batch.tiles);
    if (is_streaming)
      for (const int column : prefix)
        prefix_blocks.insert((column + shape_.column_offset) / kBlockColumns);
    if (index > 0 &&
        (batch.tiles.size() > plan_.max_tile_count ||
         static_cast<double>(batch.subset_count + pairs.count_pairs()) > max_subset_count ||
         block_count + static_cast<int>(prefix_blocks.size()) > plan_.slot_count)) {
      batch.tiles.resize(tile_count);
      break;
    }
    for (const int column : prefix) batch.prefixes.push_back(column + shape_.column_offset);
    ++batch.prefix_count;
    batch.subset_count += pairs.count_pairs();
  }
  return batch;
}

void BatchRunner::append_tiles(const PairRange& pairs, int prefix_index,
                               std::vector<DeviceTile>& tiles) const {
  constexpr int kBandColumns = kRasterHeight * kBlockColumns;
  const int width = get_tile_width(shape_.plane_count);
  for (int band = pairs.left_first / kBlockColumns * kBlockColumns; band < pairs.left_end;
       band += kBandColumns) {
    for (int right = std::max(band, pairs.right_first / width * width); right < pairs.right_end;
         right += width) {
      const int last_right = std::min(right + width, pairs.right_end) - 1;
      const int left_end = std::min({band + kBandColumns, pairs.left_end, last_right});
      for (int left = band; std::max(left, pairs.left_first) < left_end; left += kBlockColumns)
        tiles.push_back({prefix_index, left, right});
    }
  }
}

DeviceBatch BatchRunner::load_batch(const Batch& batch, const StopFlag& stop) {
  const BlockRange range(batch.pairs);
  std::vector<int> blocks;
  for (int block = range.first; block < range.first + range.count; ++block)
    blocks.push_back(block < range.gap_first ? block : block + range.gap_size);
  for (const int column : batch.prefixes) blocks.push_back(column / kBlockColumns);
  cache_.load_blocks(blocks, stop);

  DeviceBatch loaded{};
  loaded.prefixes = prefixes_.assign(*device_, batch.prefixes);
  loaded.prefix_count = batch.prefix_count;
  loaded.prefix_length = shape_.prefix_length;
  loaded.left_first = batch.pairs.left_first;
  loaded.left_end = batch.pairs.left_end;
  loaded.right_first = batch.pairs.right_first;
  loaded.right_end = batch.pairs.right_end;
  loaded.tiles = tiles_.assign(*device_, batch.tiles);
  loaded.tile_count = static_cast<int>(batch.tiles.size());
  loaded.first_block = range.first;
  loaded.block_count = range.count;
  loaded.gap_first = range.gap_first;
  loaded.gap_size = range.gap_size;
  loaded.cell_count = shape_.cell_count;
  loaded.max_step_count = shape_.get_max_step_count();

  const WorkspaceSizes sizes(shape_, range.count);
  std::uint8_t* next = workspace_.data();
  const auto take_array = [&](auto*& array, std::size_t bytes_per_prefix) {
    array = reinterpret_cast<std::remove_reference_t<decltype(array)>>(next);
    next += bytes_per_prefix * batch.prefix_count;
  };
  take_array(loaded.planes, sizes.planes);  // first, since it needs the strictest alignment
  take_array(loaded.margins, sizes.margins);
  take_array(loaded.row_indices, sizes.row_indices);
  take_array(loaded.cell_totals, sizes.cell_totals);
  take_array(loaded.stratum_offsets, sizes.stratum_offsets);
  return loaded;
}

const std::vector<std::uint32_t>* BatchRunner::run_batch(const Batch& batch,
                                                         const Ranking& ranking) {
  const DeviceBatch loaded = load_batch(batch, ranking.stop);
  const DeviceOutput output{counters_.data(),
                            device_records_.data(),
                            static_cast<std::uint32_t>(plan_.survivor_capacity),
                            shape_.record_size,
                            flagged_tiles_.data(),
                            pair_counts_.data(),
                            plan_.thread_block_count};
  device_->scan_batch(cache_.get_table(), target_, loaded, tables_.make_screen(ranking), output);
  DeviceCounters counters;
  device_->download(&counters, counters_.data(), sizeof counters);
  if (counters.survivor_count > output.capacity) return nullptr;
  records_.resize(std::size_t{counters.survivor_count} * shape_.record_size);
  device_->download(records_.data(), output.records, records_.size() * sizeof(std::uint32_t));
  return &records_;
}

}  // namespace juntas::detail::cuda
