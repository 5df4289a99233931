// Products of a design with real vectors. Eight rows of a term are one byte, which indexes a table
// of 256 subset sums, so a term costs one addition for every eight rows.
#include "juntas/design.hpp"

#include <numeric>
#include <utility>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "polynomial/costs.hpp"
#include "polynomial/sparse_design.hpp"
#include "polynomial/terms.hpp"

namespace juntas {
namespace {

using detail::multiply_sizes;
using detail::require_argument;

// A task has enough terms to amortise building its tables, and takes a few milliseconds.
constexpr std::size_t kTaskTerms = 4096, kTaskWords = 32;
constexpr double kWordCycles = 10, kRealWordCycles = 150, kTableCycles = 2000;
// With fewer terms than this, building the tables costs more than they save.
constexpr std::size_t kMinTableTerms = 24;

// For each byte of a word of rows, one number for each subset of its eight rows.
struct SubsetTables {
  double entries[8][256];

  void fill_subset_sums(const double* values, std::size_t rows) {
    for (std::size_t byte = 0; byte < 8; ++byte) {
      double low[16] = {}, high[16] = {};
      for (std::size_t bit = 0, row = 8 * byte; bit < 4; ++bit, ++row)
        for (int filled_count = 1 << bit, i = 0; i < filled_count; ++i) {
          low[filled_count + i] = low[i] + (row < rows ? values[row] : 0);
          high[filled_count + i] = high[i] + (row + 4 < rows ? values[row + 4] : 0);
        }
      for (int h = 0; h < 16; ++h)
        for (int l = 0; l < 16; ++l) entries[byte][16 * h + l] = high[h] + low[l];
    }
  }
  double sum(std::uint64_t rows) const {
    const auto look_up = [&](int byte) { return entries[byte][rows >> 8 * byte & 255]; };
    return ((look_up(0) + look_up(1)) + (look_up(2) + look_up(3))) +
           ((look_up(4) + look_up(5)) + (look_up(6) + look_up(7)));
  }
  void add(std::uint64_t rows, double value) {
    for (int byte = 0; byte < 8; ++byte) entries[byte][rows >> 8 * byte & 255] += value;
  }
  // Adds to each row the entries of all subsets that contain it. This overwrites the tables.
  void distribute_sums(double* values, std::size_t rows) {
    for (std::size_t byte = 0; byte < 8; ++byte)
      for (std::size_t bit = 8; bit-- > 0;) {
        double total = 0;
        for (int half = 1 << bit, i = 0; i < half; ++i) {
          total += entries[byte][half + i];
          entries[byte][i] += entries[byte][half + i];
        }
        if (8 * byte + bit < rows) values[8 * byte + bit] += total;
      }
  }
};

// A range of terms, split into those that use the lookup tables and those that are evaluated
// directly.
class TermRange {
 public:
  TermRange(const Design& design, std::size_t first, std::size_t end) : design_(design) {
    const bool is_small = end - first < kMinTableTerms;
    for (std::size_t term = first; term < end; ++term)
      (is_small || (design.has_reals() && detail::has_real_factor(design, term)) ? direct_terms_
                                                                                 : table_terms_)
          .push_back(term);
    // Only the variables in use are loaded for each word. Local index 0 is the constant.
    std::vector<std::uint32_t> local_indices(table_terms_.empty() ? 0
                                                                  : design.variables().size() + 1);
    const int width = design.terms().width;
    factor_indices_.resize(width * table_terms_.size());
    for (std::size_t t = 0; t < table_terms_.size(); ++t)
      for (int position = 0; position < width; ++position) {
        const int factor = design.terms()[table_terms_[t]][position];
        if (factor >= 0 && local_indices[factor + 1] == 0) {
          used_variables_.push_back(&design.variables()[factor]);
          local_indices[factor + 1] = static_cast<std::uint32_t>(used_variables_.size());
        }
        factor_indices_[t * width + position] = local_indices[factor + 1];
      }
    negative_.assign(used_variables_.size() + 1, 0);
    nonzero_.assign(used_variables_.size() + 1, ~std::uint64_t{0});
  }

