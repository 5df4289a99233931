// The interface between the search and the kernels. cpu/kernel.cpp is compiled once per instruction
// set.
//
// SIMD lanes correspond to columns. A *block* is up to 32 columns, and a *vector* is one bit plane
// of a block. A *word* holds a vector's bits for 8 or 16 rows, with one column per lane. Counting
// all pairs of two vectors is then a small matrix product with no horizontal sums.
//
// A *channel* is one integer sum over rows: the count of a class, or a range of bits of a quantized
// statistic. A *stratum* is one channel in one cell of the prefix. Its index is cell *
// channel_count + channel.
//
// Counts are 16-bit for up to 65,535 rows and 32-bit above that. Intermediate values may wrap
// around, but the final counts are exact.
//
// Declare only plain data here. The linker keeps one copy of each inline function, and could select
// a copy compiled for AVX on a CPU that lacks it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/algebra_jobs.hpp"
#include "kernels/band_jobs.hpp"
#include "kernels/collide_jobs.hpp"
#include "kernels/sparse_jobs.hpp"

namespace juntas::detail {

constexpr int kLanes = 32;
constexpr int kLaneStep = 8;      // left lane ranges start and end at multiples of this
constexpr int kGroupVectors = 8;  // vectors per group: one byte per row and lane
constexpr int kMaxWordRows = 16;
constexpr int kAlignment = 64;
constexpr int kCellScratch = 5;  // scratch vectors that a screen may use per cell

// Transposes the planes of one group of vectors into row-major order.
struct GroupJob {
  const std::uint64_t* planes[kGroupVectors][kLanes];  // null for an all-zero plane
  std::size_t word_count;                              // 64-bit words per plane
  std::uint8_t* group;                                 // [row][lane]
};

// Gathers a list of rows into words, for vectors [first, end) of one group.
struct GatherJob {
  const std::uint8_t* group;  // [row][lane]
  const std::uint32_t* rows;  // padded to complete words with the index of an all-zero row
  std::size_t word_count;
  int first, end;
  std::uint8_t* panel;  // [vector - first][word]
  std::size_t vector_bytes;
  bool is_cold;  // prefetch the rows, because the group is probably not in cache
};

// Filters a list of gathered rows down to those at one level of one column.
struct SelectJob {
  const std::uint32_t* rows;  // padded as in GatherJob
  std::uint32_t row_count;
  const std::uint8_t* vector;  // the rows' first word in the plane of the level
  int lane;
  // If nonzero, selects the reference level: rows that are clear in this many planes, starting at
  // `vector`.
  int reference_planes;
  std::size_t vector_bytes;
  std::uint32_t* out;  // needs kMaxWordRows entries of padding after the result
};

// A sequence of adjacent panel words whose rows belong to one stratum. Runs combine by Horner's
// rule: stratum = stratum * scale + popcounts. So `scale` is 0 for a stratum's first run, 2 for a
// run that starts the next lower bit of a statistic, and 1 for a continuation.
//
// Rows at a column's reference level are never counted. Their stratum, `remainder`, starts from the
// parent stratum, and each sibling stratum is subtracted from it by the run that has `ends_stratum`
// set.
//
// If CountJob::sums_values is set, all rows of a run have the same `value`, and stratum + 1
// accumulates the sum of the values. A target with few distinct values then needs only one popcount
// pass over each row.
struct Run {
  std::uint32_t first_word, row_count;
  std::uint32_t stratum, remainder;
  std::int16_t scale, value;
  bool ends_stratum, starts_remainder;
};

template <class Count>
struct CountJob {
  const Run* runs;
  std::size_t run_count;
  std::size_t vector_bytes;
  const std::uint8_t* right;  // the block's first vector in the panel
  int right_planes;
  Count* counts;
  const Count* parent;  // null if the strata have no parent and therefore no remainders
  bool sums_values;

  // Used only by count_pairs. `counts` and `parent` point to the entry for `first_lane`.
  const std::uint8_t* left;
  int left_planes;
  int first_lane, end_lane;
  std::size_t stratum_count, parent_stratum_count;
};

// Marginalizes the joint counts of several prefix columns to the counts of one. See PrefixGroup.
template <class Count>
struct SplitJob {
  Count* joint;         // [lane][level][pattern of the other columns][count]
  const Count* parent;  // [lane][count]
  Count* out;           // [lane][level][count]
  std::size_t lane_count, level_count, pattern_count, table_size;
  std::size_t joint_stride;  // distance between lanes in `joint`
};

// The counts of one left column paired with each column of a right block. visit_cells() combines
// them with the margins in `left` and `right` into full tables.
template <class Count>
struct PairCounts {
  const Count* pairs;  // [left lane][stratum][left plane][right plane][lane]
  const Count* left;   // [stratum][planes, then reference level][lane], offset to the lane
  const Count* right;  // same layout as `left`, for the right block at lane 0
  std::size_t stratum_count, cell_count;  // later strata than the cells' hold omitted rows
  int channel_count, left_planes, right_planes;
  bool left_omits, right_omits;  // whether the last plane holds missing values, to be omitted
};

// The *statistics* of a cell are its class weights or, for a numeric target, its weight and
// weighted sum. Each statistic is the sum of count * multiplier over adjacent channels.
struct Channel {
  int statistic;
  float multiplier;
};

// The term that a screen sums over a subset's cells; higher is better. Below, x is the weight of a
// class in the cell, and u is the scale of that class.
enum class Screen {
  errors,     // max x, in integers; with one channel, the absolute class difference
  maximum,    // max(u x)
  squares,    // sum(u x^2) / sum(x)
  entropy,    // -(cell weight) * (class entropy in bits)
  explained,  // numeric targets: sum^2 / weight
};

// The output of Screen::explained for one left lane, indexed by right lane.
struct ExplainedSums {
  float sums[kLanes], weights[kLanes];
  int occupied[kLanes];
};

// The value that a screen's sum must reach for a subset to be a possible result. ClassThresholds
// sets the fields that depend only on the target, and the criterion's Bound sets the others. Unset
// fields are zero.
struct Threshold {
  Screen screen;
  const Channel* channels;  // null if each channel is one class
  bool has_signed_sum;      // the two channels are the row count and a signed sum
  int statistic_count;
  bool by_class;              // if true, u = 1 / class weight; otherwise u = 1
  const float* class_scales;  // u, unless `omit` is set

