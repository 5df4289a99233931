#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "search/cpu/row_major_cache.hpp"
#include "search/score/quantized_statistics.hpp"

namespace juntas::detail {

// The rows to count: one list per target slice and prefix cell. The lists are contiguous, and each
// is padded to complete words. Splitting S lists by a column moves the rows of list s that have
// level l to list l * S + s.
class Strata {
 public:
  Strata(const Problem& problem, const RowMajorCache& cache, const Kernel& kernel)
      : problem_(problem), cache_(cache), kernel_(kernel) {}

  // for_each_entry(visit) is called twice, and must call visit(list, row) in the same order.
  template <class ForEachEntry>
  void assign(std::size_t list_count, ForEachEntry for_each_entry) {
    std::vector<std::uint32_t> counts(retained_count_ = list_count);
    for_each_entry([&](std::size_t list, std::uint32_t) { ++counts[list]; });
    reset(std::accumulate(counts.begin(), counts.end(), std::size_t{0}), list_count);
    for (std::uint32_t& count : counts) add_list(std::exchange(count, 0));
    for_each_entry([&](std::size_t list, std::uint32_t row) {
      rows_.data()[lists_[list].first + counts[list]++] = row;
    });
  }
  // Builds the lists for the empty prefix. for_each_slice(row, visit) must call visit(slice) for
  // each slice that contains `row`.
  template <class ForEachSlice>
  void assign_root(std::size_t slice_count, ForEachSlice for_each_slice) {
    const Partition& root = problem_.root;
    assign(root.cell_count() * slice_count, [&](auto visit) {
      for (std::size_t entry = 0; entry < root.rows.size(); ++entry)
        for_each_slice(root.rows[entry], [&](std::size_t slice) {
          visit(root.cell[entry] * slice_count + slice, root.rows[entry]);
        });
    });
  }
  // Splits the lists of `parent` by the levels of `column`. Reference-level rows are never counted,
  // so set `with_reference` only if the result will be split again.
  void assign_split(Strata& parent, int column, bool with_reference);

  std::size_t size() const { return lists_.size(); }
  // The number of lists that belong to cells. Any later lists hold rows that are omitted for a
  // missing value, which are counted only so that they can be subtracted.
  std::size_t retained_count() const { return retained_count_; }
  const std::uint32_t* get_rows(std::size_t stratum) const {
    return rows_.data() + lists_[stratum].first;
  }
  std::uint32_t get_row_count(std::size_t stratum) const { return lists_[stratum].count; }

 private:
  struct List {
    std::size_t first;
    std::uint32_t count;
  };
  void reset(std::size_t rows, std::size_t stratum_count);
  void add_list(std::uint32_t count);
  void gather(const Block& block);

  const Problem& problem_;
  const RowMajorCache& cache_;
  const Kernel& kernel_;
  Buffer<std::uint32_t> rows_;
  std::vector<List> lists_;
  std::size_t entry_count_ = 0, retained_count_ = 0;

  // A cache of one block's vectors, gathered in the order of rows_, for splitting by its columns.
  const Block* gathered_ = nullptr;
  Buffer<std::uint8_t> gathered_bits_;
};

// The input of a TileCounter: the slices, and a function that builds their row lists.
struct TargetSlices {
  std::vector<TargetSlice> slices;
  std::function<void(Strata&)> list_rows;  // for the empty prefix
};

}  // namespace juntas::detail
