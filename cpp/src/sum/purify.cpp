// The functional ANOVA decomposition, by the mass-moving algorithm of Lengerich et al. (2020).
#include <algorithm>
#include <bitset>
#include <cmath>

#include "sum/terms.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

// The component of an interaction that depends only on the axes in `axis_mask`.
class MarginalTerm {
 public:
  MarginalTerm(const Term& interaction, const GradientHistogram& weights, unsigned axis_mask,
               int output_count)
      : output_count_(output_count), weights_(weights) {
    Partition projection = weights.make_identity_partition();
    for (std::size_t axis = 0; axis < projection.size(); ++axis) {
      if (axis_mask >> axis & 1) {
        term.grid.columns.push_back(interaction.grid.columns[axis]);
        term.grid.axes.push_back(interaction.grid.axes[axis]);
      } else {
        projection[axis] = {std::vector<std::uint16_t>(projection[axis].item_count()), 1, 0};
      }
    }
    marginal_cells_ = map_cells(projection);
    marginal_weights_ = weights.merge_cells(projection).sums;
    term.values.resize(term.grid.cell_count() * output_count);
  }

  // Moves the weighted mean of `values` in each marginal cell to `term`. Returns the weighted sum
  // of the squared means.
  double extract_means(std::vector<double>& values) {
    std::vector<double> means(term.values.size());
    for (std::size_t cell = 0; cell < marginal_cells_.size(); ++cell)
      for (int output = 0; output < output_count_; ++output)
        means[marginal_cells_[cell] * output_count_ + output] +=
            weights_.sums[cell].h * values[cell * output_count_ + output];
    double squares = 0;
    for (std::size_t i = 0; i < means.size(); ++i) {
      const double weight = marginal_weights_[i / output_count_].h;
      term.values[i] += means[i] /= weight + kTiny;
      squares += weight * means[i] * means[i];
    }
    for (std::size_t cell = 0; cell < marginal_cells_.size(); ++cell)
      for (int output = 0; output < output_count_; ++output)
        values[cell * output_count_ + output] -=
            means[marginal_cells_[cell] * output_count_ + output];
    return squares;
  }

  Term term;

 private:
  int output_count_;
  const GradientHistogram& weights_;
  std::vector<std::uint32_t> marginal_cells_;
  std::vector<GradientSum> marginal_weights_;
};

void backfit_margins(std::vector<MarginalTerm>& margins, std::vector<double>& values) {
  double max_squares = 0;
  for (int pass = 0; pass < 100; ++pass) {
    double squares = 0;
    for (MarginalTerm& margin : margins) squares += margin.extract_means(values);
    max_squares = std::max(max_squares, squares);
    if (squares <= 1e-10 * max_squares) break;
  }
}

// Returns the masks of the proper subsets of the unconstrained axes, in ascending order of size.
std::vector<unsigned> list_margin_masks(const std::vector<int>& constraints) {
  const std::size_t k = constraints.size();
  unsigned constrained_mask = 0;
  for (std::size_t axis = 0; axis < k; ++axis)
    if (constraints[axis] != 0) constrained_mask |= 1u << axis;
  std::vector<unsigned> masks;
  for (std::size_t size = 0; size < k; ++size)
    for (unsigned mask = 0; mask < 1u << k; ++mask)
      if (std::bitset<32>(mask).count() == size && !(mask & constrained_mask))
        masks.push_back(mask);
  return masks;
}

}  // namespace

// A margin that has no term yet gets one only if it is large and well above the noise. Otherwise a
// parity would produce dozens of tables that hold only the sampling imbalance of its cells.
void purify_term(Term& term, TermsByColumns& terms, const Residuals& residuals,
                 const SumOptions& options, bool may_add_terms) {
  const int outputs = residuals.output_count();
  const GradientHistogram weights = residuals.build_weight_histogram(term.grid);
  std::vector<MarginalTerm> margins;
  std::vector<double> remainder = term.values;
  double min_squares = 0;
  for (const unsigned mask :
       list_margin_masks(get_constraints(residuals.data(), options, term.grid))) {
    std::vector<int> columns;
    for (std::size_t axis = 0; axis < term.grid.columns.size(); ++axis)
      if (mask >> axis & 1) columns.push_back(term.grid.columns[axis]);
    const bool exists = mask == 0 || terms.count(columns);
    if (!exists && (!may_add_terms || columns.size() > kMaxNewMarginK)) continue;
    MarginalTerm margin(term, weights, mask, outputs);
    std::vector<double> next_remainder = remainder;
    const double squares = MarginalTerm(margin).extract_means(next_remainder);
    const double noise =
        static_cast<double>(margin.term.values.size()) * residuals.noise_variance();
    if (!exists && (squares < min_squares || squares < kMinMarginSignalToNoise * noise)) continue;
    remainder = std::move(next_remainder);
    margins.push_back(std::move(margin));
    for (std::size_t i = 0; mask == 0 && i < remainder.size(); ++i)
      min_squares += kMinMarginFraction * weights.sums[i / outputs].h * remainder[i] * remainder[i];
  }
  backfit_margins(margins, term.values);
  for (const MarginalTerm& margin : margins) accumulate_term(terms, margin.term, outputs);
}

}  // namespace juntas::detail
