// Gram matrices: by popcount if every variable is discrete, and otherwise by blocks of rows.
#include <algorithm>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "polynomial/bit_vectors.hpp"
#include "polynomial/costs.hpp"
#include "polynomial/dense_panel.hpp"
#include "polynomial/eigen.hpp"
#include "polynomial/moments.hpp"
#include "polynomial/sparse_design.hpp"
#include "polynomial/terms.hpp"

namespace juntas {
namespace {

using namespace detail;

constexpr std::size_t kTaskColumns = 64;
constexpr double kDenseCycles = 1.0 / 20, kPopcountCycles = 1.0 / 800;
// Evaluating a term costs as much as multiplying it with this many other terms.
constexpr std::size_t kPackingTerms = 100;

void add_bit_products(const Design& a, const Design& b, Matrix& out, const Execution& execution) {
  const bool is_symmetric = &a == &b;
  const EntryKind entries =
      select_entry_kind(a.has_negatives() || b.has_negatives(), a.has_zeros() || b.has_zeros());
  BitVectors packed_a, other;
  const BitVectors& packed_b = is_symmetric ? packed_a : other;
  for (std::size_t row = 0; row < a.rows(); row += BitVectors::kChunkRows) {
    packed_a.pack_terms(a, entries, row, execution);
    if (!is_symmetric) other.pack_terms(b, entries, row, execution);
    parallel_for(
        execution, b.size(), kTaskColumns, multiply_sizes(a.size(), b.size(), packed_a.words()) / 8,
        [&](std::size_t first, std::size_t end) {
          const std::size_t top = is_symmetric ? first : 0;
          packed_a.multiply(packed_b.pointers() + first, end - first, packed_a.pointers() + top,
                            a.size() - top, out.column(first) + top, out.rows());
        });
  }
}

void add_real_products(const Design& a, const Design& b, Matrix& out, const Execution& execution) {
  const bool is_symmetric = &a == &b;
  DensePanel packed_a, packed_b;
  for (std::size_t row = 0; row < a.rows(); row += kPanelDepth) {
    const std::size_t depth = std::min(kPanelDepth, a.rows() - row);
    packed_a.pack(a.values(row, depth).column(0), a.size(), depth, depth, 1);
    if (!is_symmetric) packed_b.pack(b.values(row, depth).column(0), b.size(), depth, depth, 1);
    packed_a.multiply(is_symmetric ? packed_a : packed_b, 1, out.column(0), out.rows(), execution);
  }
}

// `entry_cycles` is the cost per row and entry of the matrix.
double estimate_gram_cycles(const Design& design, double entry_cycles) {
  return multiply_sizes(entry_cycles, design.rows(), design.size(), design.size() + kPackingTerms);
}

}  // namespace

double detail::estimate_weighted_gram_cycles(const Design& design) {
  const double dense = estimate_gram_cycles(design, kDenseCycles);
  return design.changes() ? std::min(dense, design.changes()->estimate_gram_cycles()) : dense;
}

Matrix Design::weighted_gram(const std::vector<double>& weights, const Execution& execution) const {
  require_argument(weights.size() == rows(), "weights has ", weights.size(), " values; expected ",
                   rows(), ", one per row");
  for (const double weight : weights)
    require_argument(
        weight >= 0,
        "weights contains a negative value or NaN; expected values of at least 0, not ", weight);
  if (changes() && changes()->estimate_gram_cycles() < estimate_gram_cycles(*this, kDenseCycles))
    return changes()->gram(weights.data(), execution);
  Matrix out(size(), size());
  DensePanel panel;
  for (std::size_t row = 0; row < rows(); row += kPanelDepth) {
    const std::size_t depth = std::min(kPanelDepth, rows() - row);
    Matrix block = values(row, depth);
    map_to_eigen(block).array().colwise() *=
        map_to_eigen(weights).segment(row, depth).array().sqrt().eval();
    panel.pack(block.column(0), size(), depth, depth, 1);
    panel.multiply(panel, 1, out.column(0), size(), execution);
  }
  return out;
}

Matrix Design::gram(const Execution& execution) const {
  if (changes() && changes()->estimate_gram_cycles() < estimate_gram_cycles(*this, kPopcountCycles))
    return changes()->gram(nullptr, execution);
  return can_use_moments(*this) ? compute_gram_from_moments(*this, execution)
                                : cross_gram(*this, execution);
}

Matrix Design::cross_gram(const Design& other, const Execution& execution) const {
  require_argument(other.rows() == rows(), "other has ", other.rows(), " rows; expected ", rows());
  Matrix out(size(), other.size());
  (has_reals() || other.has_reals() ? add_real_products : add_bit_products)(*this, other, out,
                                                                            execution);
  return out;
}

Matrix Design::row_gram(const Execution& execution) const {
  Matrix out(rows(), rows()), block(rows(), kPanelDepth);
  DensePanel panel;
  for (std::size_t first = 0; first < size(); first += kPanelDepth) {
    const std::size_t depth = std::min(kPanelDepth, size() - first);
    for (std::size_t t = 0; t < depth; ++t)
      evaluate_term(*this, first + t, 0, rows(), block.column(t));
    panel.pack(block.column(0), rows(), depth, 1, rows());
    panel.multiply(panel, 1, out.column(0), rows(), execution);
  }
  return out;
}

}  // namespace juntas
