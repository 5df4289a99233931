// A brute-force reference implementation of the search.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "random_problems.hpp"

class BruteForce {
 public:
  struct ScoredSubset {
    std::vector<int> columns;
    double score, gain;
  };

  BruteForce(const Table& table, const juntas::Target& target, const juntas::SearchOptions& options)
      : table_(table), target_(target), options_(options) {}

  // For a criterion without a formula here, rank() returns the right subsets, but their order and
  // scores are meaningless.
  static bool has_formula(juntas::Criterion criterion) {
    return criterion <= juntas::Criterion::squared_error_bic;
  }

  // Returns the effective value of SearchOptions::min_rows.
  std::size_t min_rows() const {
    if (!options_.omit_missing) return 0;
    if (options_.min_rows) return *options_.min_rows;
    const auto& include = options_.include;
    std::vector<int> columns(table_.columns());
    std::iota(columns.begin(), columns.end(), 0);
    const auto get_sort_key = [&](int c) {
      return std::pair(std::count(include.begin(), include.end(), c), count_complete_rows({c}));
    };
    std::stable_sort(columns.begin(), columns.end(),
                     [&](int a, int b) { return get_sort_key(a) > get_sort_key(b); });
    columns.resize(options_.k);
    const std::size_t quarter = (count_complete_rows(columns) + 3) / 4;
    const bool is_fair = juntas::traits_of(options_.criterion).omitted_rows ==
                         juntas::CriterionTraits::OmittedRows::fair;
    return is_fair ? std::min<std::size_t>(quarter, 50) : quarter;
  }

  // Returns every subset, best first. Values closer than `tolerance` are treated as ties.
  std::vector<ScoredSubset> rank(double tolerance) {
    std::vector<ScoredSubset> all;
    const std::size_t required_rows = min_rows();
    std::vector<bool> chosen(table_.columns());
    std::fill_n(chosen.begin(), options_.k, true);
    do {
      std::vector<int> columns;
      for (int c = 0; c < static_cast<int>(chosen.size()); ++c)
        if (chosen[c]) columns.push_back(c);
      const auto& include = options_.include;
      if (std::all_of(include.begin(), include.end(), [&](int c) { return chosen[c]; }) &&
          satisfies_min_distance(columns) &&
          (required_rows == 0 || count_complete_rows(columns) >= required_rows))
        all.push_back({columns, compute_score(columns), compute_gain(columns)});
    } while (std::prev_permutation(chosen.begin(), chosen.end()));

    const auto loss = [&](const ScoredSubset& s) {
      return options_.rank_by == juntas::RankBy::gain ? -s.gain : get_sign() * s.score;
    };
    std::sort(all.begin(), all.end(),
              [&](const ScoredSubset& a, const ScoredSubset& b) { return loss(a) < loss(b); });
    for (auto first = all.begin(), end = first; first != all.end(); first = end) {
      end = std::find_if(first, all.end(),
                         [&](const ScoredSubset& s) { return loss(s) > loss(*first) + tolerance; });
      std::sort(first, end,
                [](const ScoredSubset& a, const ScoredSubset& b) { return a.columns < b.columns; });
    }
    return all;
  }

 private:
  using Criterion = juntas::Criterion;
  using Rows = std::vector<std::size_t>;
  using Real = long double;

  double get_sign() const {
    return options_.criterion == Criterion::mutual_info || options_.criterion == Criterion::chi2
               ? -1
               : 1;
  }
  Real get_weight(std::size_t row) const {
    return target_.weights.empty() ? 1 : target_.weights[row];
  }

  std::size_t count_complete_rows(const std::vector<int>& columns) const {
    std::size_t complete = 0;
    for (std::size_t row = 0; row < table_.rows; ++row)
      complete += std::none_of(columns.begin(), columns.end(),
                               [&](int c) { return table_.at(row, c) == kMissing; });
    return complete;
  }

  bool satisfies_min_distance(const std::vector<int>& columns) const {
    const auto& include = options_.include;
    const auto& loci = options_.loci;
    for (const int a : columns)
      for (const int b : columns)
        if (options_.min_distance > 0 && a != b && !std::count(include.begin(), include.end(), a) &&
            loci[a] >= 0 && loci[b] >= 0 && std::abs(loci[a] - loci[b]) < options_.min_distance)
          return false;
    return true;
  }

