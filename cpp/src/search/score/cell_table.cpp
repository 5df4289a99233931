#include "search/score/cell_table.hpp"

#include <utility>

#include "search/space/tuning.hpp"

namespace juntas::detail {

CellTable::CellTable(const PackedSamples& samples, std::vector<int> positions)
    : samples_(&samples), positions_(std::move(positions)) {}

CellTable::CellTable(const PackedSamples& samples, const EncodedTarget& target,
                     std::vector<int> positions)
    : CellTable(samples, std::move(positions)) {
  double possible_cell_count = 1;
  for (const int position : positions_) possible_cell_count *= samples.column(position).levels();
  if (possible_cell_count * target.width <=
      static_cast<double>(std::min(kHistogramCounts, samples.rows())))
    tabulate_dense(target, static_cast<std::size_t>(possible_cell_count));
  else
    tabulate_sparse(target);
}

// Allocates sums for every possible cell, which avoids storing a cell index per row.
void CellTable::tabulate_dense(const EncodedTarget& target, std::size_t possible_cell_count) {
  constexpr std::size_t kBatchRows = 2048;
  const std::size_t width = target.width;
  std::vector<std::int64_t> sums(possible_cell_count * width);
  bool is_occupied[kHistogramCounts] = {};
  for (std::size_t first = 0; first < samples_->rows(); first += kBatchRows) {
    const std::size_t row_count = std::min(kBatchRows, samples_->rows() - first);
    std::uint16_t cells[kBatchRows] = {};
    for (const int position : positions_) {
      std::uint8_t levels[kBatchRows];
      samples_->column(position).unpack(levels, first, row_count);
      const auto radix = static_cast<std::uint16_t>(samples_->column(position).levels());
      for (std::size_t i = 0; i < row_count; ++i)
        cells[i] = static_cast<std::uint16_t>(cells[i] * radix + levels[i]);
    }
    for (std::size_t i = 0; i < row_count; ++i) {
      is_occupied[cells[i]] = true;
      target.add(first + i, &sums[cells[i] * width]);
    }
  }
  levels_.resize(positions_.size());
  for (std::size_t cell = 0; cell < possible_cell_count; ++cell) {
    if (!is_occupied[cell]) continue;
    sums_.insert(sums_.end(), sums.data() + cell * width, sums.data() + (cell + 1) * width);
    for (std::size_t c = positions_.size(), digits = cell; c-- > 0;) {
      const std::size_t radix = samples_->column(positions_[c]).levels();
      levels_[c].push_back(static_cast<std::uint8_t>(digits % radix));
      digits /= radix;
    }
  }
  slots_ = Slots(sums_.size() / width, target.width);
}

void CellTable::tabulate_sparse(const EncodedTarget& target) {
  const Cells cells(*samples_, positions_);
  const std::uint32_t* const cell = cells.of_item().data();
  const std::size_t row_count = samples_->rows();
  levels_ = cells.levels();
  slots_ = Slots(cells.size(), target.width, row_count, [&](auto visit) {
    for (std::size_t row = 0; row < row_count; ++row) visit(cell[row], target.row_class[row]);
  });
  sums_.resize(slots_.size());
  if (slots_.is_dense()) {
    const std::size_t width = target.width;
    for (std::size_t row = 0; row < row_count; ++row) target.add(row, &sums_[cell[row] * width]);
  } else {
    for (std::size_t row = 0; row < row_count; ++row)
      sums_[slots_.find_slot(cell[row], target.row_class[row])] += target.get_weight(row);
  }
}

std::vector<std::uint32_t> CellTable::list_scored_cells(bool omit) const {
  std::vector<std::uint32_t> scored_cells;
  scored_cells.reserve(slots_.cell_count());
  for (std::uint32_t cell = 0; cell < slots_.cell_count(); ++cell) {
    bool missing = false;
    for (std::size_t c = 0; omit && c < positions_.size(); ++c) {
      const PackedColumn& column = samples_->column(positions_[c]);
      missing |= column.has_missing() && levels_[c][cell] == column.levels() - 1;
    }
    if (!missing) scored_cells.push_back(cell);
  }
  return scored_cells;
}

CellTable CellTable::merge_cells(std::vector<int> positions) const {
  CellTable merged(*samples_, std::move(positions));
  Levels retained_levels;
  for (const int position : merged.positions_)
    retained_levels.push_back(
        levels_[std::find(positions_.begin(), positions_.end(), position) - positions_.begin()]);
  const Cells coarser(retained_levels, slots_.cell_count());
  merged.levels_ = coarser.levels();
  merged.slots_ = slots_.merge_cells(sums_, coarser.of_item(), coarser.size(), merged.sums_);
  return merged;
}

std::vector<CellTable> CellTable::make_parent_tables(const Problem& problem) const {
  std::vector<CellTable> tables;
  for (std::size_t c = 0; c < positions_.size(); ++c) {
    if (problem.k > 0 && std::count(problem.include.begin(), problem.include.end(), positions_[c]))
      continue;
    std::vector<int> others = positions_;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(c));
    tables.push_back(merge_cells(std::move(others)));
  }
  return tables;
}

Loss CellTable::compute_loss(const Problem& problem, const Scoring& scoring) const {
  const std::vector<std::uint32_t> cells = list_scored_cells(problem.omit);
  const std::size_t width = slots_.width();
  const auto add = [&](std::uint32_t cell, std::int64_t* to, int sign = 1) {
    slots_.for_each(cell, [&](std::size_t slot, int index) { to[index] += sign * sums_[slot]; });
  };
  std::vector<std::int64_t> margins(width);
  for (const std::uint32_t cell : cells) add(cell, margins.data());

  if (!scoring.is_sum_over_cells()) {
    Levels levels(levels_.size());
    std::vector<std::int64_t> sums(cells.size() * width);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      for (std::size_t c = 0; c < levels.size(); ++c) levels[c].push_back(levels_[c][cells[i]]);
      add(cells[i], &sums[i * width]);
    }
    return scoring.compute_loss({positions_, levels, cells.size(), sums.data(), margins.data()});
  }
  Scoring::Sum sum(scoring, margins.data());
  if (slots_.is_dense()) {
    sum.add(CellSums{sums_.data(), cells.size(), cells.data()});
  } else {
    std::vector<std::int64_t> cell_sums(width);
    for (const std::uint32_t cell : cells) {
      add(cell, cell_sums.data());
      sum.add(CellSums{cell_sums.data(), 1});
      add(cell, cell_sums.data(), -1);
    }
  }
  return sum.compute_loss();
}

Loss CellTable::compute_min_parent_loss(const Problem& problem, const Scoring& scoring) const {
  Loss min_loss = positions_.empty() ? compute_loss(problem, scoring) : INT64_MAX;
  for (const CellTable& parent : make_parent_tables(problem))
    min_loss = std::min(min_loss, parent.compute_loss(problem, scoring));
  return min_loss;
}

}  // namespace juntas::detail
