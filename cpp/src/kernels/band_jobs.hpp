// Kernel interface for refitting interactions. Declare only plain data here: see kernel.hpp.
//
// A tall matrix is stored in *bands* of kBandColumns columns, so that one row of a band is one
// cache line.
#pragma once

#include <cstddef>
#include <cstdint>

namespace juntas::detail {

template <class T>
constexpr std::size_t kBandColumns = 64 / sizeof(T);
constexpr std::size_t kSummedBands = 4;  // the sums of this many bands fit in registers

// Adds the `count` rows listed in `rows`, of up to kSummedBands adjacent bands, to `sums`. The
// order of summation is the same on every kernel.
template <class T>
struct RowSumJob {
  const T* band;
  std::size_t bands, band_stride;
  const std::uint16_t* rows;
  std::size_t count;
  double* sums;
};

// Operands for `rows` rows of a float band F (`factor`) and a double band X (`values`), with the
// loadings L = F' X.
struct LoadingJob {
  const float* factor;
  double* values;
  std::size_t rows;
  double* loadings;  // [column of F][column of X]
};

struct BandRoutines {
  void (*sum_floats)(const RowSumJob<float>&);
  void (*sum_doubles)(const RowSumJob<double>&);
  void (*add_loadings)(const LoadingJob&);       // L += F' X
  void (*subtract_loadings)(const LoadingJob&);  // X -= F L
};

}  // namespace juntas::detail
