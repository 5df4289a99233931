// Vectors of +1, -1 and 0 as bits, and their exact inner products.
#pragma once

#include <vector>

#include "common/buffer.hpp"
#include "juntas/design.hpp"
#include "kernels/kernel.hpp"

namespace juntas::detail {

// The values that entries can take, which determine the stored masks.
enum class EntryKind {
  signs,       // the negative mask
  indicators,  // the nonzero mask
  mixed        // the nonzero mask, followed by the negative mask
};

inline EntryKind select_entry_kind(bool has_negatives, bool has_zeros) {
  return !has_zeros ? EntryKind::signs : has_negatives ? EntryKind::mixed : EntryKind::indicators;
}

class BitVectors {
 public:
  using Pointers = const std::uint64_t* const*;

  // Allocates `count` uninitialised vectors.
  void resize(EntryKind entries, std::size_t count, std::size_t length);
  // Stores each term's values in rows [first, first + kChunkRows), or up to the last row.
  void pack_terms(const Design& design, EntryKind entries, std::size_t first,
                  const Execution& execution);

  std::size_t words() const { return words_; }
  std::uint64_t* vector(std::size_t index) { return bits_.data() + index * stride_; }
  Pointers pointers() const { return pointers_.data(); }

  // Adds the inner product of left l and right r to out[l * stride + r]. They must be vectors of
  // the same kind and length as these. With `absolute`, the entries' signs are ignored.
  void multiply(Pointers left, std::size_t left_count, Pointers right, std::size_t right_count,
                double* out, std::size_t stride, bool absolute = false) const;

  // A tile of vectors this long stays in the L1 cache.
  static constexpr std::size_t kChunkRows = 24576;

 private:
  const AlgebraRoutines& routines_ = find_kernel("").algebra;
  EntryKind entries_ = EntryKind::signs;
  std::size_t length_ = 0, words_ = 0, stride_ = 0;
  Buffer<std::uint64_t> bits_;
  std::vector<const std::uint64_t*> pointers_;
};

}  // namespace juntas::detail
