// Substitutes for one factor of every term at a time, and collects like terms after each step.
#include <algorithm>
#include <numeric>

#include "common/require.hpp"
#include "common/tasks.hpp"
#include "juntas/spectrum.hpp"

namespace juntas {
namespace {

// The terms after one step, before like terms are collected. Each is `weights` times a source term.
struct ExpandedTerms {
  Terms terms;
  std::vector<std::size_t> sources;
  std::vector<double> weights;
};

ExpandedTerms expand_factor(const Terms& terms, int position, const std::vector<AffineForm>& forms,
                            const MemoryBudget& budget) {
  const AffineForm one = {{-1, 1.0}};
  const auto get_form = [&](std::size_t term) -> const AffineForm& {
    const std::int32_t variable = terms[term][position];
    detail::require_argument(variable < static_cast<std::int64_t>(forms.size()),
                             "terms has the variable ", variable, "; expected fewer than ",
                             forms.size(), ", the number of forms");
    return variable < 0 ? one : forms[variable];
  };
  std::size_t count = 0;
  for (std::size_t term = 0; term < terms.size(); ++term) count += get_form(term).size();
  budget.require_terms(static_cast<double>(count), terms.width, 1, "omit the reference");

  ExpandedTerms expanded{{terms.width, {}}, {}, {}};
  std::vector<std::int32_t>& factors = expanded.terms.factors;
  factors.reserve(count * terms.width);
  for (std::size_t term = 0; term < terms.size(); ++term)
    for (const auto& [variable, weight] : get_form(term)) {
      const auto first = factors.insert(factors.end(), terms[term], terms[term] + terms.width);
      first[position] = variable;
      // The unsigned comparison sorts the padding last.
      std::sort(first, first + position + 1, std::less<std::uint32_t>());
      expanded.sources.push_back(term);
      expanded.weights.push_back(weight);
    }
  return expanded;
}

// `previous` expresses the source terms of `expanded` in the `original_count` old coefficients.
Substitution collect_like_terms(const ExpandedTerms& expanded, const LinearCombinations& previous,
                                std::size_t original_count) {
  const Terms& terms = expanded.terms;
  const auto is_less = [&](std::size_t a, std::size_t b) {
    return std::lexicographical_compare(terms[a], terms[a] + terms.width, terms[b],
                                        terms[b] + terms.width);
  };
  std::vector<std::size_t> order(terms.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), is_less);

  Substitution collected{{terms.width, {}}, {}};
  LinearCombinations& rows = collected.coefficients;
  std::vector<std::size_t> row_ends(original_count);  // one past each coefficient's latest entry
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::size_t term = order[i], source = expanded.sources[term];
    for (std::size_t entry = previous.offsets[source]; entry < previous.offsets[source + 1];
         ++entry) {
      const double weight = expanded.weights[term] * previous.weights[entry];
      if (weight == 0) continue;
      std::size_t& end = row_ends[previous.terms[entry]];
      if (end > rows.offsets.back()) {
        rows.weights[end - 1] += weight;
      } else {
        rows.terms.push_back(previous.terms[entry]);
        rows.weights.push_back(weight);
        end = rows.terms.size();
      }
    }
    if (i + 1 < order.size() && !is_less(term, order[i + 1])) continue;
    collected.terms.factors.insert(collected.terms.factors.end(), terms[term],
                                   terms[term] + terms.width);
    rows.offsets.push_back(rows.terms.size());
  }
  return collected;
}

}  // namespace

Substitution substitute_variables(const Terms& terms, const std::vector<AffineForm>& forms,
                                  const MemoryBudget& budget, const Execution& execution) {
  const std::size_t count = terms.size();
  Substitution result{terms,
                      {std::vector<std::size_t>(count + 1), std::vector<std::int32_t>(count),
                       std::vector<double>(count, 1)}};
  std::iota(result.coefficients.offsets.begin(), result.coefficients.offsets.end(), 0);
  std::iota(result.coefficients.terms.begin(), result.coefficients.terms.end(), 0);
  for (int position = 0; position < terms.width; ++position) {
    detail::poll_caller(execution);
    result = collect_like_terms(expand_factor(result.terms, position, forms, budget),
                                result.coefficients, count);
  }
  return result;
}

}  // namespace juntas
