#include "search/cpu/histogram_counter.hpp"

#include <type_traits>

#include "search/space/tuning.hpp"

namespace juntas::detail {

HistogramCounter::HistogramCounter(Ranking& ranking)
    : ranking_(ranking), problem_(ranking.task.problem), target_(ranking.task.target) {}

void HistogramCounter::search(const Tile& tile, const Prefix& prefix) {
  columns_ = prefix;
  if (!tile.left) return search_last(tile.right->first, tile.right->end);
  columns_.push_back(0);
  const int end = std::min(tile.left->end, tile.right->end - 1);
  for (int left = std::max(tile.left->first, get_first_pair_column(prefix)); left < end; ++left) {
    columns_.back() = left;
    search_last(std::max(tile.right->first, left + 1), tile.right->end);
  }
}

// Builds a CellTable per subset. Used if the criterion needs the complete table, or if the
// partition's row lists would not fit in cache.
void HistogramCounter::tabulate_last(int first, int end) {
  const Task& task = ranking_.task;
  const Loss parent_loss = task.by_gain ? task.compute_loss(positions_) : 0;
  std::vector<int> subset;
  for (int last = first; last < end; ++last) {
    ranking_.stop.check();
    insert_position(positions_, problem_.positions[last], subset);
    ranking_.submit(task.compute_loss(subset), parent_loss, positions_, problem_.positions[last]);
    ranking_.add_ranked_count(1);
  }
}

// Ranks the subsets formed by columns_ and each column in [first, end).
void HistogramCounter::search_last(int first, int end) {
  ranking_.get_sorted_positions(columns_, positions_);
  const bool has_many_rows =
      problem_.row_count() > kMaxPartitionedRows &&
      problem_.estimate_cell_count(problem_.k) * target_.width < kHistogramCounts;
  if (has_many_rows || !ranking_.task.scoring.is_sum_over_cells()) return tabulate_last(first, end);
  const Partition& partition = partition_rows();
  Loss parent_loss = 0;
  if (ranking_.task.by_gain) {
    one_level_.resize(problem_.row_count());
    parent_loss = compute_loss(partition, one_level_.data(), 1, 1);
  }
  for (int last = first; last < end; ++last) {
    ranking_.stop.check();
    const PackedColumn& column = problem_.column(last);
    ranking_.submit(compute_loss(partition, get_row_levels(last), column.levels(),
                                 problem_.count_retained_levels(column)),
                    parent_loss, positions_, problem_.positions[last]);
    ranking_.add_ranked_count(1);
  }
}

// The pointer is valid until the next call.
const std::uint8_t* HistogramCounter::get_row_levels(int column) {
  if (unpacked_.empty()) {
    const std::size_t reused = problem_.k > 1 ? std::min(problem_.column_count(), 4096) : 1;
    unpacked_.resize(std::clamp<std::size_t>(kUnpackedBytes / problem_.row_count(), 1, reused));
  }
  Unpacked& bucket = unpacked_[column % unpacked_.size()];
  if (bucket.column != column) {
    bucket.levels.resize(problem_.row_count());
    problem_.column(column).unpack(bucket.levels.data());
    bucket.column = column;
  }
  return bucket.levels.data();
}

// Partitions the rows by columns_, reusing the partitions of its unchanged leading columns.
const Partition& HistogramCounter::partition_rows() {
  partitions_.resize(columns_.size());
  for (std::size_t depth = count_common_prefix(columns_, partition_columns_);
       depth < columns_.size(); ++depth) {
    ranking_.stop.check();
    const int column = columns_[depth];
    partitions_[depth].refine(depth ? partitions_[depth - 1] : problem_.root,
                              get_row_levels(column),
                              problem_.count_retained_levels(problem_.column(column)));
  }
  partition_columns_ = columns_;
  const Partition& partition = columns_.empty() ? problem_.root : partitions_.back();
  entry_class_.resize(partition.rows.size());
  for (std::size_t entry = 0; entry < entry_class_.size(); ++entry)
    entry_class_[entry] = target_.row_class[partition.rows[entry]];
  return partition;
}

const std::int64_t* HistogramCounter::compute_margins(const Partition& partition,
                                                      const std::uint8_t* row_levels,
                                                      int retained_levels) {
  if (!problem_.omit) return target_.totals.data();
  margins_.assign(target_.width, 0);
  for (const std::uint32_t row : partition.rows)
    if (row_levels[row] < retained_levels) target_.add(row, margins_.data());
  return margins_.data();
}

// For two classes and few rows per cell. Cells are processed in batches whose counts fit in L1.
Loss HistogramCounter::compute_loss_by_rows(const Partition& partition,
                                            const std::uint8_t* row_levels, int level_count) {
  const std::size_t stride = 2 * level_count,
                    batch = std::max<std::size_t>(1, 2 * kHistogramCounts / stride);
  row_counts_.resize(std::max(row_counts_.size(), batch * stride));
  std::uint32_t* const counts = row_counts_.data();
  Scoring::Sum sum(ranking_.task.scoring, target_.totals.data());
  for (std::size_t first = 0; first < partition.cell_count(); first += batch) {
    const std::size_t end = std::min(first + batch, partition.cell_count());
    std::fill_n(counts, (end - first) * stride, 0);
    sum.add(RowBatch{partition.rows.data(), partition.cell.data(), entry_class_.data(), row_levels,
                     partition.starts[first], partition.starts[end], first, stride, counts});
  }
  return sum.compute_loss();
}

// Cells are processed in batches whose histogram fits in L1. A *bucket* is one cell of `partition`
// combined with one level of the last column.
Loss HistogramCounter::compute_loss(const Partition& partition, const std::uint8_t* row_levels,
                                    int level_count, int retained_levels) {
  const Scoring& scoring = ranking_.task.scoring;
  const std::size_t bucket_count = partition.cell_count() * level_count,
                    entries = partition.rows.size();
  if (scoring.supports_row_batches() && !problem_.omit && entries < 8 * bucket_count &&
      bucket_count < 16 * entries)
    return compute_loss_by_rows(partition, row_levels, level_count);
  const std::size_t batch = std::max<std::size_t>(
      1, std::min(kHistogramCounts / (level_count * target_.width), partition.cell_count()));
  if (is_touched_.size() < batch * level_count) {
    sums_.resize(batch * level_count * target_.width);
    is_touched_.resize(batch * level_count);
    touched_.resize(batch * level_count + 1);
  }
  const std::uint32_t *rows = partition.rows.data(), *cell = partition.cell.data();
  std::int64_t* sums = sums_.data();
  std::uint32_t* touched = touched_.data();
  std::uint16_t* is_touched = is_touched_.data();

  const auto run = [&](auto width, auto add_entry) {
    Scoring::Sum sum(scoring, compute_margins(partition, row_levels, retained_levels));
    for (std::size_t first = 0; first < partition.cell_count(); first += batch) {
      const std::size_t cells = std::min(batch, partition.cell_count() - first);
      const std::size_t first_entry = partition.starts[first],
                        end_entry = partition.starts[first + cells];
      const auto count = [&](std::size_t entry) {
        const std::size_t bucket = row_levels[rows[entry]] * cells + cell[entry] - first;
        add_entry(entry, sums + bucket * width);
        return bucket;
      };
      // Buckets from this index on hold the omitted rows.
      const std::size_t retained_buckets = cells * retained_levels;
      if (cells * level_count <= end_entry - first_entry) {
        for (std::size_t entry = first_entry; entry < end_entry; ++entry) count(entry);
        sum.add(CellSums{sums, retained_buckets});
        std::fill_n(sums, cells * level_count * width, 0);
        continue;
      }
      // Most buckets stay empty, so record the non-empty ones and visit only those.
      std::size_t occupied = 0;
      for (std::size_t entry = first_entry; entry < end_entry; ++entry) {
        const std::size_t bucket = count(entry);
        touched[occupied] = static_cast<std::uint32_t>(bucket);
        occupied += !is_touched[bucket];
        is_touched[bucket] = 1;
      }
      std::uint32_t* const end = touched + occupied;
      const auto is_retained = [&](std::uint32_t bucket) { return bucket < retained_buckets; };
      const std::uint32_t* const retained_end =
          retained_levels < level_count ? std::partition(touched, end, is_retained) : end;
      sum.add(CellSums{sums, static_cast<std::size_t>(retained_end - touched), touched});
      for (const std::uint32_t* bucket = touched; bucket < end; ++bucket) {
        for (int i = 0; i < width; ++i) sums[*bucket * width + i] = 0;
        is_touched[*bucket] = 0;
      }
    }
    return sum.compute_loss();
  };

  if (!target_.has_unweighted_classes())
    return run(target_.width,
               [&](std::size_t entry, std::int64_t* to) { target_.add(rows[entry], to); });
  const auto add_one = [entry_class = entry_class_.data()](std::size_t entry, std::int64_t* to) {
    ++to[entry_class[entry]];
  };
  return target_.width == 2 ? run(std::integral_constant<int, 2>{}, add_one)
                            : run(target_.width, add_one);
}

}  // namespace juntas::detail
