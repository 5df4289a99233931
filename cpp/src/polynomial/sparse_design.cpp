#include "polynomial/sparse_design.hpp"

#include <algorithm>
#include <bitset>
#include <limits>
#include <numeric>

#include "common/bits.hpp"
#include "common/tasks.hpp"
#include "polynomial/costs.hpp"
#include "polynomial/eigen.hpp"
#include "polynomial/terms.hpp"

namespace juntas::detail {
namespace {

constexpr double kSparseRowCycles = 15, kProductCycles = 2.5, kStepCycles = 3, kIndexingCycles = 40;
constexpr double kGramEntryCycles = 8;
constexpr std::size_t kSparseTaskRows = 8192;
// The rows are summed in at most this many partial results, for any thread count.
constexpr double kMaxPartialSums = 16;
// Each degree of a sign variable multiplies the transform's rounding error by up to three.
constexpr int kMaxSparseDegree = 6;

using Bits = std::vector<std::uint64_t>;

std::size_t count_bits(const Bits& bits) {
  std::size_t count = 0;
  for (const std::uint64_t word : bits) count += std::bitset<64>(word).count();
  return count;
}

// The number of products of up to `degree` distinct deviations, including the empty product.
double count_products(double deviation_count, int degree) {
  double count = 1, binomial = 1;
  for (int size = 1; size <= degree && deviation_count > size - 1; ++size)
    count += binomial *= (deviation_count - size + 1) / size;
  return count;
}

// Visits `term` times each product of up to Depth of the deviations in [first, end).
template <int Depth, class Visit>
void visit_extensions(const std::int32_t* extensions, std::int32_t term, const std::uint16_t* first,
                      const std::uint16_t* end, Visit& visit) {
  const std::int32_t offset = extensions[term];
  for (; first < end; ++first) {
    visit(offset + *first);
    if constexpr (Depth > 1)
      visit_extensions<Depth - 1>(extensions, offset + *first, first + 1, end, visit);
  }
}

}  // namespace

struct SparseDesign::Column {
  int first, end;   // its variables
  int modal_level;  // the most frequent indicator, if every row has one; otherwise -1
  int modal_sign;   // the more frequent value of a sign variable; otherwise 0
  std::size_t deviating_rows;
};

// Returns an empty list if a sign variable contains zeros.
std::vector<SparseDesign::Column> SparseDesign::analyze_columns(const Variables& variables) {
  std::vector<Column> columns;
  const std::size_t rows = variables.rows();
  for (int first = 0; first < variables.size(); first = variables[first].next) {
    const Variable& variable = variables[first];
    if (variable.has_negatives && variable.has_zeros) return {};
    if (variable.has_negatives) {
      const std::size_t negatives = count_bits(variable.negative);
      columns.push_back({first, first + 1, -1, 2 * negatives > rows ? -1 : 1,
                         std::min(negatives, rows - negatives)});
      continue;
    }
    std::vector<std::size_t> counts;
    for (int v = first; v < variable.next; ++v) counts.push_back(count_bits(variables[v].nonzero));
    const std::size_t total = std::accumulate(counts.begin(), counts.end(), std::size_t{0});
    const auto max_count = std::max_element(counts.begin(), counts.end());
    const int modal_level =
        total == rows ? first + static_cast<int>(max_count - counts.begin()) : -1;
    columns.push_back(
        {first, variable.next, modal_level, 0, modal_level < 0 ? total : total - *max_count});
  }
  return columns;
}

std::unique_ptr<SparseDesign> SparseDesign::try_create(const Design& design) {
  const Variables& variables = design.variables();
  const Terms& terms = design.terms();
  if (design.has_reals() || terms.width > kMaxSparseDegree || design.size() < 2 ||
      variables.size() > std::numeric_limits<std::uint16_t>::max() ||
      count_terms(variables, terms.width) != static_cast<double>(design.size()))
    return {};
  for (int v = 0; v < variables.size(); ++v)
    if (!variables[v].reals.empty()) return {};
  const std::vector<Column> columns = analyze_columns(variables);
  const auto rows = static_cast<double>(design.rows());
  double mean = 0;
  for (const Column& column : columns) mean += static_cast<double>(column.deviating_rows) / rows;
  const double max_cycles = estimate_packed_product_cycles(design) -
                            multiply_sizes(kIndexingCycles, design.size(), terms.width);
  // The count is convex, so the mean number of deviations gives a lower bound.
  if (columns.empty() ||
      rows * (kSparseRowCycles + kProductCycles * count_products(mean, terms.width)) > max_cycles ||
      all_terms(variables, terms.width).factors != terms.factors)
    return {};

  auto sparse = std::make_unique<SparseDesign>();
  sparse->rows_ = design.rows();
  sparse->size_ = design.size();
  sparse->degree_ = terms.width;
  sparse->index_deviations(variables, columns);
  if (sparse->product_cycles() > max_cycles) return {};
  sparse->build_steps(terms, columns);
  return sparse;
}

void SparseDesign::index_deviations(const Variables& variables,
                                    const std::vector<Column>& columns) {
  const auto for_each_deviation = [&](auto visit) {
    for (const Column& column : columns)
      for (int v = column.first; v < column.end; ++v) {
        if (v == column.modal_level) continue;
        Bits bits = column.modal_sign > 0 ? variables[v].negative : variables[v].nonzero;
        for (std::size_t w = 0; column.modal_sign < 0 && w < bits.size(); ++w)
          bits[w] ^= variables[v].negative[w];
        for_each_bit(bits.data(), bits.size(), [&](std::uint32_t row) { visit(row, v); });
      }
  };
  // A counting sort by row. Filling moves each entry from the row's start to the next row's.
  row_offsets_.assign(rows_ + 2, 0);
  for_each_deviation([&](std::size_t row, int) { ++row_offsets_[row + 2]; });
  for (std::size_t row = 0; row < rows_; ++row) {
    const double products = count_products(static_cast<double>(row_offsets_[row + 2]), degree_);
    product_count_ += products;
    product_pair_count_ += products * products;
    row_offsets_[row + 2] += row_offsets_[row + 1];
  }
  deviations_.resize(row_offsets_.back());
  for_each_deviation([&](std::size_t row, int v) {
    deviations_[row_offsets_[row + 1]++] = static_cast<std::uint16_t>(v);
  });
}

std::int32_t SparseDesign::find_term(const std::vector<std::int32_t>& factors) const {
  std::int32_t term = 0;
  for (const std::int32_t factor : factors) term = extensions_[term] + factor;
  return term;
}

// Substitutes one column at a time. The modal indicator is 1 minus the others, and a sign variable
// with the mode s is s - 2s times its deviation.
void SparseDesign::build_steps(const Terms& terms, const std::vector<Column>& columns) {
  std::vector<std::size_t> column_indices;
  for (std::size_t c = 0; c < columns.size(); ++c) column_indices.resize(columns[c].end, c);
  std::vector<std::vector<std::int32_t>> terms_by_column(columns.size());
  extensions_.resize(size_);
  for (std::size_t term = 1; term < size_; ++term) {
    Monomial factors = terms.monomial(term);
    for (const int factor : factors) {
      const Column& column = columns[column_indices[factor]];
      if (column.modal_sign != 0 || factor == column.modal_level)
        terms_by_column[column_indices[factor]].push_back(static_cast<std::int32_t>(term));
      if (factor == column.modal_level) break;  // the substitution eliminates this term
    }
    const int last = factors.back();
    factors.pop_back();
    extensions_[find_term(factors)] = static_cast<std::int32_t>(term) - last;
  }
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const Column& column = columns[c];
    for (const std::int32_t term : terms_by_column[c]) {
      Monomial factors = terms.monomial(term);
      const auto factor = std::lower_bound(factors.begin(), factors.end(), column.first);
      for (*factor = column.first; column.modal_sign == 0 && *factor < column.end; ++*factor)
        if (*factor != column.modal_level) steps_.push_back({find_term(factors), term, -1});
      factors.erase(factor);
      steps_.push_back({find_term(factors), term, column.modal_sign < 0 ? -1 : 1});
      if (column.modal_sign != 0) steps_.push_back({term, term, -2 * column.modal_sign - 1});
    }
  }
}

