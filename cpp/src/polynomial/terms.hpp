// Enumerates and evaluates monomials.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "juntas/design.hpp"

namespace juntas::detail {

// Calls `visit` with the terms of all_terms(), in the same order, at most `batch_size` at a time.
void for_each_term_batch(const Variables& variables, int degree, std::size_t batch_size,
                         const std::function<void(Terms&&)>& visit);

// The variables [first, end) of one column.
struct VariableRange {
  int first, end;
};
std::vector<VariableRange> list_columns(const Variables& variables);

inline int get_degree(const Terms& terms, std::size_t term) {
  return static_cast<int>(std::find(terms[term], terms[term] + terms.width, -1) - terms[term]);
}

inline std::optional<std::size_t> find_constant(const Terms& terms) {
  for (std::size_t term = 0; term < terms.size(); ++term)
    if (terms[term][0] < 0) return term;
  return {};
}

bool has_real_factor(const Design& design, std::size_t term);

// Words [first, first + count) of the masks of the rows where a term is negative (if nonzero), and
// where it is nonzero. The bits past the last row are clear.
void compute_negative_mask(const Design& design, std::size_t term, std::size_t first,
                           std::size_t count, std::uint64_t* out);
void compute_nonzero_mask(const Design& design, std::size_t term, std::size_t first,
                          std::size_t count, std::uint64_t* out);

// A term's values in rows [first, first + count).
void evaluate_term(const Design& design, std::size_t term, std::size_t first, std::size_t count,
                   double* out);

}  // namespace juntas::detail
