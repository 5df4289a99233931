// Popcounts over the gathered words of a panel. An *accumulator* holds counts in registers, and may
// use fewer bits than the counts in memory.
#pragma once

#include "kernels/cpu/gather.hpp"

namespace juntas::detail {
namespace {

constexpr int kVectorsPerBlock = kLanes / Narrow::kSize;

// 32-bit counts with the same number of lanes as Narrow.
struct WidenedCounts {
  using Value = std::uint32_t;
  Value lanes[Narrow::kSize];

  template <class Generator>
  JUNTAS_INLINE static WidenedCounts generate_lanes(Generator generator) {
    WidenedCounts out;
    for (int i = 0; i < Narrow::kSize; ++i) out.lanes[i] = generator(i);
    return out;
  }
  JUNTAS_INLINE static WidenedCounts load(const Value* from) {
    return generate_lanes([&](int i) { return from[i]; });
  }
  JUNTAS_INLINE static WidenedCounts splat(Value value) {
    return generate_lanes([&](int) { return value; });
  }
  JUNTAS_INLINE void store(Value* to) const {
    for (int i = 0; i < Narrow::kSize; ++i) to[i] = lanes[i];
  }
  JUNTAS_INLINE WidenedCounts operator+(const WidenedCounts& other) const {
    return generate_lanes([&](int i) { return lanes[i] + other.lanes[i]; });
  }
  JUNTAS_INLINE WidenedCounts operator-(const WidenedCounts& other) const {
    return generate_lanes([&](int i) { return lanes[i] - other.lanes[i]; });
  }
  JUNTAS_INLINE WidenedCounts operator*(const WidenedCounts& other) const {
    return generate_lanes([&](int i) { return lanes[i] * other.lanes[i]; });
  }
};

JUNTAS_INLINE Narrow convert_counts(Narrow counts, const std::uint16_t*) { return counts; }
JUNTAS_INLINE WidenedCounts convert_counts(Narrow counts, const std::uint32_t*) {
  alignas(kAlignment) std::uint16_t lanes[Narrow::kSize];
  counts.store(lanes);
  return WidenedCounts::generate_lanes([&](int i) { return lanes[i]; });
}

JUNTAS_INLINE WidenedCounts convert_counts(const WidenedCounts& counts, const std::uint32_t*) {
  return counts;
}

// A view of an accumulator's counts multiplied by `value`.
template <class Counts, class Count>
struct ValueWeightedCounts {
  const Counts& accumulator;
  Count value;

  JUNTAS_INLINE auto get_counts(int left, int vector_index) const {
    const auto counts = convert_counts(accumulator.get_counts(left, vector_index), &value);
    return counts * counts.splat(value);
  }
};

template <class Count, class Counts>
JUNTAS_INLINE ValueWeightedCounts<Counts, Count> weight_by_value(const Counts& accumulator,
                                                                 const Run& run) {
  return {accumulator, static_cast<Count>(run.value)};
}

// Returns `run` redirected to the next stratum, which holds the sum of the values.
JUNTAS_INLINE Run make_value_run(Run run) {
  ++run.stratum;
  ++run.remainder;
  return run;
}

// The output addresses of a run: its counts are added to its stratum and subtracted from its
// remainder (see Run). Strides are per left lane.
template <class Count>
struct Destination {
  Count *stratum, *remainder;
  const Count* minuend;  // remainder = minuend - stratum; null if no subtraction is due yet
  std::size_t stride, minuend_stride;
  Count scale;

  // `size` is the number of counts per stratum and left lane.
  JUNTAS_INLINE Destination(const CountJob<Count>& job, const Run& run, std::size_t size)
      : stratum(job.counts + run.stratum * size),
        remainder(job.counts + run.remainder * size),
        minuend(!job.parent || !run.ends_stratum
                    ? nullptr
                    : (run.starts_remainder ? job.parent : job.counts) + run.remainder * size),
        stride(job.stratum_count * size),
        minuend_stride(run.starts_remainder ? job.parent_stratum_count * size : stride),
        scale(static_cast<Count>(run.scale)) {}

  template <int LeftCount, class Counts>
  JUNTAS_INLINE void record(std::size_t offset, const Counts& accumulator) const {
    const Destination destination = *this;  // a local copy, so that stores cannot alias it
    if (destination.minuend)
      destination.scale ? destination.write<LeftCount, true, true>(offset, accumulator)
                        : destination.write<LeftCount, false, true>(offset, accumulator);
    else
      destination.scale ? destination.write<LeftCount, true, false>(offset, accumulator)
                        : destination.write<LeftCount, false, false>(offset, accumulator);
  }

