// Fits a sum of tables, in two stages.
//
// The first adds tables that pass a significance test. Real data often also has effects that are
// too weak to pass, or benefits from a smaller penalty. The second stage tries such refinements,
// and keeps each only if it reduces the cross-validated loss.
#include <algorithm>
#include <cmath>

#include "common/require.hpp"
#include "common/threads.hpp"
#include "sum/booster.hpp"
#include "sum/calendar.hpp"
#include "sum/tables.hpp"
#include "sum/tuning.hpp"

namespace juntas::detail {
namespace {

bool has_constraints(const SumOptions& options) {
  return std::any_of(options.monotonic.begin(), options.monotonic.end(),
                     [](int sign) { return sign != 0; });
}

void add_significant_columns(Booster& booster) {
  const SumData& data = booster.residuals().data();
  const Subsets singles = list_single_columns(data);
  Subsets without_trends;
  for (const std::vector<int>& single : singles)
    if (!is_seasonal_trend(data, single[0])) without_trends.insert(single);
  if (without_trends.size() < singles.size()) booster.add_significant(std::move(without_trends));
  for (int round = 0; round < kMaxSearchRounds && booster.add_significant(singles);) ++round;
  booster.add_jointly_significant_columns();
}

void add_significant_interactions(Booster& booster, const SumOptions& options) {
  const Subsets singles = list_single_columns(booster.residuals().data());
  const auto make_proposer = [&](int round) {
    return Proposer(booster.residuals(), options, booster.list_used_columns(), round);
  };
  // Each new table reduces the residual variance, which may make other subsets significant.
  bool tries_larger_subsets = true;
  for (int round = 0; round < kMaxSearchRounds; ++round) {
    Subsets subsets = make_proposer(round).propose_pairs_and_triples();
    if (round > 0) subsets.insert(singles.begin(), singles.end());
    bool has_new_table = booster.add_significant(std::move(subsets));
    if (tries_larger_subsets && (!has_new_table || round > 0)) {
      tries_larger_subsets = booster.add_significant(make_proposer(round).propose_larger_subsets());
      has_new_table |= tries_larger_subsets;
    }
    if (!has_new_table) break;
  }
}

using BoosterMethod = void (Booster::*)();

struct Refinement {
  BoosterMethod apply;
  // The z-score that the decrease in validation loss must exceed, in the first and later rounds.
  double first_z, later_z;
  // A simpler alternative that it must also outperform.
  BoosterMethod control = nullptr;
};

// A copy of the model for each fold, fitted to the other folds.
class CrossValidation {
 public:
  CrossValidation(const Booster& full_model, const SumOptions& options)
      : data_(full_model.residuals().data()) {
    const RowWeights& rows = full_model.residuals().row_weights();
    // Correlated rows carry less information, so with groups every fold is used.
    const double needed_count =
        data_.groups().empty() ? std::ceil(kValidationRows * kFoldCount / rows.total) : kFoldCount;
    const int fold_count = static_cast<int>(std::min<double>(kFoldCount, needed_count));
    folds_ = make_folds(data_, rows, fold_count, options.seed);
    for (const Fold& fold : folds_)
      if (fold.training.total > 0)
        boosters_.emplace_back(data_, fold.training, options)
            .add_subsets(full_model.list_subsets());
  }

  // Applies `refinement` in each fold, and reverts it unless its z-score exceeds `min_z`.
  bool try_refinement(const Refinement& refinement, double min_z) {
    if (boosters_.size() < folds_.size()) return false;
    std::vector<Booster> refined = apply_to_copies(refinement.apply);
    if (!(compute_z_score(refined, boosters_) > min_z)) return false;
    if (refinement.control &&
        !(compute_z_score(refined, apply_to_copies(refinement.control)) > min_z))
      return false;
    boosters_.swap(refined);
    return true;
  }

 private:
  std::vector<Booster> apply_to_copies(BoosterMethod method) const {
    std::vector<Booster> copies = boosters_;
    for (Booster& copy : copies) (copy.*method)();
    return copies;
  }

