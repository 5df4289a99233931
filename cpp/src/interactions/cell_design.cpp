#include "interactions/cell_design.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace juntas::detail {
namespace {

// Adds an indicator for each combination of non-reference levels of the columns in `column_mask`.
void add_indicators(CellDesign& design, std::uint32_t column_mask) {
  std::map<std::vector<std::uint8_t>, CellDesign::Term> indicators;
  std::vector<std::uint8_t> key;
  for (std::uint32_t cell = 0; cell < design.complete_cell_count; ++cell) {
    key.clear();
    for (std::size_t c = 0; c < design.levels.size(); ++c)
      if (column_mask >> c & 1) key.push_back(design.levels[c][cell]);
    if (!std::count(key.begin(), key.end(), 0)) indicators[key].push_back({cell, 1});
  }
  for (auto& [levels, term] : indicators) design.terms.push_back(std::move(term));
}

void add_product(CellDesign& design, const Predictors& predictors,
                 const std::vector<int>& columns) {
  CellDesign::Term& product = design.terms.emplace_back();
  for (std::uint32_t cell = 0; cell < design.complete_cell_count; ++cell) {
    // The lower-order terms make the test invariant to a shift of the dosages. Subtracting the
    // reference level's dosage keeps the term sparse.
    double value = 1;
    for (std::size_t c = 0; c < columns.size(); ++c) {
      const PackedColumn& column = predictors.column(columns[c]);
      const int dosage = column.value(design.levels[c][cell]) - column.value(0);
      value *= count_present_levels(column) == 2 ? (dosage > 0) - (dosage < 0) : dosage;
    }
    if (value != 0) product.push_back({cell, value});
  }
}

}  // namespace

CellDesign::CellDesign(const Predictors& predictors, const std::vector<int>& columns,
                       const Cells& cells)
    : complete_cell_count(0), merged_cells(cells.size(), UINT32_MAX), levels(columns.size()) {
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    bool has_all_values = true;
    for (std::size_t c = 0; c < columns.size(); ++c)
      has_all_values &=
          cells.levels()[c][cell] < count_present_levels(predictors.column(columns[c]));
    if (!has_all_values) continue;
    merged_cells[cell] = static_cast<std::uint32_t>(complete_cell_count++);
    for (std::size_t c = 0; c < columns.size(); ++c) levels[c].push_back(cells.levels()[c][cell]);
  }
  const auto incomplete_cell = static_cast<std::uint32_t>(complete_cell_count);
  cell_count = complete_cell_count + (complete_cell_count < cells.size());
  row_cells = cells.of_item();
  if (has_missing()) {
    for (std::uint32_t& cell : merged_cells) cell = std::min(cell, incomplete_cell);
    for (std::uint32_t& cell : row_cells) cell = merged_cells[cell];
    terms.push_back({{incomplete_cell, 1}});
  }

  const std::uint32_t full_mask = (1u << columns.size()) - 1;
  for (std::uint32_t mask = 0; mask < full_mask; ++mask) add_indicators(*this, mask);
  lower_order_end = terms.size();
  if (std::all_of(columns.begin(), columns.end(),
                  [&](int position) { return predictors.is_dosage_column(position); }))
    add_product(*this, predictors, columns);
  product_end = terms.size();
  add_indicators(*this, full_mask);
}

Values CellDesign::evaluate_terms(const double* coefficients, std::size_t term_count) const {
  Values sums(cell_count);
  for (std::size_t t = 0; t < term_count; ++t)
    for (const auto& [cell, value] : terms[t]) sums[cell] += coefficients[t] * value;
  return sums;
}

SequentialFit Moments::fit(const std::vector<std::size_t>& nuisance, const CellDesign& design,
                           std::size_t term_count, std::size_t target,
                           const SequentialFit* prefix) const {
  const std::size_t first_term = nuisance.size(), last = first_term + term_count;
  const auto get_product = [&](std::size_t a, std::size_t b) {
    return variables(std::max(a, b), std::min(a, b));
  };
  Matrix gram(last + 1, last + 1);
  gram(last, last) = get_product(target, target);
  for (std::size_t j = 0; j < first_term; ++j) {
    for (std::size_t i = std::max(j, prefix ? prefix->size() : 0); i < first_term; ++i)
      gram(i, j) = get_product(nuisance[i], nuisance[j]);
    gram(last, j) = get_product(target, nuisance[j]);
  }
  Values cell_products;
  for (std::size_t t = 0; t < term_count; ++t) {
    cell_products.assign(design.cell_count, 0);
    for (const auto& [cell, value] : design.terms[t]) {
      for (std::size_t j = 0; j < first_term; ++j)
        gram(first_term + t, j) += value * cell_variable(nuisance[j], cell);
      gram(last, first_term + t) += value * cell_variable(target, cell);
      for (std::size_t other = 0; other < design.cell_count; ++other)
        cell_products[other] += value * cell_cell(other, cell);
    }
    for (std::size_t later = t; later < term_count; ++later)
      for (const auto& [cell, value] : design.terms[later])
        gram(first_term + later, first_term + t) += value * cell_products[cell];
  }
  return SequentialFit(std::move(gram), prefix);
}

Moments compute_weighted_moments(const std::vector<const Values*>& variables, const Values& weights,
                                 const CellDesign& design, const Execution& execution) {
  const auto copy = [&](std::size_t variable, std::size_t first, std::size_t count, double* out) {
    std::copy_n(variables[variable]->data() + first, count, out);
  };
  Moments moments{compute_weighted_gram(variables.size(), weights, copy, execution),
                  Matrix(variables.size(), design.cell_count),
                  Matrix(design.cell_count, design.cell_count)};
  if (design.terms.empty()) return moments;
  for (std::size_t row = 0; row < weights.size(); ++row)
    moments.cell_cell(design.row_cells[row], design.row_cells[row]) += weights[row];
  // The hardware prefetcher tracks a limited number of streams.
  constexpr std::size_t kStreamCount = 8;
  for (std::size_t first = 0; first < variables.size(); first += kStreamCount) {
    const std::size_t end = std::min(first + kStreamCount, variables.size());
    for (std::size_t row = 0; row < weights.size(); ++row) {
      double* const sums = moments.cell_variable.column(design.row_cells[row]);
      const double weight = weights[row];
      for (std::size_t v = first; v < end; ++v) sums[v] += weight * (*variables[v])[row];
    }
  }
  return moments;
}

std::vector<std::size_t> make_index_range(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), std::size_t{0});
  return indices;
}

}  // namespace juntas::detail