  // Adds these terms' contribution to Phi * weights, in the rows of words [first_word, end_word).
  void add_times(const double* weights, std::size_t first_word, std::size_t end_word, double* out) {
    double weight_sum = 0, values[64];
    for (const std::size_t term : table_terms_) weight_sum += weights[term];
    for (std::size_t word = first_word; word < end_word; ++word) {
      const std::size_t count = count_rows(word);
      double* sums = out + 64 * word;
      for (const std::size_t term : direct_terms_) {
        detail::evaluate_term(design_, term, 64 * word, count, values);
        for (std::size_t row = 0; row < count; ++row) sums[row] += weights[term] * values[row];
      }
      if (table_terms_.empty()) continue;
      SubsetTables tables = {};
      tables.add(~std::uint64_t{0}, get_base_value() * weight_sum);
      for_each_mask(word, [&](std::size_t term, std::uint64_t mask, double weight) {
        tables.add(mask, weight * weights[term]);
      });
      tables.distribute_sums(sums, count);
    }
  }

  // Adds the contribution of the same rows to Phi' * vector, for these terms.
  void add_transposed_times(const double* vector, std::size_t first_word, std::size_t end_word,
                            double* sums) {
    double vector_sum = 0, values[64];
    SubsetTables tables;
    for (std::size_t word = first_word; word < end_word; ++word) {
      const std::size_t count = count_rows(word);
      for (const std::size_t term : direct_terms_) {
        detail::evaluate_term(design_, term, 64 * word, count, values);
        sums[term] += std::transform_reduce(values, values + count, vector + 64 * word, 0.0);
      }
      if (table_terms_.empty()) continue;
      tables.fill_subset_sums(vector + 64 * word, count);
      vector_sum += tables.sum(~std::uint64_t{0});
      for_each_mask(word, [&](std::size_t term, std::uint64_t mask, double weight) {
        sums[term] += weight * tables.sum(mask);
      });
    }
    for (const std::size_t term : table_terms_) sums[term] += get_base_value() * vector_sum;
  }

 private:
  std::size_t count_rows(std::size_t word) const {
    return std::min<std::size_t>(64, design_.rows() - 64 * word);
  }
  double get_base_value() const { return design_.has_zeros() ? 0 : 1; }

  // Within a word, a table term equals `get_base_value()` plus the weights of the masks that
  // contain the row. Calls `visit(term, mask, weight)` for each mask.
  template <class Visit>
  void for_each_mask(std::size_t word, Visit visit) {
    for (std::size_t v = 0; v < used_variables_.size(); ++v) {
      negative_[v + 1] = used_variables_[v]->negative[word];
      nonzero_[v + 1] = used_variables_[v]->nonzero[word];
    }
    const int width = design_.terms().width;
    if (width == 2) return for_each_mask_at_width<2>(visit);
    if (width == 3) return for_each_mask_at_width<3>(visit);
    for_each_mask_at_width<0>(visit);
  }

  template <int StaticWidth, class Visit>
  void for_each_mask_at_width(Visit visit) const {
    const int width = StaticWidth ? StaticWidth : design_.terms().width;
    const bool has_zeros = design_.has_zeros(), has_negatives = design_.has_negatives();
    const std::uint32_t* factor_indices = factor_indices_.data();
    for (const std::size_t term : table_terms_) {
      std::uint64_t negative = 0, nonzero = ~std::uint64_t{0};
      if (has_negatives)
        for (int position = 0; position < width; ++position)
          negative ^= negative_[factor_indices[position]];
      if (has_zeros) {
        for (int position = 0; position < width; ++position)
          nonzero &= nonzero_[factor_indices[position]];
        visit(term, nonzero, 1.0);
      }
      if (has_negatives) visit(term, negative & nonzero, -2.0);
      factor_indices += width;
    }
  }

