// The model that a subset must improve on: covariates, sex, populations, strong main effects,
// kinship, and the significant subsets found so far.
#pragma once

#include <map>

#include "interactions/cohort.hpp"
#include "interactions/kinship.hpp"
#include "interactions/null_model.hpp"

namespace juntas::detail {

class Baseline {
 public:
  // Adds fixed variables to an updated model, and updates it.
  using Extension = std::function<void(NullModel&)>;

  // Moves the covariates, offset and kinship out of `cohort`, which must outlive this object. With
  // an `extension`, populations are added even if their means are equal, and its variables replace
  // the main effects.
  Baseline(Cohort& cohort, const InteractionOptions& options, const Execution& execution,
           const Extension& extension = {});
  // Wraps the fitted `model` of a permuted target. It takes no subsets, and has no loci.
  Baseline(const Baseline& source, NullModel model);

  const NullModel& model() const { return model_; }
  const Predictors& background() const { return background_; }
  // The chi2 statistic of each column with a main effect, by its position in the background.
  const std::map<int, double>& main_effects() const { return main_effects_; }
  int population_count() const { return population_count_; }
  bool has_sex() const { return has_sex_; }
  double polygenic_fraction() const {
    return variance_ratio_ / (1 + variance_ratio_ * (1 + shared_->kinship.diagonal_shift));
  }
  bool has_structure() const { return variance_ratio_ > 0 || population_count_ > 0; }

  // Main effects never tag an untyped causal variant fully, and the product of two columns linked
  // to it can tag the remainder (phantom epistasis). Returns the chi2 that `columns` may owe to
  // this.
  double estimate_phantom_statistic(const std::vector<int>& columns) const;

  bool can_add_subset() const { return remaining_subset_count_ > 0; }
  // Adds the cells of a significant subset whose log p-value is `log_p`.
  void add_subset(const CellDesign& design, double log_p, const Execution& execution);

 private:
  // A group of linked main effects, and the sum of their chi2 statistics.
  struct Locus {
    std::vector<int> columns;
    double statistic;
  };
  bool is_linked(const Predictors& table, int position, const Locus& locus) const;
  void merge_into_loci(int position, double statistic);
  void add_sex(Values sexes, const Execution& execution);
  void add_populations(bool is_unconditional, const Execution& execution);
  void fit_genetic_effects(const Execution& execution);
  void fit_kinship(const Execution& execution);
  void update_tail_flag();

  const Predictors predictors_, background_;
  const bool is_single_scale_;
  NullModel model_;
  std::map<int, double> main_effects_;
  std::vector<Locus> loci_;
  std::shared_ptr<SharedKinship> shared_ = std::make_shared<SharedKinship>();
  bool has_sex_ = false;
  int population_count_ = 0;
  double variance_ratio_ = 0;
  int remaining_subset_count_ = 0;
};

}  // namespace juntas::detail
