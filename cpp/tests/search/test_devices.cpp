// The parts of the CUDA back end that need no device. tests/cuda has the others.
#include <set>

#include "search/cuda/regions.hpp"
#include "search/strategy/job.hpp"
#include "testing.hpp"

using namespace juntas;
using namespace juntas::detail;

TEST_CASE("a malformed or absent device is an error that names it") {
  CHECK(available_devices().at(0) == "cpu");
  CHECK(resolve_device("cpu") == "cpu");
  for (const std::string name :
       {"", "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:0 ", "cuda:99999999999"})
    CHECK(throws("device='" + name + "' is invalid", [&] { resolve_device(name); }));
  const PackedSamples samples(Table{2, {0, 1, 0, 1, 1, 1}}.view());
  SearchOptions options;
  CHECK(search(samples, {{0, 1}}, options).device == "cpu");
  options.device = "cuda:999";
  CHECK(throws<DeviceError>("device='cuda:999' is not available: ",
                            [&] { search(samples, {{0, 1}}, options); }));
}

TEST_CASE("regions cover the same subsets as the CPU's work items") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const int k = 2 + seed % 4, column_count = k + random() % (k == 2 ? 600 : k == 3 ? 250 : 70);
    const PackedSamples samples(random_table(random, 8, column_count, 2, 3).view());
    SearchOptions options;
    options.k = k;
    if (k <= 3 && seed % 3 == 0) {
      Between& sets = options.between.emplace();
      for (int column = 0; column < column_count; ++column)
        (column == 0 || (column > 1 && random() % 4 == 0) ? sets.these : sets.those)
            .push_back(column);
    }
    const Job job(samples, std::vector<Target>{{{0, 1, 0, 1, 0, 1, 0, 1}}}, options,
                  1 + random() % 4);
    const std::uint64_t subset_count = job.problem.exact_subset_count;
    std::set<std::uint64_t> bounds{0, subset_count};
    while (bounds.size() < std::min<std::uint64_t>(2 + 2 * (seed % 5), subset_count))
      bounds.insert(random() % subset_count);
    std::vector<SubsetRange> ranges;
    for (auto bound = bounds.begin(); bound != bounds.end() && std::next(bound) != bounds.end();
         std::advance(bound, 2))
      ranges.push_back({*bound, *std::next(bound)});

    Progress expected, actual;
    for (const auto& [first, end] : ranges) {
      WorkQueue queue = job.problem.make_work_queue(job.layout.column_ranges(), 8, 1, first, end);
      for (WorkItem item; queue.next(item);) {
        std::uint64_t item_end = item.subset_index;
        for (; item.prefix_count > 0; --item.prefix_count, advance(item.prefix))
          item_end += item.tile.count_subsets(item.prefix);
        expected.add({{0, item.subset_index}, {0, item_end}});
      }
    }
    const cuda::RegionPlanner planner(job.problem, job.layout);
    std::uint64_t numbered_count = 0, pair_count = 0, expected_count = 0;
    for (const cuda::Region& untrimmed : planner.make_regions(ranges)) {
      const cuda::Region region = planner.trim_region(untrimmed);
      if (region.is_empty()) continue;
      for (const auto& [first, end] : planner.list_subset_ranges(region)) {
        actual.add({{0, first}, {0, end}});
        numbered_count += end - first;
      }
      Prefix prefix = planner.get_prefix(region.first_rank);
      for (std::uint64_t rank = region.first_rank; rank < region.end_rank; ++rank, advance(prefix))
        pair_count += planner.get_pairs(region, prefix).count_pairs();
    }
    const Stretch pass{{0, 0}, {1, 0}};
    for (const auto& [first, end] : expected.get_done_ranges(pass))
      expected_count += end.second - first.second;
    CHECK(actual.get_done_ranges(pass) == expected.get_done_ranges(pass));
    CHECK(numbered_count == expected_count);
    CHECK(pair_count == expected_count);
  }
}
