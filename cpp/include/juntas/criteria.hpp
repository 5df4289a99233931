// The criteria by which a search ranks subsets.
#pragma once

#include <vector>

namespace juntas {

/// In the formulas, n is the number of rows, C the number of classes and m the number of non-empty
/// cells. Lower scores are better unless stated otherwise.
///
/// Criteria are registered only here. Each is implemented by the file of the same name in
/// cpp/src/search/score/criteria.
enum class Criterion {
  error,              ///< fraction of rows outside their cell's majority class
  balanced_error,     ///< error rate with equal class weights
  mutual_info,        ///< between cell and class, in nats; higher is better
  chi2,               ///< Pearson's statistic; higher is better
  aic,                ///< 2 (m - 1)(C - 1) - 2 n mutual_info
  squared_error,      ///< numeric targets: SSE / n, around the cell means
  squared_error_bic,  ///< numeric targets: ((n - m) ln max(SSE / SST, 1e-12) + (m - 1) ln n) / 2
  end_of_list         ///< sentinel; add new criteria above it
};

/// Metadata for listing a criterion in a user interface and formatting its scores.
struct CriterionTraits {
  enum class Needs { labels, values };
  enum class Better { lower, higher };
  /// With SearchOptions::omit_missing, an `unfair` criterion is biased towards subsets that have
  /// few complete rows.
  enum class OmittedRows { fair, unfair };

  constexpr CriterionTraits(const char* criterion_name, Needs target, Better direction,
                            OmittedRows omitted_row_handling, const char* score_format)
      : name(criterion_name),
        needs(target),
        better(direction),
        omitted_rows(omitted_row_handling),
        format(score_format) {}

  const char* name;
  Needs needs;
  Better better;
  OmittedRows omitted_rows;
  const char* format;  ///< printf conversion for a score, without the percent sign
};

std::vector<Criterion> criteria();
CriterionTraits traits_of(Criterion criterion);

}  // namespace juntas