void SparseDesign::transform_transposed(double* sums) const {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step)
    sums[step->from] += step->weight * sums[step->to];
}

// Visits the non-constant terms of Psi that are 1 in a row.
template <class Visit>
void SparseDesign::for_each_product(std::size_t row, Visit visit) const {
  const std::uint16_t *first = deviations_.data() + row_offsets_[row],
                      *end = deviations_.data() + row_offsets_[row + 1];
  const std::int32_t* extensions = extensions_.data();
  static_assert(kMaxSparseDegree == 6);
  if (degree_ == 1) return visit_extensions<1>(extensions, 0, first, end, visit);
  if (degree_ == 2) return visit_extensions<2>(extensions, 0, first, end, visit);
  if (degree_ == 3) return visit_extensions<3>(extensions, 0, first, end, visit);
  if (degree_ == 4) return visit_extensions<4>(extensions, 0, first, end, visit);
  if (degree_ == 5) return visit_extensions<5>(extensions, 0, first, end, visit);
  visit_extensions<6>(extensions, 0, first, end, visit);
}

double SparseDesign::product_cycles() const {
  return multiply_sizes(kSparseRowCycles, rows_) + kProductCycles * product_count_ +
         multiply_sizes(kStepCycles, steps_.size());
}

double SparseDesign::estimate_gram_cycles() const {
  return kGramEntryCycles * product_pair_count_ +
         multiply_sizes(kStepCycles, size_, size_ + steps_.size());
}

