// Tests cgroup CPU quotas, and progress and cancellation of a search that would take days.
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "common/threads.hpp"
#include "testing.hpp"

namespace fs = std::filesystem;

double read_core_limit(const std::map<std::string, std::string>& files) {
  const fs::path root = "cgroup-test";
  fs::remove_all(root);
  for (const auto& [name, contents] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents << '\n';
  }
  const double cores = juntas::detail::read_cgroup_core_limit(root.string());
  fs::remove_all(root);
  return cores;
}

void check_cgroup_quotas() {
  const std::string v2 = "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw";
  CHECK(read_core_limit({}) > 1000);
  CHECK(read_core_limit({{"proc/self/mountinfo", v2},
                         {"proc/self/cgroup", "0::/"},
                         {"cg/cpu.max", "150000 100000"}}) == 2);
  // The minimum quota of the cgroup and its ancestors applies; that of a sibling does not.
  CHECK(read_core_limit({{"proc/self/mountinfo", v2},
                         {"proc/self/cgroup", "0::/user/job:1/step"},
                         {"cg/other/cpu.max", "100000 100000"},
                         {"cg/user/cpu.max", "300000 100000"},
                         {"cg/user/job:1/cpu.max", "500000 100000"},
                         {"cg/user/job:1/step/cpu.max", "max 100000"}}) == 3);
  // cgroup v1, in a container that mounts only its own subtree.
  CHECK(read_core_limit({{"proc/self/mountinfo",
                          "31 24 0:27 /box /cg/set rw - cgroup cgroup rw,cpuset\n"
                          "32 24 0:28 /box /cg/both rw - cgroup cgroup rw,cpu,cpuacct"},
                         {"proc/self/cgroup", "3:cpuset:/box\n2:cpu,cpuacct:/box/job\n0::/"},
                         {"cg/both/cpu.cfs_quota_us", "-1"},
                         {"cg/both/cpu.cfs_period_us", "100000"},
                         {"cg/both/job/cpu.cfs_quota_us", "200000"},
                         {"cg/both/job/cpu.cfs_period_us", "50000"}}) == 4);
}

TEST_CASE("progress, cancellation and CPU quotas") {
  check_cgroup_quotas();
  std::mt19937 random(3);
  const juntas::PackedSamples samples(random_table(random, 500, 2000, 3, 3).view());
  std::vector<std::int32_t> labels;
  for (int row = 0; row < 500; ++row) labels.push_back(row % 2);

  for (const auto counting : {juntas::Counting::planes, juntas::Counting::histogram}) {
    juntas::SearchOptions options;
    options.k = 5;
    options.threads = 3;
    options.counting = counting;
    const auto run = [&] { juntas::search(samples, {labels}, options); };

    int calls = 0;
    double previous_done = 0;
    options.on_progress = [&, caller = std::this_thread::get_id()](double done, double total) {
      CHECK(std::this_thread::get_id() == caller);
      CHECK(previous_done <= done);
      CHECK(done < total);
      CHECK(total == 265335665000400.0);
      previous_done = done;
      return ++calls < 3;
    };
    CHECK(throws<juntas::Cancelled>("cancelled", run));
    CHECK(calls == 3);

    options.on_progress = [](double, double) -> bool {
      throw std::logic_error("raised by the callback");
    };
    CHECK(throws<std::logic_error>("raised by the callback", run));

#if defined(__GLIBC__) && defined(__GLIBCXX__)
    // A thread that exits inside the callback stops its workers.
    options.on_progress = [](double, double) -> bool { pthread_exit(nullptr); };
    std::thread(run).join();
#endif
  }
  CHECK(juntas::default_threads() >= 1);
}
