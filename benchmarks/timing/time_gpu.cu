// Times exhaustive searches of random genotypes on the first GPU, through the C++ API and with the
// upload. Each is run three times, and the median is shown. An argument selects the searches whose
// names contain it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <juntas/juntas.hpp>
#include <random>
#include <string>

#include "search/cuda/ptx.cuh"

namespace {

constexpr int kPeakIterations = 50000, kPeakChains = 16, kPeakThreads = 256;
constexpr std::uint8_t kMissing = 3;

template <class Work>
double measure_seconds(Work work) {
  double seconds[3];
  for (double& elapsed : seconds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(seconds, seconds + 3);
  return seconds[1];
}

// Repeats mma.sync on random operands that stay in registers.
__global__ void __launch_bounds__(kPeakThreads) multiply_repeatedly(int* output) {
  const auto hash_word = [](unsigned i) { return (i * 2654435761u ^ i << 7) * 2246822519u; };
  const unsigned seed = 6 * threadIdx.x;
  const uint4 a{hash_word(seed), hash_word(seed + 1), hash_word(seed + 2), hash_word(seed + 3)};
  int sums[kPeakChains][4] = {}, total = 0;
  for (int chain = 0; chain < kPeakChains; ++chain) sums[chain][0] = chain;
  for (int i = 0; i < kPeakIterations; ++i)
    for (auto& chain : sums)
      juntas::detail::cuda::issue_mma(chain, a, hash_word(seed + 4), hash_word(seed + 5));
  for (const auto& chain : sums) total += chain[0] + chain[1] + chain[2] + chain[3];
  atomicAdd(output, total);
}

// Returns the device's 1-bit AND-popcount operations per second.
double measure_peak() {
  cudaDeviceProp properties;
  int* output;
  if (cudaGetDeviceProperties(&properties, 0) || cudaMalloc(&output, sizeof(int)))
    throw std::runtime_error(cudaGetErrorString(cudaGetLastError()));
  const int block_count = 2 * properties.multiProcessorCount;
  const double seconds = measure_seconds([&] {
    multiply_repeatedly<<<block_count, kPeakThreads>>>(output);
    if (cudaDeviceSynchronize()) throw std::runtime_error(cudaGetErrorString(cudaGetLastError()));
  });
  cudaFree(output);
  const double peak = 1.0 * block_count * kPeakThreads / 32 * kPeakIterations * kPeakChains * 16 *
                      8 * 256 / seconds;
  std::printf("%s: mma.sync peaks at %.3g bit operations/s\n", properties.name, peak);
  return peak;
}

// Allele frequencies are from 0.05 to 0.5. The columns of each frequency are overlapping windows of
// one random sequence, which is much quicker than drawing every genotype.
juntas::PackedSamples make_genotypes(std::size_t row_count, std::size_t column_count,
                                     double missing_fraction) {
  constexpr std::size_t kFrequencyCount = 10;
  std::mt19937 random(1);
  juntas::PackedSamples samples(row_count);
  const std::size_t window_count = column_count / kFrequencyCount;
  for (std::size_t i = 1; i <= kFrequencyCount; ++i) {
    std::bernoulli_distribution allele(0.5 * i / kFrequencyCount), is_missing(missing_fraction);
    std::vector<std::uint8_t> sequence(row_count + window_count);
    for (std::uint8_t& call : sequence)
      call = is_missing(random) ? kMissing : allele(random) + allele(random);
    samples.append_columns({sequence.data(), row_count, window_count, 1, 1, kMissing});
  }
  return samples;
}

juntas::Target make_labels(std::size_t row_count) {
  std::mt19937 random(2);
  juntas::Target target;
  while (target.labels.size() < row_count) target.labels.push_back(random() % 2);
  return target;
}

struct Benchmark {
  const char* name;
  std::size_t row_count, column_count;
  int k;
  const char* criterion;  // null for the scan of interactions
  double missing_fraction = 0;
  const char* device = "cuda";
};

void run_benchmark(const Benchmark& benchmark, double peak) {
  const juntas::PackedSamples samples =
      make_genotypes(benchmark.row_count, benchmark.column_count, benchmark.missing_fraction);
  juntas::Target target = make_labels(benchmark.row_count);
  juntas::SearchOptions options;
  if (benchmark.criterion) {
    options.k = benchmark.k;
    options.omit_missing = benchmark.missing_fraction > 0;
    for (const juntas::Criterion criterion : juntas::criteria())
      if (juntas::traits_of(criterion).name == std::string(benchmark.criterion))
        options.criterion = criterion;
  } else {
    juntas::InteractionOptions test_options;
    test_options.k = benchmark.k;
    test_options.only_covariates = true;
    const juntas::InteractionTest test(samples, target, test_options);
    options = test.scan_options();
    target = test.screening_target();
  }
  options.device = benchmark.device;
  options.threads = options.device == "cpu" ? 1 : 0;

  double subset_count = 0;
  std::string device;
  const double seconds = measure_seconds([&] {
    juntas::ResumableSearch search(samples, {target}, options);
    search.run({{0, 0}, {1, 0}});
    subset_count = static_cast<double>(search.subsets());
    device = search.device();
  });
  const double rate = subset_count * benchmark.row_count / seconds;
  const int plane_count = benchmark.missing_fraction > 0 ? 3 : 2;
  std::printf("%-26s %-6s %-14s %7zu x %6zu %7.3f s %7.1fe12 rows x subsets/s %5.1f%% of peak\n",
              benchmark.name, device == "cpu" ? juntas::default_kernel().c_str() : device.c_str(),
              benchmark.criterion ? benchmark.criterion : "", benchmark.row_count,
              benchmark.column_count, seconds, rate / 1e12,
              100 * rate * plane_count * plane_count / peak);
  std::fflush(stdout);
}

}  // namespace

int main(int argument_count, char** arguments) try {
  const Benchmark benchmarks[] = {
      {"pairs", 100000, 200000, 2, "aic"},
      {"pairs", 4000, 200000, 2, "aic"},
      {"pairs, missing", 100000, 50000, 2, "aic", 0.02},
      {"interactions, missing", 400000, 50000, 2, nullptr, 0.02},
      {"interactions of 3, missing", 16000, 2000, 3, nullptr, 0.02},
      {"triples", 16000, 4000, 3, "aic"},
      {"triples", 16000, 4000, 3, "chi2"},
      {"triples", 16000, 4000, 3, "error"},
      {"triples, one core", 16000, 800, 3, "aic", 0, "cpu"},
      {"quadruples", 16000, 800, 4, "aic"},
      {"quadruples", 16000, 800, 4, "chi2"},
  };
  juntas::resolve_device("cuda");
  const double peak = measure_peak();
  for (const Benchmark& benchmark : benchmarks)
    if (argument_count < 2 || std::string(benchmark.name).find(arguments[1]) != std::string::npos)
      run_benchmark(benchmark, peak);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