void SparseDesign::times(const double* coefficients, double* out,
                         const Execution& execution) const {
  std::vector<double> transformed(coefficients, coefficients + size_);
  for (const Step& step : steps_) transformed[step.to] += step.weight * transformed[step.from];
  const double* effects = transformed.data();
  parallel_for(execution, rows_, kSparseTaskRows, product_cycles(),
               [&](std::size_t first, std::size_t end) {
                 for (std::size_t row = first; row < end; ++row) {
                   double sum = effects[0];
                   for_each_product(row, [&](std::int32_t term) { sum += effects[term]; });
                   out[row] = sum;
                 }
               });
}

void SparseDesign::transposed_times(const double* vector, double* out,
                                    const Execution& execution) const {
  // Each partial result has one sum per term, so it must cover many more products than terms.
  const auto partial_count = static_cast<std::size_t>(std::clamp(
      product_count_ / multiply_sizes(8, std::max(size_, kSparseTaskRows)), 1.0, kMaxPartialSums));
  const std::size_t step = round_up(rows_, partial_count) / partial_count;
  Matrix sums(size_, partial_count);
  parallel_for(execution, rows_, step, product_cycles(), [&](std::size_t first, std::size_t end) {
    double *partial = sums.column(first / step), total = 0;
    for (std::size_t row = first; row < end; ++row) {
      const double value = vector[row];
      total += value;
      for_each_product(row, [&](std::int32_t term) { partial[term] += value; });
    }
    partial[0] = total;
  });
  for (std::size_t index = 1; index < partial_count; ++index)
    map_to_eigen(sums).col(0) += map_to_eigen(sums).col(index);
  transform_transposed(sums.column(0));
  std::copy_n(sums.column(0), size_, out);
}

Matrix SparseDesign::gram(const double* weights, const Execution& execution) const {
  Matrix out(size_, size_);
  std::vector<std::int32_t> active_terms;
  for (std::size_t row = 0; row < rows_; ++row) {
    const double weight = weights ? weights[row] : 1;
    if (row % 64 == 0) poll_caller(execution);
    if (weight == 0) continue;
    active_terms.assign(1, 0);
    for_each_product(row, [&](std::int32_t term) { active_terms.push_back(term); });
    for (const std::int32_t column : active_terms)
      for (const std::int32_t term : active_terms) out(term, column) += weight;
  }
  parallel_for(execution, size_, 64, multiply_sizes(kStepCycles, size_, steps_.size()),
               [&](std::size_t first, std::size_t end) {
                 for (std::size_t c = first; c < end; ++c) transform_transposed(out.column(c));
               });
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    poll_caller(execution);
    map_to_eigen(out).col(step->from) +=
        static_cast<double>(step->weight) * map_to_eigen(out).col(step->to);
  }
  return out;
}

}  // namespace juntas::detail