  std::uint32_t min_correct;   // for Screen::errors
  const float* min_explained;  // for Screen::explained, indexed by non-empty cell count
  float min_sum;    // for the other screens; for explained, the intercept of a linear lower bound
  float cell_nats;  // increase per non-empty cell, for entropy and for that linear bound
  ExplainedSums* explained;  // optional output, one entry per left lane

  // If `omit` is set, a subset with n complete rows and C classes present must reach
  //
  //   min_sum + per_row * n + per_inverse_rows / n + per_class * C.
  //
  // For entropy, the entropy of the subset's margins is subtracted from that. cell_nats, which
  // assumes that all classes are present, is rescaled to C - 1 and waived for one cell.
  //
  // Quantized weights underestimate the margins, so each class's margin is increased by its entry
  // in `rounding_losses`; only per_row uses the quantized n. With by_class, each class's quantized
  // weight times u is added to the threshold.
  bool omit;
  float per_row, per_inverse_rows, per_class;
  const float* rounding_losses;

  // The number of *quick tests* that precede the squares or entropy screen. Each sums an upper
  // bound on chi2, or on the information in nats, which must reach min_gain plus cell_nats per
  // non-empty cell. The first test is Secant. The second is GainTerm, for entropy with two classes.
  // Both are in shared/terms.hpp.
  //
  // The tests compare each cell with the class fractions of a null *model*. There is either one
  // model for all rows or one per cell of the included columns, in which case prefix cell i uses
  // model i % model_count.
  int quick_test_count, model_count;
  const float *class_fractions, *slopes;  // [model][class]
  const float* secant_factors;            // [model]
  float min_gain;
};

// A dosage is a level's deviation from its column's mean, in units of range / kDosageUnit.
constexpr int kDosageUnit = 1 << 14;

// The part of an InteractionThreshold that depends on the cutoff.
struct InteractionLimits {
  float damping;  // InteractionScorer::skew / 3
  // The threshold at df degrees of freedom is min(min_statistic + (df - 1) * per_df,
  // max_statistic).
  float min_statistic, per_df, max_statistic;
};

// Thresholds for the statistics of the interaction scan, in squared units of the target values.
template <class Count>
struct InteractionThreshold {
  // [level][lane], with the reference level last. Only right_dosages is scaled by kDosageUnit.
  const float* left_dosages;
  const Count* right_dosages;
  const float* prefix_dosages;  // the product of the dosages in each prefix cell
  const int* prefix_levels;     // level count of each prefix column; the first varies fastest
  int prefix_length;
  InteractionLimits limits;
};

// Bit masks of the right lanes that may exceed the threshold, and that may equal or exceed it.
struct Survivors {
  std::uint32_t may_beat, may_tie;
};

template <class Count>
struct Routines {
  void (*count_singles)(const CountJob<Count>&);
  void (*count_pairs)(const CountJob<Count>&);
  void (*split_counts)(const SplitJob<Count>&);
  // Screens `left_count` adjacent left lanes and returns whether any subset survives. `scratch`
  // needs compute_scratch_bytes() bytes.
  bool (*screen)(const PairCounts<Count>&, int left_count, const Threshold&, void* scratch,
                 Survivors* out);
  // Channel 0 counts all rows, and channel t + 1 the minority class of target t. For each target
  // with a non-null threshold, sets the bits of out[t] for the left lanes that pass the first quick
  // test.
  void (*screen_targets)(const PairCounts<Count>&, int left_count,
                         const Threshold* const* thresholds, void* scratch, std::uint32_t* out);
  // As `screen`, for two channels: the row count and the sum of the values.
  bool (*screen_interactions)(const PairCounts<Count>&, int left_count,
                              const InteractionThreshold<Count>&, void* scratch, Survivors* out);
  void (*count_sparse)(const SparseJob<Count>&);
};

struct Throughput {
  int word_rows;  // a word takes word_rows * kLanes / 8 bytes
  // Estimated cycles to count one row and to screen one 16-bit count, across all 32 lanes.
  double row_cycles, count_cycles;
  // For sparse counting: cycles to add one line, and to scan one row of one plane for a set bit.
  double line_add_cycles, scan_row_cycles;
};

struct Kernel {
  const char* name;
  Throughput throughput;
  std::size_t (*count_bits)(const std::uint64_t* words, std::size_t count);
  void (*build_group)(const GroupJob&);
  void (*gather)(const GatherJob&);
  std::uint32_t (*select_rows)(const SelectJob&);  // returns the selected row count
  void (*make_strips)(const StripJob&);
  Routines<std::uint16_t> narrow;
  Routines<std::uint32_t> wide;
  AlgebraRoutines algebra;
  BandRoutines bands;
  CollisionRoutines collisions;
};

// Returns the kernel called `name`, or the default kernel if `name` is empty. Throws
// std::invalid_argument if it is unknown or unsupported on this CPU.
const Kernel& find_kernel(const char* name);

}  // namespace juntas::detail
