#include "polynomial/moments.hpp"

#include "common/tasks.hpp"
#include "polynomial/bit_vectors.hpp"
#include "polynomial/terms.hpp"

namespace juntas::detail {
namespace {

// With fewer rows, recounting an entry is faster than looking it up.
constexpr std::size_t kMinMomentRows = 2048;
constexpr std::size_t kTaskLowerHalves = 128, kTaskUpperHalves = 512;

// Ranks the subsets by size, and within a size by the sum of binomial(member, position + 1).
class SubsetRanks {
 public:
  SubsetRanks(int members, int max_size)
      : member_count_(members),
        binomials_((max_size + 2) * (members + 1)),
        first_ranks_(max_size + 2) {
    for (int member = 0; member <= members; ++member) binomials_[member] = 1;
    for (int size = 1; size <= max_size + 1; ++size) {
      std::size_t* row = &binomials_[size * (members + 1)];
      for (int member = 1; member <= members; ++member)
        row[member] = row[member - 1] + get_binomials(size - 1)[member - 1];
      first_ranks_[size] = first_ranks_[size - 1] + get_binomials(size - 1)[members];
    }
  }

  // The rank of the first subset of a size, which is the count of all smaller subsets.
  std::size_t get_first_rank(int size) const { return first_ranks_[size]; }
  const std::size_t* get_binomials(int size) const {
    return &binomials_[size * (member_count_ + 1)];
  }
  // The contribution of `members` to the rank of a subset in which `offset` other members precede
  // them.
  std::size_t compute_partial_rank(const std::int32_t* members, int count, int offset) const {
    std::size_t sum = 0;
    for (int i = 0; i < count; ++i) sum += get_binomials(offset + i + 1)[members[i]];
    return sum;
  }

