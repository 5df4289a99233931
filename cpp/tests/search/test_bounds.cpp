// Tests every criterion's bound on every kernel: a subset must pass the screen when the threshold
// is set from its own exact loss.
#include <map>

#include "kernels/shared/cells.hpp"
#include "random_problems.hpp"
#include "search/cpu/plane_counter.hpp"
#include "search/cpu/prepared_target.hpp"

namespace {

using namespace juntas::detail;

struct Case {
  std::size_t rows;
  int columns, min_levels, max_levels, classes;
  int included = 0;  // number of included columns, which partition the rows like a prefix
};

// Screens each pair of free columns against the threshold of its own loss.
template <class Count>
class BoundChecker {
 public:
  BoundChecker(const Task& task, const Kernel& kernel,
               const std::map<std::vector<int>, Loss>& losses)
      : task_(task),
        kernel_(kernel),
        losses_(losses),
        dispatcher_(task, get_routines<Count>(kernel)) {
    dispatcher_.start({}, {});
    for (const auto& [pair, loss] : losses) best_loss_ = std::min(best_loss_, loss);
  }

  // Returns the number of pairs that the best pair's threshold rejects.
  std::size_t run() {
    const Problem& problem = task_.problem;
    const TileLayout layout(problem, task_.statistics.channel_count());
    const StopFlag stop;
    const RowMajorCache cache(problem, layout);
    TileCounter<Count> counter(problem, cache, kernel_, make_slices(task_), stop);
    for (TileIterator tiles = problem.make_tile_iterator(layout.column_ranges()); tiles.next();) {
      counter.start(tiles.tile(), {}, SparseSide::none);
      counter.count_last([&](const Slab& slab, const Count* pairs) {
        check_slab(slab, counter.make_table(slab, pairs, counter.last_stage()));
      });
    }
    CHECK(checked_count_ == losses_.size());
    return rejected_count_;
  }

 private:
  void check_slab(const Slab& slab, const PairCounts<Count>& counts) {
    const Block &left_block = *slab.pair.left, &right_block = *slab.pair.right;
    for (int lane = std::max(slab.first_lane, left_block.get_lane(left_block.first));
         lane < slab.end_lane; ++lane) {
      const int left = left_block.get_column(lane);
      for (int right = std::max(right_block.first, left + 1); right < right_block.end; ++right)
        check_pair(slab.pair, left, right, skip_left_lanes(counts, lane - slab.first_lane));
    }
  }

  void check_pair(const BlockPair& pair, int left, int right, const PairCounts<Count>& counts) {
    const int lane = pair.right->get_lane(right);
    const Problem& problem = task_.problem;
    const auto [a, b] = std::minmax(problem.positions[left], problem.positions[right]);
    const auto screen = [&](Loss max_loss) {
      Survivors survivors{0, 0};
      const bool any =
          dispatcher_.screen(pair, pair.left->get_lane(left), 1, counts, max_loss,
                             scratch_.reserve(compute_scratch_bytes(counts)), &survivors);
      return any ? survivors : Survivors{0, 0};
    };
    const Loss loss = losses_.at({a, b});
    CHECK((screen(loss).may_tie >> lane & 1) == 1);
    CHECK((screen(loss + 1).may_beat >> lane & 1) == 1);
    rejected_count_ += !(screen(best_loss_).may_tie >> lane & 1);
    ++checked_count_;
  }

  const Task& task_;
  const Kernel& kernel_;
  const std::map<std::vector<int>, Loss>& losses_;
  ScreenDispatcher<Count> dispatcher_;
  Buffer<std::uint8_t> scratch_;
  Loss best_loss_ = INT64_MAX;
  std::size_t checked_count_ = 0, rejected_count_ = 0;
};

// Makes the target depend strongly on column 0, and makes it constant where that column is 0.
void add_first_column_effect(std::mt19937& random, const Table& table, int classes,
                             juntas::Target& target) {
  for (std::size_t row = 2; row < table.rows; ++row) {
    const int level = table.at(row, 0);
    if (!target.values.empty())
      target.values[row] = (level == 0 ? 60 : target.values[row]) + 30 * (level % 3);
    else if (level == 0 || random() % 8)
      target.labels[row] = level % classes;
  }
}

// The number of pairs rejected by the best pair's threshold, keyed by (omits rows, has weights).
using RejectedCounts = std::map<std::pair<bool, bool>, std::size_t>;

void check_case(const Case& shape, juntas::Criterion criterion, int seed,
                RejectedCounts& rejected_counts) {
  std::mt19937 random(seed);
  Table table = random_table(random, shape.rows, shape.columns, shape.min_levels, shape.max_levels);
  juntas::SearchOptions options;
  options.k = 2 + shape.included;
  options.criterion = criterion;
  options.omit_missing = random() % 3 == 0;
  if (options.omit_missing) add_missing_values(random, table);
  for (int column = 0; column < shape.included; ++column) {
    options.include.push_back(column);
    table.values[column * table.rows] = 0;  // one complete row
  }
  juntas::Target target = random_target(random, table, shape.classes, needs_values(criterion));
  if (shape.included > 0 && random() % 2)
    add_first_column_effect(random, table, shape.classes, target);
  const juntas::PackedSamples samples = pack_with_missing(table);
  const Problem problem(samples, options);
  const PreparedTarget prepared_target(problem, {target, table.rows}, options);
  const Task task = prepared_target.make_task(0);
  if (!task.scoring.bound()) return;

  std::map<std::vector<int>, Loss> losses;
  for (int a = shape.included; a < shape.columns; ++a)
    for (int b = a + 1; b < shape.columns; ++b) losses[{a, b}] = task.compute_loss({a, b});
  std::size_t& rejected = rejected_counts[{problem.omit, !target.weights.empty()}];
  for (const std::string& name : juntas::available_kernels()) {
    INFO((juntas::traits_of(criterion).name + (", seed " + std::to_string(seed)) + ", " + name));
    const Kernel& kernel = find_kernel(name.c_str());
    rejected += has_narrow_counts(table.rows)
                    ? BoundChecker<std::uint16_t>(task, kernel, losses).run()
                    : BoundChecker<std::uint32_t>(task, kernel, losses).run();
  }
}

}  // namespace

TEST_CASE("each criterion's screen keeps every subset that qualifies") {
  const Case cases[] = {
      // rows, columns, min_levels, max_levels, classes, included
      {4, 6, 1, 2, 2},       {20, 10, 2, 2, 2},    {64, 10, 3, 3, 2},   {65, 10, 4, 4, 2},
      {100, 10, 2, 2, 3},    {150, 10, 3, 3, 4},   {250, 10, 1, 6, 2},  {250, 8, 1, 6, 7},
      {300, 10, 2, 3, 2, 2}, {300, 8, 2, 4, 3, 1}, {400, 5, 10, 20, 2}, {3000, 6, 2, 3, 2},
      {900, 8, 3, 3, 2, 1},  {65535, 3, 2, 3, 2},  {70000, 3, 2, 3, 3},
  };
  const CaseSampling sampling;
  for (const juntas::Criterion criterion : juntas::criteria()) {
    RejectedCounts rejected;
    int seed = 0;
    for (const Case& shape : cases)
      for (int left = sampling.round_count * (shape.rows > 10000 ? 4 : 40); left > 0; --left)
        if (sampling.includes(++seed)) check_case(shape, criterion, seed, rejected);
    INFO((juntas::traits_of(criterion).name));
    // A bound that rejects nothing would pass the checks above.
    for (const auto& [kind, pairs] : rejected) CHECK(pairs > 0);
  }
}
