#include "polynomial/bit_vectors.hpp"

#include "common/tasks.hpp"
#include "polynomial/terms.hpp"

namespace juntas::detail {

void BitVectors::resize(EntryKind entries, std::size_t count, std::size_t length) {
  entries_ = entries;
  length_ = length;
  words_ = round_up((length + 63) / 64, kBitPadding);
  stride_ = entries == EntryKind::mixed ? 2 * words_ : words_;
  bits_.reserve(count * stride_ + 1);
  pointers_.resize(count);
  for (std::size_t index = 0; index < count; ++index) pointers_[index] = vector(index);
}

void BitVectors::pack_terms(const Design& design, EntryKind entries, std::size_t first,
                            const Execution& execution) {
  resize(entries, design.size(), std::min(kChunkRows, design.rows() - first));
  const std::size_t used_words = (length_ + 63) / 64;
  parallel_for(execution, design.size(), 256, multiply_sizes(design.size(), stride_),
               [&](std::size_t first_term, std::size_t end_term) {
                 for (std::size_t term = first_term; term < end_term; ++term) {
                   std::uint64_t* out = vector(term);
                   const auto write_mask = [&](auto compute_mask) {
                     compute_mask(design, term, first / 64, used_words, out);
                     std::fill(out + used_words, out + words_, 0);
                     out += words_;
                   };
                   if (entries != EntryKind::signs) write_mask(compute_nonzero_mask);
                   if (entries != EntryKind::indicators) write_mask(compute_negative_mask);
                 }
               });
}

void BitVectors::multiply(Pointers left, std::size_t left_count, Pointers right,
                          std::size_t right_count, double* out, std::size_t stride,
                          bool absolute) const {
  const auto add = [&](BitProduct product, std::size_t words, double offset, double scale) {
    routines_.multiply_bits(
        {product, left, right, left_count, right_count, words, offset, scale, out, stride});
  };
  if (entries_ == EntryKind::signs)
    return add(BitProduct::differ, absolute ? 0 : words_, static_cast<double>(length_), -2);
  add(BitProduct::both, words_, 0, 1);
  if (entries_ == EntryKind::mixed && !absolute) add(BitProduct::both_and_differ, words_, 0, -2);
}

}  // namespace juntas::detail
