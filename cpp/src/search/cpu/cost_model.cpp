#include "search/cpu/cost_model.hpp"

#include "search/space/tuning.hpp"

namespace juntas::detail {

CostModel::PlaneCost CostModel::estimate_planes(const Tile& tile, const Prefix& prefix,
                                                Counting counting) {
  const Problem& problem = task_.problem;
  const std::optional<Bound>& bound = task_.scoring.bound();
  // Plane counts are useful only if they can screen a subset or score it exactly.
  const bool has_screen = bound || task_.statistics.slices[0].value;
  if (counting == Counting::histogram || !tile.left || !(has_screen || task_.scores_from_counts()))
    return {INFINITY, SparseSide::none};
  blocks_.assign(tile, get_first_pair_column(prefix));
  double strata = static_cast<double>(problem.root.cell_count()) * task_.statistics.channel_count();
  double all_strata = strata;
  for (const int column : prefix) {
    strata *= problem.column(column).planes() + 1;
    all_strata += strata;
  }
  const double count_bytes = has_narrow_counts(problem.row_count()) ? 2 : 4;
  if (all_strata * (batch_size_ + 1) / 2 * static_cast<double>(blocks_.pair_table_size) *
          count_bytes >
      kTableBytes)
    return {INFINITY, SparseSide::none};

  const double rows =
      task_.statistics.slices_per_row *
      static_cast<double>(prefix.empty() ? problem.row_count()
                                         : problem.column(prefix.back()).marked_rows());
  const double runs = strata * static_cast<double>(task_.statistics.slices.size()) /
                      task_.statistics.channel_count();
  double pairs =
      blocks_.counted_vectors * (rows + runs * throughput_.word_rows / 2) * throughput_.row_cycles;
  SparseSide sparse_side = SparseSide::none;
  if (prefix.empty() && (counting == Counting::automatic || counting == Counting::sparse)) {
    // Columns are sorted by plane count first, so either side may be the sparser one.
    const double left = estimate_sparse(*tile.left, *tile.right, strata, runs);
    const double right = estimate_sparse(*tile.right, *tile.left, strata, runs);
    if (std::min(left, right) < (counting == Counting::sparse ? INFINITY : pairs)) {
      pairs = std::min(left, right);
      sparse_side = left <= right ? SparseSide::left : SparseSide::right;
    }
  }
  const double counted = rows * kGatherRowCycles + runs * kRunCycles + pairs;
  if (!has_screen)
    return {counted + blocks_.screened_vectors * strata * kLanes * kExactCountCycles +
                static_cast<double>(tile.count_subsets(prefix)) * kRunCycles,
            sparse_side};

  const bool in_integers = bound && bound->screen == Screen::errors;
  const double factor = in_integers ? 2 : task_.statistics.channel_count() == 2 ? 5 : 10;
  const double slab_bytes = strata * count_bytes * kScreenLanes *
                            static_cast<double>(blocks_.pairs.front().counts_per_lane());
  const double screening = strata * count_bytes / 2 *
                           (throughput_.count_cycles * factor + estimate_spill_cycles(slab_bytes));
  return {counted + blocks_.screened_vectors * screening, sparse_side};
}

// Returns the cycles of sparse counting for a tile with an empty prefix.
double CostModel::estimate_sparse(const ColumnRange& sparse_range, const ColumnRange& dense_range,
                                  double strata, double runs) const {
  const Problem& problem = task_.problem;
  const std::vector<Block>& blocks = layout_.blocks();
  const int end_vector = blocks[dense_range.end_block - 1].end_vector();
  const auto count_strips_from = [&](int block) {
    const int first = blocks[dense_range.first_block].first_vector;
    return (end_vector - first + kLineVectors - 1) / kLineVectors -
           (std::max(first, blocks[block].first_vector) - first) / kLineVectors;
  };
  const double per_row = task_.statistics.slices_per_row;
  const double rows = per_row * static_cast<double>(problem.row_count());
  const double chunks = std::max(runs, runs / 2 + rows / kMaxChunkRows);
  const double width = has_narrow_counts(problem.row_count()) ? 1 : 2;
  const double stored = width * kLineVectors * kStoredCountCycles;
  // Channels updated per row list.
  const double channels = task_.statistics.slices[0].value ? 2 : 1;
  const int all_strips = count_strips_from(dense_range.first_block);

  double cycles = all_strips * rows * kStripRowFactor * throughput_.count_cycles, bytes = 0;
  for (int b = sparse_range.first_block; b < sparse_range.end_block; ++b) {
    const Block& block = blocks[b];
    const int strips = &sparse_range == &dense_range ? count_strips_from(b) : all_strips;
    // Columns are sorted by their set bits, so use the middle column as the block's average.
    const double set_bit_count =
        per_row * (block.end - block.first) *
        static_cast<double>(problem.column((block.first + block.end) / 2).marked_rows());
    const double list_cycles =
        (kListFactor + strips * kSumFactor) * throughput_.count_cycles + strips * channels * stored;
    cycles +=
        set_bit_count * strips * throughput_.line_add_cycles +
        block.plane_count * kLanes *
            (rows * throughput_.scan_row_cycles + chunks * list_cycles + strata * strips * stored);
    bytes += block.plane_count * kLanes * all_strips * kLineVectors * kLanes * 2 * width * strata;
  }
  return bytes * (batch_size_ + 1) / 2 > kTableBytes ? INFINITY : cycles;
}

double CostModel::estimate_setup(const Tile& tile, const Prefix& prefix) const {
  const double row_cycles = kTransposeRowCycles + task_.statistics.slices_per_row * kListRowCycles;
  return static_cast<double>(task_.problem.row_count()) * row_cycles *
         static_cast<double>(tile.count_subsets(prefix)) / task_.problem.subset_count;
}

double CostModel::estimate_histogram(const Tile& tile, const Prefix& prefix) const {
  const Problem& problem = task_.problem;
  const auto rows = static_cast<double>(problem.row_count());
  double cells = static_cast<double>(problem.root.cell_count());
  const auto split = [&](int column) {
    cells = std::min(rows, cells * problem.column(column).levels());
  };
  for (const int column : prefix) split(column);
  split((tile.right->first + tile.right->end) / 2);
  int partition_count = 0;
  if (tile.left) {
    split((tile.left->first + tile.left->end) / 2);
    partition_count = tile.left->end - std::max(tile.left->first, get_first_pair_column(prefix));
  }
  const double passes = (task_.target.has_unweighted_classes() ? 1 : 1.5) * (problem.omit ? 2 : 1);
  double subset_cycles =
      rows * passes * kHistogramRowCycles + cells * task_.target.width * kExactCountCycles;
  if (task_.scoring.supports_row_batches() && !problem.omit)
    subset_cycles = std::min(subset_cycles,
                             rows * kHistogramRowCycles * task_.scoring.optimizations().row_cost);
  return partition_count * (rows * kPartitionRowCycles + 4 * kRunCycles) +
         static_cast<double>(tile.count_subsets(prefix)) * (kRunCycles + subset_cycles);
}

double CostModel::estimate_search() {
  const int length = std::max(0, task_.problem.k - 2);
  const int step = std::max(1, task_.problem.column_count() / 64);
  double total = 0;
  for (TileIterator tiles = task_.problem.make_tile_iterator(layout_.column_ranges());
       tiles.next();) {
    const Tile& tile = tiles.tile();
    const auto estimate_min_cycles = [&](const Prefix& prefix) {
      return std::min(estimate_planes(tile, prefix).cycles, estimate_histogram(tile, prefix));
    };
    if (length == 0) total += estimate_min_cycles({});
    // There are too many prefixes to enumerate, so sample the highest column every `step`, and
    // space the other columns evenly below it.
    Prefix prefix(length);
    for (int first = length - 1; length > 0; first += step) {
      for (int i = 0; i < length; ++i) prefix[i] = (first + 1) * (length - i) / length - 1;
      if (tile.count_subsets(prefix) == 0) break;
      total += (binomial(first + step, length) - (first < length ? 0 : binomial(first, length))) *
               estimate_min_cycles(prefix);
    }
  }
  return total;
}

double CostModel::estimate_bytes(const RowMajorCache& cache, int thread_count) {
  const Problem& problem = task_.problem;
  const auto rows = static_cast<double>(problem.row_count());
  double packed = 0;
  for (int position = 0; position < problem.samples.columns(); ++position)
    packed += problem.samples.column(position).planes() * rows / 8 + kColumnBytes;
  const double shared_bytes =
      packed + rows * (task_.target.has_unweighted_classes() ? kRowBytes : 3 * kRowBytes);
  if (problem.k == 0) return shared_bytes;

  // Each thread holds pair counts and row lists for each stage, a panel, and one CellTable.
  const double count_bytes = has_narrow_counts(problem.row_count()) ? 2 : 4;
  const int vectors = layout_.blocks().back().end_vector() - layout_.blocks().front().first_vector;
  const double tile_columns = std::min(layout_.tile_side(), vectors) * kLanes;
  const int levels = problem.column(problem.column_count() / 2).planes() + 1;
  const double strata =
      problem.estimate_cell_count(problem.k - 2) * task_.statistics.channel_count();
  const double one_block = kLanes * (levels - 1);
  const bool planes_fit = strata * one_block * one_block * count_bytes <= kTableBytes;
  if (!planes_fit) return shared_bytes + thread_count * rows * kHistogramRowBytes * problem.k;
  const double thread_bytes =
      std::min(kTableBytes, strata * tile_columns * tile_columns * count_bytes) +
      rows * task_.statistics.slices_per_row * (4 + 4 * levels) * std::max(1, problem.k - 2) +
      std::min<double>(rows, kPanelRows) * tile_columns / 4 + rows * (8 + problem.k);
  return shared_bytes + cache.estimate_bytes(thread_count) + thread_count * thread_bytes;
}

}  // namespace juntas::detail