 private:
  int member_count_;
  std::vector<std::size_t> binomials_, first_ranks_;
};

// Each moment is the product of its lower half with its upper half. These lower halves end in the
// same variable, and so share their upper halves.
struct MomentTask {
  std::vector<std::size_t> lower;
  std::size_t first_upper, end_upper;
  int lower_size, upper_size;
};

std::vector<MomentTask> split_moments(const Terms& terms, int members, const SubsetRanks& ranks) {
  std::vector<MomentTask> tasks;
  for (int size = 0; size <= 2 * terms.width; ++size) {
    const int lower_size = size / 2, upper_size = size - lower_size;
    std::vector<std::vector<std::size_t>> ending_before(members + 1);
    for (std::size_t term = ranks.get_first_rank(lower_size);
         term < ranks.get_first_rank(lower_size + 1); ++term)
      ending_before[lower_size ? terms[term][lower_size - 1] + 1 : 0].push_back(term);
    const std::size_t end = ranks.get_first_rank(upper_size + 1);
    for (int start = 0; start <= members; ++start) {
      const std::vector<std::size_t>& lower = ending_before[start];
      for (std::size_t l = 0; l < lower.size(); l += kTaskLowerHalves)
        for (std::size_t upper = end - ranks.get_binomials(upper_size)[members - start];
             upper < end; upper += kTaskUpperHalves)
          tasks.push_back(
              {{lower.data() + l, lower.data() + std::min(l + kTaskLowerHalves, lower.size())},
               upper,
               std::min(upper + kTaskUpperHalves, end),
               lower_size,
               upper_size});
    }
  }
  return tasks;
}

std::vector<std::int32_t> count_moments(const Design& design, const SubsetRanks& ranks,
                                        const Execution& execution) {
  const Terms& terms = design.terms();
  const std::vector<MomentTask> tasks = split_moments(terms, design.variables().size(), ranks);
  std::vector<std::int32_t> moments(ranks.get_first_rank(2 * terms.width + 1));
  BitVectors bits;
  const auto count = [&](std::size_t task, std::size_t) {
    const auto& [lower, first_upper, end_upper, lower_size, upper_size] = tasks[task];
    std::vector<const std::uint64_t*> left;
    std::vector<std::size_t> lower_ranks;
    for (const std::size_t term : lower) {
      left.push_back(bits.pointers()[term]);
      lower_ranks.push_back(ranks.get_first_rank(lower_size + upper_size) +
                            ranks.compute_partial_rank(terms[term], lower_size, 0));
    }
    const std::size_t upper_count = end_upper - first_upper;
    std::vector<double> sums(lower.size() * upper_count);
    bits.multiply(left.data(), left.size(), bits.pointers() + first_upper, upper_count, sums.data(),
                  upper_count);
    for (std::size_t u = 0; u < upper_count; ++u) {
      const std::size_t upper_rank =
          ranks.compute_partial_rank(terms[first_upper + u], upper_size, lower_size);
      for (std::size_t l = 0; l < lower.size(); ++l)
        moments[lower_ranks[l] + upper_rank] +=
            static_cast<std::int32_t>(sums[l * upper_count + u]);
    }
  };
  for (std::size_t first = 0; first < design.rows(); first += BitVectors::kChunkRows) {
    bits.pack_terms(design, EntryKind::signs, first, execution);
    parallel_for(execution, tasks.size(), 1, multiply_sizes(moments.size(), bits.words()) / 4,
                 count);
  }
  return moments;
}

// Writes the moments of `rest` times each variable in [variable, end). Between two members of
// `rest`, the new variable keeps its position in the subset, so only its own binomial changes.
void look_up_run(const std::int32_t* rest, int size, int variable, int end,
                 const SubsetRanks& ranks, const std::int32_t* moments, double* out) {
  int position = static_cast<int>(std::lower_bound(rest, rest + size, variable) - rest);
  for (; variable < end; ++position) {
    const std::size_t below = ranks.compute_partial_rank(rest, position, 0),
                      *position_binomials = ranks.get_binomials(position + 1);
    const std::int32_t* extended_moments =
        moments + ranks.get_first_rank(size + 1) + below +
        ranks.compute_partial_rank(rest + position, size - position, position + 1);
    for (const int stop = position < size ? rest[position] : end; variable < stop; ++variable)
      *out++ = extended_moments[position_binomials[variable]];
    if (position == size) return;
    *out++ =
        moments[ranks.get_first_rank(size - 1) + below +
                ranks.compute_partial_rank(rest + position + 1, size - position - 1, position)];
    ++variable;
  }
}

}  // namespace

bool can_use_moments(const Design& design) {
  const Variables& variables = design.variables();
  const int degree = design.terms().width;
  if (design.has_zeros() || design.has_reals() || design.rows() < kMinMomentRows) return false;
  for (int v = 0; v < variables.size(); ++v)
    if (variables[v].next != v + 1) return false;
  return degree >= 2 && degree <= variables.size() &&
         count_terms(variables, degree) == static_cast<double>(design.size()) &&
         all_terms(variables, degree).factors == design.terms().factors;
}

Matrix compute_gram_from_moments(const Design& design, const Execution& execution) {
  const Terms& terms = design.terms();
  const int members = design.variables().size();
  const std::size_t size = design.size();
  const SubsetRanks ranks(members, 2 * terms.width);
  const std::vector<std::int32_t> moments = count_moments(design, ranks, execution);

  Matrix gram(size, size);
  gram(0, 0) = moments[0];
  parallel_for(
      execution, size, 16, multiply_sizes(size, size, 4), [&](std::size_t first, std::size_t end) {
        std::vector<std::int32_t> rest(2 * terms.width);
        for (std::size_t column = first; column < end; ++column) {
          const std::int32_t *factors = terms[column],
                             *factors_end = factors + get_degree(terms, column);
          // A run of rows differs only in its last factor.
          for (std::size_t row = std::max<std::size_t>(column, 1); row < size;) {
            const std::int32_t* last = terms[row] + get_degree(terms, row) - 1;
            const std::int32_t* rest_end =
                std::set_symmetric_difference(factors, factors_end, terms[row], last, rest.data());
            look_up_run(rest.data(), static_cast<int>(rest_end - rest.data()), *last, members,
                        ranks, moments.data(), &gram(row, column));
            row += members - *last;
          }
        }
      });
  return gram;
}

}  // namespace juntas::detail