  // Returns the decrease in validation loss from `baseline` to `refined`, over its standard error.
  double compute_z_score(const std::vector<Booster>& refined,
                         const std::vector<Booster>& baseline) const {
    std::vector<double> group_gains(data_.group_count());
    double gain = 0, variance = kTiny;
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      const RowWeights& rows = folds_[fold].validation;
      for (std::size_t row = 0; row < data_.rows(); ++row) {
        if (rows.get_weight(row) == 0) continue;
        const double row_gain =
            rows.get_weight(row) *
            refined[fold].residuals().compute_loss_decrease(baseline[fold].residuals(), row);
        gain += row_gain;
        if (group_gains.empty()) {
          variance += row_gain * row_gain / rows.get_frequency(row);
        } else {
          group_gains[data_.groups()[row]] += row_gain;
        }
      }
    }
    for (const double group_gain : group_gains) variance += group_gain * group_gain;
    return gain / std::sqrt(variance);
  }

  const SumData& data_;
  std::vector<Fold> folds_;
  std::vector<Booster> boosters_;
};

// Tries the refinements in turn, and drops each one once it has failed.
void refine_model(Booster& booster, const SumOptions& options) {
  CrossValidation validation(booster, options);
  const Refinement cheaper_cuts{&Booster::reduce_cut_cost, 0.7, 0.7};
  const auto subsets = booster.list_subsets();
  const bool is_additive =
      std::all_of(subsets.begin(), subsets.end(), [](auto& subset) { return subset.size() == 1; });
  // An interaction's cuts cost less, so it could gain just by refining its columns' main effects.
  const Refinement weak_interactions{&Booster::add_weak_interactions,
                                     is_additive ? kFirstTableZScore : 1, 0.5, cheaper_cuts.apply};
  const Refinement smaller_penalty{&Booster::reduce_penalty, 0.4, 0.3};
  const Refinement weak_columns{&Booster::add_weak_columns, 1, 1};
  if (booster.is_constant()) {
    if (!validation.try_refinement(weak_columns, kFirstTableZScore)) return;
    booster.add_weak_columns();
  }
  std::vector<Refinement> refinements{cheaper_cuts, weak_interactions, smaller_penalty,
                                      weak_columns};
  if (has_constraints(options)) refinements = {cheaper_cuts, smaller_penalty, weak_columns};
  if (options.compact) refinements = {smaller_penalty};
  for (int round = 0; round < kMaxRefinementRounds; ++round) {
    std::vector<Refinement> accepted;
    for (const Refinement& refinement : refinements) {
      const double min_z = round == 0 ? refinement.first_z : refinement.later_z;
      if (!validation.try_refinement(refinement, min_z)) continue;
      (booster.*refinement.apply)();
      accepted.push_back(refinement);
    }
    refinements = accepted;
  }
}

// Refits the kMaxCompactTables most important tables, so that they compensate for the others.
SumModel refit_compact(SumModel model, const SumData& data, const RowWeights& rows,
                       const SumOptions& options) {
  if (model.tables.empty()) return model;
  model.tables.resize(std::min(model.tables.size(), kMaxCompactTables));
  std::vector<std::vector<int>> subsets;
  for (const SumTable& table : model.tables) {
    subsets.emplace_back();
    for (const SumAxis& axis : table.axes) subsets.back().push_back(axis.column);
  }
  Booster booster(data, rows, options);
  booster.add_subsets(subsets);
  if (!booster.is_constant()) refine_model(booster, options);
  return booster.finish_model(false);
}

// A constraint that the data violate leaves a main effect in the residuals, for which interactions
// would be selected. So a constrained model takes its interactions from an unconstrained fit.
void select_tables(Booster& booster, const SumOptions& options) {
  add_significant_columns(booster);
  if (has_constraints(options)) {
    SumOptions unconstrained_options = options;
    unconstrained_options.monotonic.clear();
    const Residuals& residuals = booster.residuals();
    Booster unconstrained(residuals.data(), residuals.row_weights(), unconstrained_options);
    select_tables(unconstrained, unconstrained_options);
    std::vector<std::vector<int>> subsets = unconstrained.list_subsets();
    for (const std::vector<int>& subset : booster.list_subsets())
      subsets.erase(std::remove(subsets.begin(), subsets.end(), subset), subsets.end());
    booster.add_subsets(subsets);
  } else {
    add_significant_interactions(booster, options);
  }
  if (!options.compact) refine_model(booster, options);
}

// The axes of the result refer to the binned columns.
SumModel fit_weighted_rows(const SumData& data, const RowWeights& rows, const SumOptions& options) {
  Booster booster(data, rows, options);
  select_tables(booster, options);
  SumModel model = booster.finish_model(true);
  if (options.compact) model = refit_compact(std::move(model), data, rows, options);
  if (!booster.residuals().has_classes()) calibrate_total(model, booster.residuals());
  return model;
}

void validate_loss(const SumData& data, double power) {
  if (power == 0) return;
  require_argument(power >= 1 && power <= 2, "tweedie_power is ", power,
                   "; expected 0, or from 1 to 2");
  const std::vector<double>& y = data.target().values;
  require_argument(!y.empty(), "tweedie_power is ", power,
                   ", but the target has classes; expected 0");
  const auto [min_y, max_y] = std::minmax_element(y.begin(), y.end());
  require_argument(power < 2 || *min_y > 0, "y contains ", *min_y, "; the gamma loss needs y > 0");
  require_argument(*min_y >= 0, "y contains ", *min_y,
                   "; the Poisson and Tweedie losses need y >= 0");
  require_argument(*max_y > 0, "y is 0 in every row; a log link needs a positive mean");
  for (const double offset : data.offsets())
    require_argument(std::abs(offset) <= kMaxLogOffset, "offset contains ", offset,
                     "; expected a logarithm, such as log(exposure), of magnitude at most ",
                     kMaxLogOffset);
}

void validate_constraints(const SumData& data, const std::vector<int>& monotonic) {
  if (monotonic.empty()) return;
  const auto input_count = static_cast<std::size_t>(data.columns().back().source) + 1;
  require_argument(monotonic.size() == input_count, "monotonic has ", monotonic.size(),
                   " values; expected ", input_count, ", one for each column");
  for (const BinnedColumn& column : data.columns()) {
    const int sign = monotonic[column.source];
    require_argument(sign >= -1 && sign <= 1, "monotonic contains ", sign, "; expected -1, 0 or 1");
    require_argument(sign == 0 || (column.is_ordered() && column.feature == SumFeature::value),
                     "monotonic constrains column ", column.source,
                     ", which is not from add_numbers()");
  }
  for (const std::int32_t label : data.target().labels)
    require_argument(
        label < 2,
        "monotonic constraints need a numeric target or 2 classes, but y has more: it contains "
        "the class index ",
        label);
}

}  // namespace
}  // namespace juntas::detail

