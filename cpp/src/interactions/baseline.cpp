#include "interactions/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/distributions.hpp"
#include "common/require.hpp"
#include "interactions/main_effects.hpp"
#include "interactions/mixed_model.hpp"
#include "interactions/populations.hpp"
#include "interactions/sex.hpp"
#include "juntas/quantiles.hpp"

namespace juntas::detail {
namespace {

// Each subset in the baseline slows every later refit.
constexpr int kMaxBaselineSubsets = 20;
// Subsets are added only while the baseline stays within both limits on its variable count.
constexpr std::size_t kRowsPerVariable = 5, kMaxBaselineVariables = kMaxCovariates + 500;
// Main effects and kinship are refitted after a subset that explains this fraction of the variance.
constexpr double kLargeEffectFraction = 0.05;
// A column is linked to a locus from this r^2 on. Among real linked SNPs, phantom interactions
// reached a few times kPhantomFraction of the chi2 of their locus.
constexpr double kMinLocusRSquared = 0.1, kPhantomFraction = 0.02;
// Populations are added if the target differs among them with at most this p-value.
constexpr double kMaxPopulationP = 1e-3;
// Inferred sex is redundant if the covariates explain it with this R^2.
constexpr double kRedundantSexRSquared = 0.9;

NullModel make_null_model(const Cohort& cohort, const InteractionOptions& options) {
  // An offset with an estimated coefficient is an ordinary covariate.
  const Values offset =
      options.only_covariates || options.legacy_baseline ? cohort.offset : Values();
  Values values = cohort.outcomes, counts(values.size(), 1);
  if (!cohort.is_binary)
    for (std::size_t row = 0; row < offset.size(); ++row) values[row] -= offset[row];
  require_argument(
      std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) != values.end(),
      "the target is constant in the ", values.size(), " rows that are tested");
  if (cohort.is_binary) return NullModel::from_classes(values, offset, counts);
  if (options.scale == InteractionScale::automatic)
    return NullModel::from_numbers(normal_scores_of(values), values, counts);
  if (options.scale == InteractionScale::rank) values = normal_scores_of(values);
  NullModel model = NullModel::from_numbers(values, values, counts);
  model.targets[NullModel::kRank] = model.targets[NullModel::kRaw];
  return model;
}

// Regresses `target` on the fixed variables of `model`, followed by `extra_variables`.
SequentialFit fit_after_fixed(const NullModel& model, const std::vector<Values>& extra_variables,
                              const Values& target, const Values& weights,
                              const Execution& execution) {
  std::vector<const Values*> variables = model.list_variables();
  variables.resize(model.fixed.size());
  for (const Values& variable : extra_variables) variables.push_back(&variable);
  variables.push_back(&target);
  return SequentialFit(
      compute_weighted_moments(variables, weights, CellDesign(0), execution).variables);
}

std::shared_ptr<SharedKinship> load_kinship(Cohort& cohort, KinshipCache* cache,
                                            const Execution& execution) {
  auto entry = std::make_shared<SharedKinship>();
  entry->excluded_rows = cohort.duplicate_rows;
  for (const CovariateOutlier& outlier : cohort.outliers)
    entry->excluded_rows.push_back(outlier.row);
  Matrix input = std::exchange(cohort.kinship, {});
  if (cache && cache->entry && cache->entry->excluded_rows == entry->excluded_rows)
    return cache->entry;
  if (cache) cache->entry.reset();  // frees the old factor before the new one is allocated
  entry->kinship = input.rows() > 0 ? factor_kinship(std::move(input), execution)
                                    : compute_kinship(cohort.get_background(), execution);
  if (cache) {
    entry->gram.emplace();
    cache->entry = entry;
  }
  return entry;
}

}  // namespace

Baseline::Baseline(Cohort& cohort, const InteractionOptions& options, const Execution& execution,
                   const Extension& extension)
    : predictors_(cohort.get_predictors()),
      background_(cohort.get_background()),
      is_single_scale_(options.scale != InteractionScale::automatic),
      model_(make_null_model(cohort, options)) {
  if (!options.only_covariates && !cohort.offset.empty())
    cohort.covariates.push_back(std::move(cohort.offset));
  model_.add_fixed(std::move(cohort.covariates), execution);
  require_argument(model_.fixed.size() < model_.row_count(),
                   "the intercept and the covariates make ", model_.fixed.size(),
                   " variables, which leave no degree of freedom in ", model_.row_count(), " rows");
  if (!options.only_covariates && !options.legacy_baseline) add_sex(cohort.sexes, execution);
  model_.update(execution);
  if (!options.only_covariates || cohort.kinship.rows() > 0)
    shared_ = load_kinship(cohort, options.kinship_cache, execution);
  if (!options.only_covariates) {
    remaining_subset_count_ = options.subsets.empty() ? kMaxBaselineSubsets : 0;
    model_.covariate_end = model_.fixed.size();
    add_populations(extension != nullptr, execution);
    model_.population_end = model_.fixed.size();
  }
  if (extension) extension(model_);
  options.only_covariates || extension ? fit_kinship(execution) : fit_genetic_effects(execution);
  update_tail_flag();
}

Baseline::Baseline(const Baseline& source, NullModel model)
    : predictors_(source.predictors_),
      background_(source.background_),
      is_single_scale_(source.is_single_scale_),
      model_(std::move(model)) {
  update_tail_flag();
}

