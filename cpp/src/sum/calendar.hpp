// Calendar features of a time, in the proleptic Gregorian calendar.
#pragma once

#include <cmath>

#include "juntas/sum.hpp"

namespace juntas::detail {

inline constexpr double kSecondsPerDay = 86'400;

inline double floor_mod(double value, double divisor) {
  return value - divisor * std::floor(value / divisor);
}

// A 400-year era, its centuries and their 4-year cycles all end with their leap day if years begin
// on 1 March. 1970-01-01 is day 135,080 of the era that began on 1600-03-01.
inline double compute_day_of_year(double days_since_epoch) {
  double day = floor_mod(days_since_epoch + 135'080, 146'097);
  day -= 36'524 * std::fmin(3, std::floor(day / 36'524));
  day = floor_mod(day, 1461);
  day -= 365 * std::fmin(3, std::floor(day / 365));
  return floor_mod(day + 60, 366) + 1;
}

// NaN gives NaN, and so does an infinite `value` for a calendar feature.
inline double compute_feature(SumFeature feature, double value) {
  if (feature == SumFeature::value) return value;
  if (feature == SumFeature::hour) return floor_mod(std::floor(value / 3600), 24);
  const double days = std::floor(value / kSecondsPerDay);
  return feature == SumFeature::weekday ? floor_mod(days + 3, 7) : compute_day_of_year(days);
}

// Returns whether the binned column at `index` is the value of a date that also has a season. Its
// curve could fit that season too, but would then not repeat it for later dates.
inline bool is_seasonal_trend(const SumData& data, std::size_t index) {
  const std::vector<BinnedColumn>& columns = data.columns();
  for (std::size_t i = index + 1; i < columns.size() && columns[i].source == columns[index].source;
       ++i)
    if (columns[i].feature == SumFeature::day_of_year)
      return columns[index].feature == SumFeature::value;
  return false;
}

}  // namespace juntas::detail