  template <int LeftCount, bool Continues, bool Subtracts, class Counts>
  JUNTAS_INLINE void write(std::size_t offset, const Counts& accumulator) const {
    std::size_t from = offset;
    JUNTAS_UNROLL(16)
    for (int i = 0; i < LeftCount; ++i, offset += stride, from += minuend_stride) {
      JUNTAS_UNROLL(4)
      for (int vector_index = 0; vector_index < kVectorsPerBlock; ++vector_index) {
        const int lane = vector_index * Narrow::kSize;
        auto sum = convert_counts(accumulator.get_counts(i, vector_index), stratum);
        using V = decltype(sum);
        if constexpr (Continues) sum = sum + V::load(stratum + offset + lane) * V::splat(scale);
        sum.store(stratum + offset + lane);
        if constexpr (Subtracts)
          (V::load(minuend + from + lane) - sum).store(remainder + offset + lane);
      }
    }
  }
};

JUNTAS_INLINE std::uint32_t count_words(const Run& run) {
  return (run.row_count + kWordRows - 1) / kWordRows;
}

// Splits the runs into slices of at most kMaxWords words, so that an accumulator cannot overflow.
// An empty run is visited too, because it may initialize, scale or end its stratum.
template <class Count, class Visit>
JUNTAS_INLINE void for_each_slice(const CountJob<Count>& job, Visit visit) {
  for (std::size_t r = 0; r < job.run_count; ++r) {
    Run slice = job.runs[r];
    std::uint32_t remaining_rows = slice.row_count;
    do {
      slice.row_count =
          remaining_rows < kMaxWords * kWordRows ? remaining_rows : kMaxWords * kWordRows;
      remaining_rows -= slice.row_count;
      slice.ends_stratum = remaining_rows == 0 && job.runs[r].ends_stratum;
      visit(slice);
      slice.first_word += kMaxWords;
      slice.scale = 1;
    } while (remaining_rows > 0);
  }
}

JUNTAS_INLINE const Lane* get_first_word(const std::uint8_t* block, std::size_t vector_bytes,
                                         int plane, const Run& run) {
  return reinterpret_cast<const Lane*>(block + plane * vector_bytes) +
         std::size_t{run.first_word} * kLanes;
}

struct ReferenceLevelCounts {
  Narrow vectors[kVectorsPerBlock];
  Narrow get_counts(int, int vector_index) const { return vectors[vector_index]; }
};

template <class Count>
void count_singles(const CountJob<Count>& shared_job) {
  const CountJob<Count> job = shared_job;
  const int planes = job.right_planes;
  for_each_slice(job, [&](const Run& run) {
    constexpr Lane every_row[2] = {static_cast<Lane>(-1), static_cast<Lane>(-1)};
    const Destination<Count> destination(job, run, (planes + 1) * kLanes);
    const auto record = [&](int level, const auto& counts) {
      destination.template record<1>(level * kLanes, counts);
      if (job.sums_values)
        Destination<Count>(job, make_value_run(run), (planes + 1) * kLanes)
            .template record<1>(level * kLanes, weight_by_value<Count>(counts, run));
    };
    ReferenceLevelCounts reference;
    for (Narrow& vector_index : reference.vectors)
      vector_index = Narrow::splat(static_cast<std::uint16_t>(run.row_count));
    for (int q = 0; q < planes; ++q) {
      const Lane* right = get_first_word(job.right, job.vector_bytes, q, run);
      PopcountAccumulator<2> accumulator;
      for (std::uint32_t w = 0; w < count_words(run); ++w)
        accumulator.add(every_row, right + w * kLanes);
      record(q, accumulator);
      for (int vector_index = 0; vector_index < kVectorsPerBlock; ++vector_index)
        reference.vectors[vector_index] =
            reference.vectors[vector_index] - accumulator.get_counts(0, vector_index);
    }
    record(planes, reference);
  });
}

// An accumulator as wide as Count overflows in the same way, so it can apply the scales itself and
// process all runs of a stratum before storing.
template <class Count>
constexpr bool kFoldsRuns = sizeof(Lane) == sizeof(Count);

// The innermost loop, over the adjacent runs [run, last]. If it were inlined, the compiler would
// hoist its addresses out of the callers' loops and spill them.
template <int LeftCount, class Count>
JUNTAS_NOINLINE void count_vectors(const Lane* left, const Lane* right, const Run* run,
                                   const Run* last, const Destination<Count>& destination,
                                   std::size_t offset) {
  PopcountAccumulator<LeftCount> accumulator;
  for (;;) {
    const Lane* end = right + std::size_t{count_words(*run)} * kLanes;
    for (; right != end; left += kLanes, right += kLanes) accumulator.add(left, right);
    if (run == last) break;
    if constexpr (kFoldsRuns<Count>) accumulator.multiply((++run)->scale);
  }
  destination.template record<LeftCount>(offset, accumulator);
}

// As count_vectors(), but also sums the runs' values. It uses summation by parts: after each run,
// the cumulative counts are multiplied by the difference between its value and the next run's.
template <int LeftCount, class Count>
JUNTAS_NOINLINE void count_values(const Lane* left, const Lane* right, const Run* run,
                                  const Run* last, const Destination<Count>& destination,
                                  const Destination<Count>& value_destination, std::size_t offset) {
  PopcountAccumulator<LeftCount> accumulator;
  [[maybe_unused]] PopcountAccumulator<LeftCount> sums;
  for (;; ++run) {
    const Lane* end = right + std::size_t{count_words(*run)} * kLanes;
    for (; right != end; left += kLanes, right += kLanes) accumulator.add(left, right);
    if constexpr (kFoldsRuns<Count>)
      sums.add_multiple(accumulator,
                        static_cast<std::int16_t>(run->value - (run == last ? 0 : run[1].value)));
    if (run == last) break;
  }
  destination.template record<LeftCount>(offset, accumulator);
  if constexpr (kFoldsRuns<Count>)
    value_destination.template record<LeftCount>(offset, sums);
  else
    value_destination.template record<LeftCount>(offset, weight_by_value<Count>(accumulator, *run));
}

template <int LeftCount, bool SumsValues, class Count>
void count_left_lanes(const CountJob<Count>& job) {
  const std::size_t size = std::size_t{kLanes} * job.left_planes * job.right_planes;
  // `combined` has the total scale of the runs [first, last], and the last run's ends_stratum.
  const auto count = [&](const Run* first, const Run* last, const Run& combined) {
    const Destination<Count> destination(job, combined, size);
    std::size_t offset = 0;
    for (int p = 0; p < job.left_planes; ++p) {
      const Lane* left = get_first_word(job.left, job.vector_bytes, p, *first) + job.first_lane;
      for (int q = 0; q < job.right_planes; ++q, offset += kLanes) {
        const Lane* right = get_first_word(job.right, job.vector_bytes, q, *first);
        if constexpr (SumsValues)
          count_values<LeftCount>(left, right, first, last, destination,
                                  {job, make_value_run(combined), size}, offset);
        else
          count_vectors<LeftCount>(left, right, first, last, destination, offset);
      }
    }
  };
  if constexpr (kFoldsRuns<Count>) {
    for (const Run *last = job.runs, *end = last + job.run_count; last != end; ++last) {
      const Run* const first = last;
      Run combined = *first;
      while (!combined.ends_stratum && last + 1 != end) {
        ++last;
        combined.scale = static_cast<std::int16_t>(combined.scale * last->scale);
        combined.ends_stratum = last->ends_stratum;
      }
      count(first, last, combined);
    }
  } else {
    for_each_slice(job, [&](const Run& slice) { count(&slice, &slice, slice); });
  }
}

template <bool SumsValues, class Count>
void count_slab(const CountJob<Count>& job) {
  if (job.end_lane - job.first_lane == kMaxLeftLanes)
    return count_left_lanes<kMaxLeftLanes, SumsValues>(job);
  const std::size_t size = std::size_t{kLanes} * job.left_planes * job.right_planes;
  for (CountJob<Count> step = job; step.first_lane < job.end_lane; step.first_lane += kLaneStep) {
    count_left_lanes<kLaneStep, SumsValues>(step);
    step.counts += kLaneStep * job.stratum_count * size;
    if (job.parent) step.parent += kLaneStep * job.parent_stratum_count * size;
  }
}

template <class Count>
void count_pairs(const CountJob<Count>& job) {
  return job.sums_values ? count_slab<true>(job) : count_slab<false>(job);
}

// Also sums job.joint over this column's levels in place, which yields the joint counts of the
// other columns. `Lanes` lanes are processed together to amortize the short inner loops.
template <int Lanes, class Count>
void split_lanes(SplitJob<Count> job) {
  using V = decltype(convert_counts(Narrow{}, job.out));
  const std::size_t out_stride = job.level_count * job.table_size;
  for (std::size_t lane = 0; lane < job.lane_count; lane += Lanes) {
    for (std::size_t offset = 0; offset < job.table_size; offset += Narrow::kSize) {
      V reference_counts[Lanes], level_counts[Lanes];
      for (int i = 0; i < Lanes; ++i)
        reference_counts[i] = V::load(job.parent + i * job.table_size + offset);
      for (std::size_t level = 1; level < job.level_count; ++level) {
        const Count* from = job.joint + level * job.pattern_count * job.table_size + offset;
        for (int i = 0; i < Lanes; ++i) level_counts[i] = V::load(from + i * job.joint_stride);
        for (std::size_t pattern = 1; pattern < job.pattern_count; ++pattern) {
          for (int i = 0; i < Lanes; ++i) {
            const std::size_t pattern_offset = pattern * job.table_size + i * job.joint_stride;
            const V counts = V::load(from + pattern_offset);
            level_counts[i] = level_counts[i] + counts;
            (V::load(job.joint + pattern_offset + offset) + counts)
                .store(job.joint + pattern_offset + offset);
          }
        }
        for (int i = 0; i < Lanes; ++i) {
          level_counts[i].store(job.out + i * out_stride + level * job.table_size + offset);
          reference_counts[i] = reference_counts[i] - level_counts[i];
        }
      }
      for (int i = 0; i < Lanes; ++i) reference_counts[i].store(job.out + i * out_stride + offset);
    }
    job.joint += Lanes * job.joint_stride;
    job.parent += Lanes * job.table_size;
    job.out += Lanes * out_stride;
  }
}

template <class Count>
void split_counts(const SplitJob<Count>& job) {
  return job.lane_count % 4 == 0 ? split_lanes<4>(job) : split_lanes<1>(job);
}

}  // namespace
}  // namespace juntas::detail
