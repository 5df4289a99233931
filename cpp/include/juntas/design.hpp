// The design matrix of a polynomial, and its products. The matrix itself is never stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "juntas/monomials.hpp"
#include "juntas/runtime.hpp"
#include "juntas/samples.hpp"

namespace juntas {

namespace detail {
class SparseDesign;
struct DesignCache;
}  // namespace detail

/// The maximum length of a list of terms. kernel_least_squares and greedy_terms need no list.
inline constexpr std::size_t kMaxTerms = 2'147'483'647;

/// A zero-initialised column-major matrix. It is move-only, and does not check indices.
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t columns);
  /// Copies the values.
  Matrix(const double* column_major, std::size_t rows, std::size_t columns);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  double* column(std::size_t index) { return data_.get() + index * rows_; }
  const double* column(std::size_t index) const { return data_.get() + index * rows_; }
  double& operator()(std::size_t row, std::size_t index) { return column(index)[row]; }
  double operator()(std::size_t row, std::size_t index) const { return column(index)[row]; }

 private:
  struct Free {
    void operator()(double* data) const;
  };
  std::size_t rows_ = 0, columns_ = 0;
  std::unique_ptr<double, Free> data_;
};

/// One factor of a monomial: `reals` if that is not empty, and otherwise +1, -1 or 0 by its bits.
struct Variable {
  std::vector<std::uint64_t> negative, nonzero;  ///< row r is bit r % 64 of word r / 64
  std::vector<double> reals;
  bool has_negatives = false, has_zeros = false;
  /// The first variable that may follow this one in a monomial. It skips the other levels of the
  /// same column. For a real variable, which has powers, it is the variable's own index.
  int next = 0;
};

/// The variables of a table's columns, numbered in the order in which they are added.
class Variables {
 public:
  /// Starts with no variables.
  explicit Variables(std::size_t rows);
  /// A column of at most two values gives one sign variable, +1 at its larger byte, so the variable
  /// indices of a binary table are its column indices. Any other column gives an indicator for each
  /// byte, in ascending order.
  explicit Variables(const PackedSamples& samples);

  /// The variable is 0 in rows that equal neither byte.
  void add_sign(const PackedSamples& samples, int column, std::uint8_t minus, std::uint8_t plus);
  /// Adds one variable per byte: 1 in the rows that equal it, and 0 elsewhere.
  void add_indicators(const PackedSamples& samples, int column,
                      const std::vector<std::uint8_t>& bytes);
  /// NaN becomes 0. With `mark_missing`, an indicator of those rows is added first.
  void add_real(std::vector<double> values, bool mark_missing = false);

  /// The same variables, each value squared.
  Variables squared() const;
  /// The same variables in the given rows, which must be strictly ascending.
  Variables select_rows(const std::vector<std::uint32_t>& rows) const;

  std::size_t rows() const { return rows_; }
  std::size_t words() const { return (rows_ + 63) / 64; }
  int size() const { return static_cast<int>(variables_.size()); }
  const Variable& operator[](int index) const { return variables_[index]; }

 private:
  std::vector<std::uint64_t> make_full_mask() const;
  std::vector<std::uint64_t> make_level_mask(const PackedSamples& samples, int column,
                                             std::uint8_t byte) const;
  void add(std::vector<std::uint64_t> negative, std::vector<std::uint64_t> nonzero, int next);

  std::size_t rows_;
  std::vector<Variable> variables_;
};

/// Monomials stored contiguously, with `width` variable indices each, padded at the end with -1.
struct Terms {
  int width = 1;
  std::vector<std::int32_t> factors;

  /// The entries of each monomial are variable indices.
  static Terms of(const std::vector<Monomial>& monomials);
  std::size_t size() const { return factors.size() / width; }
  const std::int32_t* operator[](std::size_t term) const { return &factors[term * width]; }
  Monomial monomial(std::size_t term) const;
  /// Appends one term of another list, and increases `width` if necessary.
  void append(const Terms& from, std::size_t term);
};

/// The number of monomials up to a degree, the constant included. It is exact below 2^53.
double count_terms(const Variables& variables, int degree);
/// Those monomials, by degree and then in lexicographic order. It throws above kMaxTerms.
Terms all_terms(const Variables& variables, int degree);

/// The matrix Phi that has a row for each row of the variables and a column for each term. The
/// variables must outlive it. Bad arguments throw std::invalid_argument.
class Design {
 public:
  Design(const Variables& variables, Terms terms);
  Design(const Variables&& variables, Terms terms) = delete;

  const Variables& variables() const { return *variables_; }
  const Terms& terms() const { return terms_; }
  std::size_t rows() const { return variables_->rows(); }
  std::size_t size() const { return terms_.size(); }
  /// Whether any variable in the terms has negative, zero or real values.
  bool has_negatives() const { return has_negatives_; }
  bool has_zeros() const { return has_zeros_; }
  bool has_reals() const { return has_reals_; }

  /// Rows [first, first + count) of Phi.
  Matrix values(std::size_t first, std::size_t count) const;
  /// Phi * coefficients.
  Matrix times(const Matrix& coefficients, const Execution& execution = {}) const;
  /// Phi' * vectors.
  Matrix transposed_times(const Matrix& vectors, const Execution& execution = {}) const;
  /// Phi' * Phi, exact unless a variable is real. Only the lower triangle is meaningful.
  Matrix gram(const Execution& execution = {}) const;
  /// The lower triangle of Phi' * diag(weights) * Phi, with one weight per row.
  Matrix weighted_gram(const std::vector<double>& weights, const Execution& execution = {}) const;
  /// Phi' * Phi(other), where `other` has the same rows. For this design, it equals gram().
  Matrix cross_gram(const Design& other, const Execution& execution = {}) const;
  /// Phi * Phi'. Only the lower triangle is meaningful.
  Matrix row_gram(const Execution& execution = {}) const;

  /// An estimate of the CPU cycles that times() takes per column.
  double product_cycles() const;

  /// Internal: the sparse representation, or null if it is not faster.
  const detail::SparseDesign* changes() const;

 private:
  const Variables* variables_;
  Terms terms_;
  std::shared_ptr<detail::DesignCache> cache_;
  bool has_negatives_ = false, has_zeros_ = false, has_reals_ = false;
};

/// Phi(left) * Phi(right)' over all monomials up to `degree`, without listing them. Both tables
/// must have the same columns. If they are one object, only the lower triangle is meaningful.
Matrix polynomial_kernel(const Variables& left, const Variables& right, int degree,
                         const Execution& execution = {});

}  // namespace juntas