void Baseline::update_tail_flag() {
  model_.has_heavy_tails = !model_.is_binary() && !is_single_scale_ &&
                           is_heavy_tailed(model_.residuals[NullModel::kRaw], {});
}

void Baseline::add_sex(Values sexes, const Execution& execution) {
  const std::size_t fixed_count = model_.fixed.size();
  sexes.resize(model_.row_count(), NAN);
  double recorded_count = 0, male_count = 0;
  for (const double sex : sexes) {
    recorded_count += !std::isnan(sex);
    male_count += sex == 1;
  }
  if (recorded_count < sexes.size()) {
    const Values inferred = infer_male_probabilities(background_);
    if (inferred.empty() && recorded_count == 0) return;
    for (std::size_t row = 0; row < sexes.size(); ++row)
      if (std::isnan(sexes[row]))
        sexes[row] = inferred.empty() ? male_count / recorded_count : inferred[row];
    const SequentialFit fit = fit_after_fixed(model_, {}, sexes, model_.counts, execution);
    if (fit.compute_rss(fixed_count) < (1 - kRedundantSexRSquared) * fit.compute_rss(1)) return;
  }
  if (fixed_count + 1 < model_.row_count()) model_.add_fixed({std::move(sexes)}, execution);
  has_sex_ = model_.fixed.size() > fixed_count;
}

void Baseline::add_populations(bool is_unconditional, const Execution& execution) {
  std::vector<Values> memberships =
      estimate_population_memberships(shared_->kinship, background_, execution);
  if (memberships.empty()) return;
  const SequentialFit fit =
      fit_after_fixed(model_, memberships, model_.targets[0], model_.weights, execution);
  const std::size_t first = model_.fixed.size(), end = fit.size();
  const double variance =
      model_.is_binary() ? 1 : fit.compute_rss(first) / (model_.row_count() - first);
  const double min_variance =
      model_.is_binary() ? 0 : 1e-10 * fit.compute_rss(0) / model_.total_count;
  if (!(variance > min_variance) ||
      (!is_unconditional && log_chi2_tail(fit.sum_explained(first, end) / variance,
                                          fit.count_rank(first, end)) > std::log(kMaxPopulationP)))
    return;
  population_count_ = static_cast<int>(memberships.size());
  model_.add_fixed(std::move(memberships), execution);
  model_.update(execution);
}

bool Baseline::is_linked(const Predictors& table, int position, const Locus& locus) const {
  return std::any_of(locus.columns.begin(), locus.columns.end(), [&](int other) {
    return compute_r_squared(table, position, background_, other) >= kMinLocusRSquared;
  });
}

void Baseline::merge_into_loci(int position, double statistic) {
  Locus merged{{position}, statistic};
  for (auto locus = loci_.begin(); locus != loci_.end();) {
    if (!is_linked(background_, position, *locus)) {
      ++locus;
      continue;
    }
    merged.columns.insert(merged.columns.end(), locus->columns.begin(), locus->columns.end());
    merged.statistic += locus->statistic;
    locus = loci_.erase(locus);
  }
  loci_.push_back(std::move(merged));
}

double Baseline::estimate_phantom_statistic(const std::vector<int>& columns) const {
  double statistic = 0;
  for (const Locus& locus : loci_)
    if (std::all_of(columns.begin(), columns.end(),
                    [&](int position) { return is_linked(predictors_, position, locus); }))
      statistic = std::max(statistic, kPhantomFraction * locus.statistic);
  return statistic;
}

// The model must be updated, and have no kinship.
void Baseline::fit_genetic_effects(const Execution& execution) {
  for (const auto& [position, statistic] : add_main_effects(model_, background_, execution)) {
    main_effects_[position] += statistic;
    merge_into_loci(position, statistic);
  }
  fit_kinship(execution);
}

void Baseline::fit_kinship(const Execution& execution) {
  variance_ratio_ = fit_mixed_model(model_, shared_->kinship.factor, shared_->gram, execution);
  if (variance_ratio_ > 0) model_.update(execution);
}

void Baseline::add_subset(const CellDesign& design, double log_p, const Execution& execution) {
  const std::size_t max_count =
      std::min(kMaxBaselineVariables, model_.row_count() / kRowsPerVariable);
  const bool has_capacity_for_two = model_.fixed.size() + 2 * design.cell_count <= max_count;
  remaining_subset_count_ = has_capacity_for_two ? remaining_subset_count_ - 1 : 0;
  if (model_.fixed.size() + design.cell_count > max_count) return;
  std::vector<Values> indicators(design.cell_count, Values(model_.row_count()));
  for (std::size_t row = 0; row < model_.row_count(); ++row)
    indicators[design.row_cells[row]][row] = 1;
  model_.add_fixed(std::move(indicators), execution);
  const bool is_large = -2 * log_p > kLargeEffectFraction * model_.total_count;
  if (is_large) {
    model_.relatedness = {};
    model_.dispersion = 1;
  } else if (model_.is_binary() && variance_ratio_ > 0) {
    // The weights changed.
    fit_mixed_model(model_, shared_->kinship.factor, shared_->gram, execution, variance_ratio_);
  }
  model_.update(execution);
  if (!is_large) return;
  fit_genetic_effects(execution);
  update_tail_flag();
}

}  // namespace juntas::detail
