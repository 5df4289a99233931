#pragma once

#include <cstdint>
#include <initializer_list>

namespace juntas::detail {

// SplitMix64. It is cheap to seed, so each round has its own generator, and its output is the same
// on every platform.
class Random {
 public:
  explicit Random(std::initializer_list<std::uint64_t> seeds) {
    for (const std::uint64_t seed : seeds) state_ = (*this)() ^ seed;
  }

  std::uint64_t operator()() {
    std::uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  // Returns a uniform integer in [0, bound).
  std::uint64_t draw_below(std::uint64_t bound) {
    std::uint64_t mask = bound - 1, x;
    for (int shift = 1; shift < 64; shift *= 2) mask |= mask >> shift;
    while ((x = (*this)() & mask) >= bound) {
    }
    return x;
  }

  // Returns a uniform double in [0, 1).
  double draw_uniform() {
    return static_cast<double>(static_cast<std::int64_t>((*this)() >> 11)) * 0x1p-53;
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace juntas::detail
