#include "common/threads.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <new>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

#include "common/require.hpp"
#include "juntas/runtime.hpp"
#include "juntas/search.hpp"

namespace juntas {
namespace {

using detail::StopFlag;

constexpr int kMaxThreads = 1024;
// The poll interval grows with the elapsed time, so that a short time limit is exceeded by only a
// small fraction.
constexpr std::chrono::microseconds kFirstPollInterval{2000}, kPollInterval{100'000};
constexpr int kElapsedTimeDivisor = 16;

struct ThreadStartError : std::bad_alloc {
  const char* what() const noexcept override {
    return "no thread could start: the process is out of memory or of threads";
  }
};

// In a dynamically loaded library, glibc allocates a thread's exception state on first use and
// aborts if that fails. Allocate it early, so that throwing std::bad_alloc later is safe.
void initialize_exception_state() {
  [[maybe_unused]] const volatile int unwinding = std::uncaught_exceptions();
}

// Checks that a new thread has address space for both its stack and its exception state.
bool has_address_space_for_thread() {
#ifdef __linux__
  constexpr std::size_t kTwoStacks = 16 << 20;
  void* mapping = mmap(nullptr, kTwoStacks, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return false;
  munmap(mapping, kTwoStacks);
#endif
  return true;
}

template <class Work>
bool start_thread(std::vector<std::thread>& threads, const Work& work) {
  if (!has_address_space_for_thread()) return false;
  try {
    threads.emplace_back(work);
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

int count_affinity_cores() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// In cgroup v2, cpu.max contains "QUOTA PERIOD" or "max PERIOD". In v1, a quota of -1 is unlimited.
double read_cpu_quota(const std::string& directory) {
  double quota = 0, period = 0;
  if (!(std::ifstream(directory + "/cpu.max") >> quota >> period)) {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : kMaxThreads;
}

bool has_cpu_controller(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

// Each line of /proc/self/cgroup is "NUMBER:CONTROLLERS:PATH", with no controllers under v2.
std::string read_process_cgroup(const std::string& root, bool is_v2) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string number, controllers, path;
  while (getline(file, number, ':') && getline(file, controllers, ':') && getline(file, path))
    if (is_v2 ? controllers.empty() : has_cpu_controller(controllers)) return path;
  return "/";
}

// The destructor stops and joins the workers, even if the calling thread is cancelled.
struct Workers {
  StopFlag stop;
  std::vector<std::thread> threads;

  void join() {
    for (std::thread& thread : threads)
      if (thread.joinable()) thread.join();
  }
  ~Workers() {
    stop.raise();
    join();
  }
};

}  // namespace

int default_threads() {
  static const double quota = detail::read_cgroup_core_limit("");
  double cores = std::min<double>(count_affinity_cores(), quota);
  if (const char* variable = std::getenv("OMP_NUM_THREADS")) {
    const long thread_limit = std::strtol(variable, nullptr, 10);
    if (thread_limit > 0) cores = std::min(cores, static_cast<double>(thread_limit));
  }
  return static_cast<int>(std::max(cores, 1.0));
}

namespace detail {

double read_cgroup_core_limit(const std::string& root) {
  double cores = kMaxThreads;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // Each line is "ID PARENT DEVICE ROOT DIRECTORY ... - TYPE SOURCE OPTIONS", where ROOT is the
  // cgroup mounted at DIRECTORY. A container often mounts only its own subtree.
  for (std::string line; getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped, mount_root, directory, type, options;
    fields >> skipped >> skipped >> skipped >> mount_root >> directory;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && !(type == "cgroup" && has_cpu_controller(options))) continue;

    std::string path = read_process_cgroup(root, type == "cgroup2");
    if (mount_root != "/")
      path = (path + "/").rfind(mount_root + "/", 0) == 0 ? path.substr(mount_root.size()) : "";
    for (;; path.erase(path.rfind('/'))) {
      cores = std::min(cores, read_cpu_quota(root + directory + path));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return cores;
}

void StopFlag::check() const {
  if (raised_.load(std::memory_order_relaxed)) throw Cancelled();
}

int choose_thread_count(int requested, double task_count) {
  require_argument(requested >= 0, "threads=", requested,
                   " is negative; expected a thread count, or 0 for the default");
  if (task_count < 2) return 1;
  const int thread_count = requested > 0 ? std::min(requested, kMaxThreads) : default_threads();
  return static_cast<int>(std::min<double>(thread_count, task_count));
}

void run_workers(int threads, const std::function<void(const StopFlag&)>& work,
                 const std::function<void()>& poll) {
  std::mutex mutex;
  std::condition_variable ended;
  std::exception_ptr failure;
  std::size_t finished = 0;
  Workers workers;
  StopFlag& stop = workers.stop;

  const auto run_guarded = [&](const auto& task) {
    initialize_exception_state();
    try {
      task();
    } catch (...) {
      // pthread_exit and pthread_cancel unwind the stack with a foreign exception. It must be
      // rethrown, or the process aborts.
      if (!std::current_exception()) throw;
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      stop.raise();
    }
  };
  const auto worker = [&] {
    run_guarded([&] { work(stop); });
    const std::lock_guard lock(mutex);
    ++finished;
    ended.notify_one();
  };
  const auto start = std::chrono::steady_clock::now();
  const auto wait_for_workers = [&] {
    const auto interval = std::clamp<std::chrono::nanoseconds>(
        (std::chrono::steady_clock::now() - start) / kElapsedTimeDivisor, kFirstPollInterval,
        kPollInterval);
    std::unique_lock lock(mutex);
    return ended.wait_for(lock, interval, [&] { return finished == workers.threads.size(); });
  };

  run_guarded([&] {
    for (int t = poll ? 0 : 1; t < threads; ++t)
      if (!start_thread(workers.threads, worker)) break;  // continue with fewer threads
    if (!poll) return work(stop);
    if (workers.threads.empty()) throw ThreadStartError();
    while (!wait_for_workers()) poll();
  });
  workers.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail
}  // namespace juntas
