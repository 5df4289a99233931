#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <vector>

#include "kernels/shared/ties.hpp"

namespace juntas::detail {

constexpr std::int64_t kNoKey = INT64_MAX;

// A subset and its ranking key. Ties are ordered by column positions, so the order is total.
struct Candidate {
  std::int64_t key = kNoKey;  // lower is better
  // The positions of the free columns, ascending. Adding the included columns would not change the
  // order of two candidates.
  std::vector<int> positions;

  bool operator<(const Candidate& other) const {
    return key != other.key ? key < other.key : positions < other.positions;
  }
};

// One thread's copy of the entry that a subset must beat to enter a list.
struct Cutoff {
  Candidate worst;

  // False until the list is full, in which case any subset can enter.
  bool is_set() const { return worst.key != kNoKey; }

  // See compute_tie_limit().
  int get_tie_limit(const std::vector<int>& others) const {
    return compute_tie_limit(others.data(), static_cast<int>(others.size()),
                             worst.positions.data());
  }
};

// Sets `out` to `ascending` with `position` inserted in sorted order.
inline void insert_position(const std::vector<int>& ascending, int position,
                            std::vector<int>& out) {
  out.resize(ascending.size() + 1);
  insert_sorted(ascending.data(), static_cast<int>(ascending.size()), position, out.data());
}

}  // namespace juntas::detail
