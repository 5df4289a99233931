// Of two subsets with equal keys, the one whose sorted positions compare lower ranks first.
#pragma once

#include <climits>

#include "common/host_device.hpp"

namespace juntas::detail {

// Writes `count` ascending positions and one more to `out`, in order. `out` may be `ascending`.
JUNTAS_HOST_DEVICE inline void insert_sorted(const int* ascending, int count, int position,
                                             int* out) {
  for (int i = 0; i < count; ++i) {
    const int other = ascending[i];
    out[i] = other < position ? other : position;
    position = other < position ? position : other;
  }
  out[count] = position;
}

// A subset of the `count` ascending positions `others` and one more loses a tie with the subset
// `cutoff` if that last position is above the result.
JUNTAS_HOST_DEVICE inline int compute_tie_limit(const int* others, int count, const int* cutoff) {
  int i = 0;
  while (i < count && others[i] == cutoff[i]) ++i;
  return i < count && others[i] < cutoff[i] ? INT_MAX : cutoff[i];
}

}  // namespace juntas::detail
