// Finds the devices, and checks each before its first search.
#include "search/strategy/devices.hpp"

#include <mutex>
#include <random>
#include <set>

#include "common/require.hpp"
#include "search/cuda/cuda_backend.hpp"
#include "search/strategy/strategy.hpp"

namespace juntas {
namespace detail {
namespace {

constexpr int kCpuIndex = -1;

// Returns the index of the GPU that `name` refers to, or kCpuIndex.
int find_device(const std::string& name) {
  if (name == "cpu") return kCpuIndex;
  const std::string digits = name == "cuda"                ? "0"
                             : name.rfind("cuda:", 0) == 0 ? name.substr(5)
                                                           : "";
  require_argument(!digits.empty() && digits.size() <= 4 &&
                       digits.find_first_not_of("0123456789") == std::string::npos,
                   "device='", name,
                   "' is invalid; expected 'cpu', 'cuda', or 'cuda:N' with a GPU's index");
  const int index = std::stoi(digits);
  std::string reason;
  if (const int count = cuda::count_devices(reason); index < count)
    reason = cuda::check_compatibility(index);
  else if (count > 0)
    reason = "the last GPU is cuda:" + std::to_string(count - 1);
  if (!reason.empty()) throw DeviceError("device='" + name + "' is not available: " + reason);
  return index;
}

// Whether the GPU and the CPU list the same subsets of a random table, with the same keys.
bool matches_cpu(int index, int column_count, int level_count, bool has_missing,
                 SearchOptions options) {
  constexpr std::size_t kRowCount = 600;
  std::mt19937 random(column_count);
  std::vector<std::uint8_t> values(kRowCount * column_count);
  for (std::uint8_t& value : values) value = static_cast<std::uint8_t>(random() % level_count);
  ByteMatrix matrix = ByteMatrix::row_major(values.data(), kRowCount, column_count);
  matrix.missing = has_missing ? 0 : -1;
  const PackedSamples samples(matrix, 1);
  Target target;
  for (std::size_t row = 0; row < kRowCount; ++row) {
    if (options.interaction)
      target.values.push_back(static_cast<double>(random() % 3));
    else
      target.labels.push_back(random() % 3 == 0);
  }
  options.omit_missing = has_missing;
  options.threads = 1;

  const auto find_best = [&](bool uses_gpu) {
    Job job(samples, std::vector<Target>{target}, options);
    cuda::DeviceLimits limits;
    limits.survivor_count = 256;  // so that the first batches set a cutoff for the others
    if (uses_gpu)
      job.device_backend = cuda::make_backend(job.context, job.cpu_backend, index, limits);
    Exhaustive({{0, 0}, {1, 0}}).run(job, Budget({1, {}}));
    return job.state.get_best(0, SIZE_MAX);
  };
  const std::vector<Candidate> expected = find_best(false), actual = find_best(true);
  return std::equal(expected.begin(), expected.end(), actual.begin(), actual.end(),
                    [](const Candidate& a, const Candidate& b) { return !(a < b) && !(b < a); });
}

// Solves a small problem for each plane count, once for each GPU and process.
void run_self_check(int index) {
  static std::mutex mutex;
  static std::set<int> checked_indices;
  const std::lock_guard lock(mutex);
  if (checked_indices.count(index)) return;
  SearchOptions triples, chi2_triples, interactions;
  triples.k = chi2_triples.k = 3;
  chi2_triples.criterion = Criterion::chi2;
  interactions.interaction = InteractionScan{{}, 0.02};
  if (!matches_cpu(index, 14, 3, false, triples) ||
      !matches_cpu(index, 14, 2, false, chi2_triples) ||
      !matches_cpu(index, 70, 4, true, interactions))
    throw DeviceError("device cuda:" + std::to_string(index) +
                      " failed a self-check: its result for a test problem differs from "
                      "the CPU's; use device='cpu'");
  checked_indices.insert(index);
}

}  // namespace

std::unique_ptr<ScanBackend> make_device_backend(const ScanContext& context,
                                                 ScanBackend& cpu_backend) {
  const int index = find_device(context.options.device);
  if (index == kCpuIndex) return nullptr;
  std::unique_ptr<ScanBackend> backend = cuda::make_backend(context, cpu_backend, index);
  if (backend) run_self_check(index);
  return backend;
}

}  // namespace detail

std::vector<std::string> available_devices() {
  std::vector<std::string> names{"cpu"};
  std::string reason;
  for (int index = 0, count = detail::cuda::count_devices(reason); index < count; ++index)
    if (detail::cuda::check_compatibility(index).empty())
      names.push_back("cuda:" + std::to_string(index));
  return names;
}

std::string resolve_device(const std::string& name) {
  const int index = detail::find_device(name);
  return index == detail::kCpuIndex ? "cpu" : "cuda:" + std::to_string(index);
}

}  // namespace juntas
