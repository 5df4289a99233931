#include "search/space/subset_space.hpp"

#include <algorithm>
#include <tuple>

#include "common/require.hpp"

namespace juntas::detail {
namespace {

// The default min_rows, as a fraction of the complete rows of the k most complete columns.
constexpr double kMinCompleteFraction = 0.25;
// The cap on that default for a criterion that accounts for a subset's row count.
constexpr std::size_t kFairCriterionMinRows = 50;

}  // namespace

SubsetSpace::SubsetSpace(const PackedSamples& samples, const SearchOptions& options)
    : include(options.include),
      table_column_count_(samples.columns()),
      loci_(options.loci),
      min_distance_(options.min_distance) {
  require_argument(min_distance_ >= 0, "min_distance=", min_distance_,
                   " is negative; expected at least 0");
  require_argument(
      min_distance_ == 0 || loci_.size() == static_cast<std::size_t>(table_column_count_),
      "loci has ", loci_.size(), " entries; min_distance requires ", table_column_count_,
      ", one per column");
  std::vector<bool> included(table_column_count_);
  for (const int position : include) {
    check_position(position, "include");
    require_argument(!included[position], "include contains column ", position,
                     " twice; expected distinct positions");
    included[position] = true;
  }
  require_argument(options.k >= 0 && options.k <= table_column_count_, "k=", options.k,
                   " is out of range; expected 0 to ", table_column_count_,
                   ", the number of columns");
  require_argument(include.size() <= static_cast<std::size_t>(options.k), "include has ",
                   include.size(), " columns, which is more than k=", options.k);

  for (int position = 0; position < table_column_count_; ++position)
    if (!included[position]) positions.push_back(position);
  const auto get_sort_key = [&](int position) {
    const PackedColumn& column = samples.column(position);
    return std::tuple(-column.planes(), options.omit_missing && column.has_missing(),
                      column.marked_rows(), position);
  };
  std::sort(positions.begin(), positions.end(),
            [&](int a, int b) { return get_sort_key(a) < get_sort_key(b); });
  k = options.k - static_cast<int>(include.size());
  if (options.between) restrict_to_sets(*options.between);
  exact_subset_count = count_leading_subsets(column_count(), k, leading);
  subset_count = options.between && exact_subset_count < kSubsetCountOverflow
                     ? static_cast<double>(exact_subset_count)
                     : binomial(column_count(), k);

  if (!options.omit_missing || options.min_rows == 0u) return;
  complete_rows_.emplace(samples, include, find_kernel(options.kernel.c_str()));
  min_rows_ = options.min_rows ? *options.min_rows : compute_default_min_rows(options.criterion);
}

void SubsetSpace::restrict_to_sets(const Between& sets) {
  require_argument((k == 2 || k == 3) && include.empty(),
                   "between requires k=2 or k=3 and an empty include; got k=", k + include.size(),
                   " and ", include.size(), " included columns");
  const bool is_swapped = sets.these.size() > sets.those.size();
  set_masks_.resize(table_column_count_);
  for (const int set : {0, 1}) {
    for (const int position : set == is_swapped ? sets.these : sets.those) {
      check_position(position, "between");
      set_masks_[position] |= 1 << set;
    }
  }
  const auto partition_by_set = [&](int set, auto first) {
    return std::stable_partition(first, positions.end(),
                                 [&](int p) { return set_masks_[p] >> set & 1; });
  };
  const auto end_of_leading = partition_by_set(0, positions.begin());
  leading = static_cast<int>(end_of_leading - positions.begin());
  positions.erase(partition_by_set(1, end_of_leading), positions.end());
  for (const int set : {0, 1})
    exclusive_counts_[set] =
        static_cast<int>(std::count(set_masks_.begin(), set_masks_.end(), 1 << set));
  require_argument(multiplicity(k) > 0, "between leaves no subset of k=", k,
                   " columns with at least one from each of the two sets");
}

double SubsetSpace::multiplicity(int free) const {
  const auto count_subsets = [&](int count) { return count < free ? 0 : binomial(count, free); };
  if (set_masks_.empty()) return binomial(column_count(), free);
  return count_subsets(column_count()) - count_subsets(exclusive_counts_[0]) -
         count_subsets(exclusive_counts_[1]);
}

bool SubsetSpace::spans_both_sets(const std::vector<int>& free_positions) const {
  if (set_masks_.empty()) return true;
  int set_mask = 0;
  for (const int position : free_positions) {
    if (set_masks_[position] == 0) return false;
    set_mask |= set_masks_[position];
  }
  return set_mask == 3 || static_cast<int>(free_positions.size()) < k;
}

std::size_t SubsetSpace::compute_default_min_rows(Criterion criterion) const {
  std::vector<int> best_positions = sort_by_completeness();
  best_positions.resize(k);
  const auto row_count = static_cast<double>(complete_rows_->count(best_positions));
  const auto min_rows = static_cast<std::size_t>(std::ceil(kMinCompleteFraction * row_count));
  const bool is_fair = traits_of(criterion).omitted_rows == CriterionTraits::OmittedRows::fair;
  return is_fair ? std::min(min_rows, kFairCriterionMinRows) : min_rows;
}

std::vector<int> SubsetSpace::sort_by_completeness() const {
  std::vector<int> sorted = positions;
  const auto get_sort_key = [&](int p) {
    return std::pair(complete_rows_->get_missing_count(p), p);
  };
  std::sort(sorted.begin(), sorted.end(),
            [&](int a, int b) { return get_sort_key(a) < get_sort_key(b); });
  return sorted;
}

void SubsetSpace::check_position(int position, const char* parameter_name) const {
  require_argument(position >= 0 && position < table_column_count_, parameter_name,
                   " contains column ", position, "; expected a position in [0, ",
                   table_column_count_, ")");
}

std::vector<int> SubsetSpace::with_included(std::vector<int> free_positions) const {
  free_positions.insert(free_positions.end(), include.begin(), include.end());
  std::sort(free_positions.begin(), free_positions.end());
  return free_positions;
}

std::vector<int> SubsetSpace::without_included(const std::vector<int>& subset) const {
  require_argument(subset.size() == include.size() + k, "a subset has ", subset.size(),
                   " columns; expected k=", include.size() + k);
  std::vector<int> free;
  for (const int position : subset) {
    check_position(position, "a subset");
    if (!std::count(include.begin(), include.end(), position)) free.push_back(position);
  }
  for (const int position : include)
    require_argument(std::count(subset.begin(), subset.end(), position) == 1,
                     "a subset must contain the included column ", position, " exactly once");
  std::sort(free.begin(), free.end());
  if (const auto duplicate = std::adjacent_find(free.begin(), free.end()); duplicate != free.end())
    require_argument(false,
                     "a subset contains a column twice; expected distinct positions, but column ",
                     *duplicate, " is repeated");
  return free;
}

bool SubsetSpace::allows(const std::vector<int>& free_positions) const {
  return spans_both_sets(free_positions) && satisfies_min_distance(free_positions) &&
         (min_rows_ == 0 || complete_rows_->has_min_rows(min_rows_, free_positions));
}

bool SubsetSpace::satisfies_min_distance(const std::vector<int>& free_positions) const {
  if (min_distance_ == 0) return true;
  for (auto a = free_positions.begin(); a != free_positions.end(); ++a) {
    const auto is_near = [&](int b) {
      return loci_[*a] >= 0 && loci_[b] >= 0 && std::abs(loci_[*a] - loci_[b]) < min_distance_;
    };
    if (std::any_of(free_positions.begin(), a, is_near) ||
        std::any_of(include.begin(), include.end(), is_near))
      return false;
  }
  return true;
}

std::optional<std::vector<int>> SubsetSpace::find_allowed_subset() const {
  // Selecting columns in locus order maximizes how many satisfy min_distance.
  std::vector<int> by_locus = positions;
  const auto get_sort_key = [&](int p) { return std::pair(min_distance_ ? loci_[p] : 0, p); };
  std::sort(by_locus.begin(), by_locus.end(),
            [&](int a, int b) { return get_sort_key(a) < get_sort_key(b); });
  const std::optional<std::vector<int>> subset = select_greedily(by_locus);
  return subset || min_rows_ == 0 ? subset : select_greedily(sort_by_completeness());
}

std::optional<std::vector<int>> SubsetSpace::select_greedily(
    const std::vector<int>& candidates) const {
  std::vector<int> selected;
  for (const int position : candidates) {
    if (static_cast<int>(selected.size()) == k) break;
    selected.push_back(position);
    if (!allows(selected)) selected.pop_back();
  }
  if (static_cast<int>(selected.size()) < k) return std::nullopt;
  std::sort(selected.begin(), selected.end());
  return selected;
}

}  // namespace juntas::detail