juntas::SumModel juntas::fit_sum(const SumData& data, const SumOptions& requested) {
  using namespace detail;
  require_argument(requested.max_k >= 0 && requested.max_k <= kMaxSumK, "max_k=", requested.max_k,
                   " is out of range; expected 0 to ", kMaxSumK);
  require_argument(!data.columns().empty(), "data has no columns; expected at least one");
  validate_loss(data, requested.tweedie_power);
  validate_constraints(data, requested.monotonic);
  SumOptions options = requested;
  options.execution.threads = choose_thread_count(requested.execution.threads, INFINITY);
  RowWeights rows(data, options.execution.threads);
  SumModel model = fit_weighted_rows(data, rows, options);
  if (!data.target().values.empty() && options.tweedie_power == 0) {
    // Huber's loss resists only a few outliers, so the fit is repeated without them.
    const std::vector<std::size_t> outliers = find_target_outliers(model, data, rows);
    if (!outliers.empty()) {
      rows.exclude_rows(outliers, data.rows());
      model = fit_weighted_rows(data, rows, options);
      model.outlier_count += outliers.size();
    }
  }
  for (SumTable& table : model.tables)
    for (SumAxis& axis : table.axes) {
      axis.feature = data.columns()[axis.column].feature;
      axis.column = data.columns()[axis.column].source;
    }
  return model;
}