  const Design& design_;
  std::vector<std::size_t> direct_terms_, table_terms_;
  std::vector<const Variable*> used_variables_;
  std::vector<std::uint32_t> factor_indices_;
  std::vector<std::uint64_t> negative_, nonzero_;
};

}  // namespace

double detail::estimate_packed_product_cycles(const Design& design) {
  return multiply_sizes(
      design.variables().words(),
      kTableCycles +
          multiply_sizes(design.has_reals() ? kRealWordCycles : kWordCycles, design.size()));
}

double Design::product_cycles() const {
  return changes() ? changes()->product_cycles() : detail::estimate_packed_product_cycles(*this);
}

Design::Design(const Variables& variables, Terms terms)
    : variables_(&variables),
      terms_(std::move(terms)),
      cache_(std::make_shared<detail::DesignCache>()) {
  require_argument(terms_.width > 0 && terms_.factors.size() % terms_.width == 0,
                   "terms has width=", terms_.width, " and ", terms_.factors.size(),
                   " factors; expected a positive width that divides that count");
  for (std::size_t term = 0, count = size(); term < count; ++term)
    for (int position = 0; position < terms_.width; ++position) {
      const int factor = terms_[term][position];
      if (factor == -1) continue;
      require_argument(factor >= 0 && factor < variables.size(), "a monomial contains variable ",
                       factor, "; expected an index below ", variables.size());
      require_argument(position == 0 || terms_[term][position - 1] >= 0, "term ", term,
                       " has a factor after the padding value -1");
      has_negatives_ |= variables[factor].has_negatives;
      has_zeros_ |= variables[factor].has_zeros;
      has_reals_ |= !variables[factor].reals.empty();
    }
}

const detail::SparseDesign* Design::changes() const {
  const std::lock_guard lock(cache_->mutex);
  if (!cache_->is_computed) cache_->sparse = detail::SparseDesign::try_create(*this);
  cache_->is_computed = true;
  return cache_->sparse.get();
}

Matrix Design::values(std::size_t first, std::size_t count) const {
  require_argument(first <= rows() && count <= rows() - first, "first=", first,
                   " and count=", count, " exceed the ", rows(), " rows");
  Matrix out(count, size());
  for (std::size_t term = 0; term < out.columns(); ++term)
    detail::evaluate_term(*this, term, first, count, out.column(term));
  return out;
}

Matrix Design::times(const Matrix& coefficients, const Execution& execution) const {
  require_argument(coefficients.rows() == size(), "coefficients has ", coefficients.rows(),
                   " rows; expected ", size(), ", one per term");
  Matrix out(rows(), coefficients.columns());
  if (const detail::SparseDesign* sparse = changes()) {
    for (std::size_t c = 0; c < out.columns(); ++c)
      sparse->times(coefficients.column(c), out.column(c), execution);
    return out;
  }
  const double cycles =
      multiply_sizes(detail::estimate_packed_product_cycles(*this), out.columns());
  // Process the terms in batches, which bounds the duration of a task.
  for (std::size_t batch = 0, step = 16 * kTaskTerms; batch < size(); batch += step) {
    const auto task = [&](std::size_t first_word, std::size_t end_word) {
      for (std::size_t first = batch; first < std::min(batch + step, size()); first += kTaskTerms) {
        TermRange range(*this, first, std::min(first + kTaskTerms, size()));
        for (std::size_t c = 0; c < out.columns(); ++c)
          range.add_times(coefficients.column(c), first_word, end_word, out.column(c));
      }
    };
    detail::parallel_for(execution, variables_->words(), kTaskWords, cycles, task);
  }
  return out;
}

Matrix Design::transposed_times(const Matrix& vectors, const Execution& execution) const {
  require_argument(vectors.rows() == rows(), "vectors has ", vectors.rows(), " rows; expected ",
                   rows());
  Matrix out(size(), vectors.columns());
  if (const detail::SparseDesign* sparse = changes()) {
    for (std::size_t c = 0; c < out.columns(); ++c)
      sparse->transposed_times(vectors.column(c), out.column(c), execution);
    return out;
  }
  const double cycles =
      multiply_sizes(detail::estimate_packed_product_cycles(*this), out.columns());
  const std::size_t words = variables_->words();
  // Process the rows in batches, which bounds the duration of a task.
  for (std::size_t batch = 0, step = 32 * kTaskWords; batch < words; batch += step) {
    const auto task = [&](std::size_t first, std::size_t end) {
      TermRange range(*this, first, end);
      for (std::size_t c = 0; c < out.columns(); ++c)
        range.add_transposed_times(vectors.column(c), batch, std::min(batch + step, words),
                                   out.column(c));
    };
    detail::parallel_for(execution, size(), kTaskTerms, cycles, task);
  }
  return out;
}

}  // namespace juntas
