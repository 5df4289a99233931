#include "search/parity/round.hpp"

#include <algorithm>

#include "search/parity/miss_probability.hpp"

namespace juntas::detail {
namespace {

// A large bucket is compared in square blocks of this size, which bounds the matches per call.
constexpr std::uint32_t kBlockHalves = 256;

// The rows drawn for one round: the filter rows, the sign row and the key rows.
class RowSample {
 public:
  RowSample(const Splits& splits, const Splits::Choice& choice, int key_bits, Random& random)
      : key_bits_(key_bits) {
    for (int i = 0; i < kFilterRows + 1 + key_bits; ++i) {
      const std::size_t row = splits.draw_row(choice, random);
      words_[i] = static_cast<std::uint32_t>(row / 64);
      masks_[i] = std::uint64_t{1} << row % 64;
    }
  }

  void add(const std::uint64_t* plane, Signature& signature) const {
    // Four independent accumulators shorten the dependency chain.
    std::uint64_t quarters[4] = {}, key = 0;
    for (int i = 0; i < kFilterRows; i += 4)
      for (int q = 0; q < 4; ++q) quarters[q] += quarters[q] + get_bit(plane, i + q);
    for (int i = 1; i <= key_bits_; ++i) key += key + get_bit(plane, kFilterRows + i);
    const std::uint64_t flip = 0 - get_bit(plane, kFilterRows);
    signature.filter ^=
        flip ^ (quarters[0] | quarters[1] << 16 | quarters[2] << 32 | quarters[3] << 48);
    signature.key ^= static_cast<std::uint32_t>(key ^ flip >> (64 - key_bits_));
  }

 private:
  std::uint64_t get_bit(const std::uint64_t* plane, int i) const {
    return (plane[words_[i]] & masks_[i]) != 0;
  }

  const int key_bits_;
  std::uint32_t words_[kFilterRows + 1 + kMaxKeyBits];
  std::uint64_t masks_[kFilterRows + 1 + kMaxKeyBits];
};

}  // namespace

void Round::draw(const Splits::Choice& choice, Random& random, const StopFlag& stop) {
  const RowSample rows(splits_, choice, plan_.key_bits, random);
  left_columns_.clear();
  right_columns_.clear();
  left_columns_.reserve(plan_.left.column_count);
  right_columns_.reserve(plan_.right.column_count);
  // Selection sampling: every pair of column sets is equally likely, and columns are read in order.
  int left_count = plan_.left.column_count, remaining = left_count + plan_.right.column_count;
  for (int column = 0; remaining > 0; ++column) {
    const auto draw_index =
        static_cast<int>(random.draw_uniform() * (splits_.column_count() - column));
    if (draw_index >= remaining) continue;
    Signature signature{0, 0, static_cast<std::uint32_t>(column)};
    splits_.for_each_plane(column, choice,
                           [&](const std::uint64_t* plane) { rows.add(plane, signature); });
    (draw_index < left_count ? left_columns_ : right_columns_).push_back(signature);
    left_count -= draw_index < left_count;
    if (--remaining % 1024 == 0) stop.check();
  }
  Signature label{};
  for (const std::uint64_t* plane : choice.label) rows.add(plane, label);
  left_.sort(left_columns_, plan_.left.size, label, plan_.key_bits);
  right_.sort(right_columns_, plan_.right.size, {}, plan_.key_bits);
}

void Round::run(Random random, double max_cycles, const StopFlag& stop, const OnParity& on_parity) {
  const Splits::Choice choice = splits_.choose_split(random);
  draw(choice, random, stop);

  Match* const matches = matches_.reserve(kBlockHalves * kBlockHalves + 1);
  double cycles = 0;
  const auto compare = [&](std::uint32_t left, std::uint32_t left_count, std::uint32_t right,
                           std::uint32_t right_count) {
    const std::size_t count = kernel_.collisions.match_words(
        {left_.filters() + left, right_.filters() + right, left_count, right_count,
         static_cast<std::uint32_t>(plan_.max_differences), matches});
    cycles += left_count * right_count * plan_.comparison_cycles +
              static_cast<double>(count) * plan_.count_cycles;
    for (std::size_t i = 0; i < count && cycles <= max_cycles; ++i) {
      stop.check();
      right_.write_columns(right + matches[i].right,
                           left_.write_columns(left + matches[i].left, columns_.data()));
      const double error = splits_.compute_error(choice, columns_, planes_);
      if (error <= kMaxNoise) on_parity(choice, error, columns_);
    }
  };
  for (std::uint32_t key = 0; key < std::uint32_t{1} << plan_.key_bits; ++key) {
    const std::uint32_t left_end = left_.get_bucket_start(key + 1),
                        right_end = right_.get_bucket_start(key + 1);
    for (std::uint32_t left = left_.get_bucket_start(key); left < left_end; left += kBlockHalves) {
      stop.check();
      for (std::uint32_t right = right_.get_bucket_start(key); right < right_end;
           right += kBlockHalves) {
        compare(left, std::min(kBlockHalves, left_end - left), right,
                std::min(kBlockHalves, right_end - right));
        if (cycles > max_cycles) return;
      }
    }
  }
}

}  // namespace juntas::detail
