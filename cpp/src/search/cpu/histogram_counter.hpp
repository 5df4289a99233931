#pragma once

#include <cstdint>
#include <vector>

#include "search/select/ranking.hpp"
#include "search/space/work_queue.hpp"

namespace juntas::detail {

// Ranks subsets one at a time by iterating over the rows. Empty cells cost nothing, so it is used
// when cells outnumber rows, and when there is only one free column.
class HistogramCounter {
 public:
  explicit HistogramCounter(Ranking& ranking);

  void search(const Tile& tile, const Prefix& prefix);

 private:
  const std::uint8_t* get_row_levels(int column);
  void search_last(int first, int end);
  void tabulate_last(int first, int end);
  const Partition& partition_rows();
  const std::int64_t* compute_margins(const Partition& partition, const std::uint8_t* row_levels,
                                      int retained_levels);
  Loss compute_loss(const Partition& partition, const std::uint8_t* row_levels, int level_count,
                    int retained_levels);
  Loss compute_loss_by_rows(const Partition& partition, const std::uint8_t* row_levels,
                            int level_count);

  Ranking& ranking_;
  const Problem& problem_;
  const EncodedTarget& target_;

  std::vector<int> columns_, positions_;  // the current subsets without their last column
  std::vector<int> partition_columns_;
  std::vector<Partition> partitions_;       // partitions_[i] uses partition_columns_[0..i]
  std::vector<std::uint16_t> entry_class_;  // in the order of the last partition

  struct Unpacked {
    int column = -1;
    std::vector<std::uint8_t> levels;
  };
  std::vector<Unpacked> unpacked_;  // a direct-mapped cache, indexed by column % size

  // sums_ and is_touched_ are all zero between subsets.
  std::vector<std::int64_t> sums_;
  std::vector<std::uint32_t> touched_;
  std::vector<std::uint16_t> is_touched_;

  std::vector<std::uint32_t> row_counts_;
  std::vector<std::int64_t> margins_;
  std::vector<std::uint8_t> one_level_;
};

}  // namespace juntas::detail