  double compute_gain(const std::vector<int>& columns) {
    const auto& include = options_.include;
    double min_gain = INFINITY;
    for (const int column : columns) {
      if (include.size() < columns.size() && std::count(include.begin(), include.end(), column))
        continue;
      std::vector<int> parent = columns;
      parent.erase(std::find(parent.begin(), parent.end(), column));
      min_gain = std::min(min_gain, get_sign() * (compute_score(parent) - compute_score(columns)));
    }
    return min_gain;
  }

  double compute_score(const std::vector<int>& columns) {
    const auto [cached, is_new] = scores_.try_emplace(columns);
    if (!is_new) return cached->second;
    std::map<std::string, Rows> cells;
    Rows all;
    for (std::size_t row = 0; row < table_.rows; ++row) {
      std::string cell;
      for (const int column : columns) cell += static_cast<char>(table_.at(row, column));
      if (get_weight(row) == 0 || (options_.omit_missing && cell.find(kMissing) != cell.npos))
        continue;
      cells[cell].push_back(row);
      all.push_back(row);
    }
    return cached->second = static_cast<double>(target_.values.empty() ? score_classes(cells, all)
                                                                       : score_values(cells, all));
  }

  Real sum_weights(const Rows& rows) const {
    Real sum = 0;
    for (const std::size_t row : rows) sum += get_weight(row);
    return sum;
  }

  std::map<int, Real> sum_by_class(const Rows& rows) const {
    std::map<int, Real> sums;
    for (const std::size_t row : rows) sums[target_.labels[row]] += get_weight(row);
    return sums;
  }

  Real score_classes(const std::map<std::string, Rows>& cells, const Rows& all) const {
    const Criterion criterion = options_.criterion;
    if (all.empty()) return criterion == Criterion::error || criterion == Criterion::balanced_error;
    const std::map<int, Real> margins = sum_by_class(all);
    const Real n = sum_weights(all), classes = margins.size();
    Real correct = 0, balanced = 0, information = 0, squares = 0;
    for (const auto& [cell, rows] : cells) {
      const Real in_cell = sum_weights(rows);
      Real max_count = 0, max_balanced = 0;
      for (const auto& [y, count] : sum_by_class(rows)) {
        max_count = std::max(max_count, count);
        max_balanced = std::max(max_balanced, count / margins.at(y));
        information += count * std::log(static_cast<double>(n * count / (in_cell * margins.at(y))));
        squares += count * count / (in_cell * margins.at(y));
      }
      correct += max_count;
      balanced += max_balanced;
    }
    if (criterion == Criterion::error) return 1 - correct / n;
    if (criterion == Criterion::balanced_error) return 1 - balanced / classes;
    if (criterion == Criterion::mutual_info) return information / n;
    if (criterion == Criterion::chi2) return n * (squares - 1);
    return 2 * (cells.size() - 1) * (classes - 1) - 2 * information;
  }

  Real sum_squared_deviations(const Rows& rows) const {
    Real sum = 0, squares = 0;
    for (const std::size_t row : rows) sum += get_weight(row) * target_.values[row];
    const Real mean = sum / sum_weights(rows);
    for (const std::size_t row : rows)
      squares += get_weight(row) * (target_.values[row] - mean) * (target_.values[row] - mean);
    return squares;
  }

  Real score_values(const std::map<std::string, Rows>& cells, const Rows& all) const {
    const bool is_mse = options_.criterion == Criterion::squared_error;
    if (all.empty()) {
      double low = INFINITY, high = -INFINITY;
      for (std::size_t row = 0; row < table_.rows; ++row) {
        if (get_weight(row) == 0) continue;
        low = std::min(low, target_.values[row]);
        high = std::max(high, target_.values[row]);
      }
      return is_mse ? (high - low) * (high - low) / 4 : 0;
    }
    Real within = 0;
    for (const auto& [cell, rows] : cells) within += sum_squared_deviations(rows);
    const Real n = sum_weights(all), m = cells.size(), overall = sum_squared_deviations(all);
    if (is_mse) return within / n;
    const Real unexplained = overall < 1e-20 ? 1 : std::max<Real>(within / overall, 1e-12);
    return ((n - m) * std::log(unexplained) + (m - 1) * std::log(n)) / 2;
  }

  const Table& table_;
  const juntas::Target& target_;
  const juntas::SearchOptions& options_;
  std::map<std::vector<int>, double> scores_;
};
