#include "search/cuda/cuda_backend.hpp"

#include <chrono>
#include <mutex>

#include "search/cpu/task_factory.hpp"

namespace juntas::detail::cuda {
namespace {

// A launch cannot be interrupted, so batches start small, and grow while they are quick and have
// few survivors.
constexpr double kBatchGrowth = 8, kMaxBatchSeconds = 0.1;
constexpr double kRescoredCellsPerThread = 1e5;
constexpr std::size_t kRecordsPerChunk = 16;
constexpr auto kLockPollInterval = std::chrono::milliseconds(10);

// Submits the survivors of a batch with their exact losses.
void rescore_survivors(const ScanContext& context, const ProblemShape& shape, const Task& task,
                       const Batch& batch, const std::vector<std::uint32_t>& records,
                       const std::string& device_name, const StopFlag& stop) {
  const std::size_t count = records.size() / shape.record_size;
  const std::size_t cell_count = (shape.record_size - kRecordHeaderSize) / 2;
  const double work = static_cast<double>(count * (cell_count ? cell_count : shape.row_count));
  std::atomic<std::size_t> next_chunk{0};
  const auto run_worker = [&](const StopFlag& worker_stop) {
    Ranking ranking(task, stop, context.state, context.ranked_count);
    context.state.update_cutoff(task.pass, ranking.cutoff);
    std::vector<int> columns, others, positions;
    std::vector<std::int64_t> sums;
    const auto rescore_record = [&](const std::uint32_t* record) {
      const int* prefix = batch.prefixes.data() + record[0] * shape.prefix_length;
      columns.assign(prefix, prefix + shape.prefix_length);
      columns.push_back(static_cast<int>(record[1]));
      for (int& column : columns) column -= shape.column_offset;
      ranking.get_sorted_positions(columns, others);
      const int last = context.problem.positions[record[2] - shape.column_offset];
      if (cell_count > 0) {
        sums.assign(record + kRecordHeaderSize, record + shape.record_size);
        std::int64_t margins[2] = {};
        for (std::size_t i = 0; i < sums.size(); ++i) margins[i % 2] += sums[i];
        if (margins[0] > task.target.totals[0] || margins[1] > task.target.totals[1])
          throw DeviceError("device " + device_name + " failed a self-check: it counted " +
                            std::to_string(margins[0] + margins[1]) + " of " +
                            std::to_string(shape.row_count) + " rows; use device='cpu'");
        Scoring::Sum sum(task.scoring, margins);
        sum.add(CellSums{sums.data(), cell_count});
        return ranking.submit(sum.compute_loss(), 0, others, last);
      }
      insert_position(others, last, positions);
      if (context.problem.allows(positions))
        ranking.submit(task.compute_loss(positions), 0, others, last);
    };
    for (std::size_t first; (first = kRecordsPerChunk * next_chunk++) < count;) {
      stop.check();
      worker_stop.check();
      for (std::size_t i = first; i < std::min(count, first + kRecordsPerChunk); ++i)
        rescore_record(&records[i * shape.record_size]);
    }
  };
  run_workers(choose_thread_count(context.options.threads, work / kRescoredCellsPerThread),
              run_worker);
}

class CudaBackend final : public ScanBackend {
 public:
  CudaBackend(const ScanContext& context, ScanBackend& cpu_backend, const ProblemShape& shape,
              int device_index, const DeviceLimits& limits)
      : context_(context),
        cpu_backend_(cpu_backend),
        shape_(shape),
        device_index_(device_index),
        limits_(limits),
        planner_(context.problem, context.layout) {}

  std::string get_device_name() const override { return "cuda:" + std::to_string(device_index_); }

  void prepare(Schedule& schedule) override {
    if (!is_finished()) run_exclusively(schedule, [](const StopFlag&) {});
  }

  void scan(const ScanRequest& request, Schedule& schedule) override {
    if (request.pass_count == 0) return;
    run_exclusively(schedule, [&](const StopFlag& stop) {
      std::vector<Region> regions = planner_.make_regions(request.ranges);
      std::reverse(regions.begin(), regions.end());
      for (std::size_t i = 0; i < request.pass_count; ++i) {
        TaskFactory::Storage storage;
        scan_pass(context_.tasks.make_task(request.first_pass + i, storage), request.ranges,
                  regions, stop);
      }
      // A finished search may be kept for its results, while the next one needs the memory.
      if (is_finished()) runner_.reset();
    });
  }

 private:
  bool is_finished() const {
    return context_.state.get_pending_ranges({{0, 0}, {context_.tasks.pass_count(), 0}}).empty();
  }

  // Calls `work` on one thread that has the device to itself, while the calling thread polls.
  void run_exclusively(Schedule& schedule, const Schedule::Work& work) {
    schedule.run_on_one_thread([&](const StopFlag& stop) {
      std::unique_lock lock(mutex_, std::defer_lock);
      while (!lock.try_lock_for(kLockPollInterval)) stop.check();
      try {
        if (!runner_) create_runner();
        runner_->device().make_current();
        runner_->preload_table(stop);
        work(stop);
      } catch (const Cancelled&) {
        throw;
      } catch (...) {
        runner_.reset();  // its buffers may be inconsistent
        throw;
      }
    });
  }

  void create_runner() {
    std::unique_ptr<Device> device = open_device(device_index_);
    const MemoryPlan plan(context_, shape_, limits_, get_device_name(), device->get_free_bytes(),
                          device->get_multiprocessor_count());
    runner_.emplace(std::move(device), context_, shape_, plan);
  }

  // `pending` is a stack, with the next region last.
  void scan_pass(const Task& task, const std::vector<SubsetRange>& ranges,
                 std::vector<Region> pending, const StopFlag& stop) {
    // Returns whether the pass needs no more subsets.
    const auto mark_done = [&](std::uint64_t first, std::uint64_t end) {
      end = std::min(end, ranges.back().end);
      return first < end && context_.state.mark_done(task.pass, first, end);
    };
    // The subsets of a (tile, prefix) belong to the range that has the first of them.
    for (const auto& [first, end] : ranges)
      if (mark_done(first, std::min(end, planner_.round_up_to_prefix(first)))) return;

    Ranking ranking(task, stop, context_.state, context_.ranked_count);
    context_.state.update_cutoff(task.pass, ranking.cutoff);
    runner_->start_pass(task);
    if (max_subset_count_ == 0 || !ranking.cutoff.is_set())
      max_subset_count_ = static_cast<double>(runner_->survivor_capacity());
    const auto push_halves = [&](const Region& region) {
      const auto [first, second] = region.bisect_batch();
      pending.insert(pending.end(), {second, first});
    };

    while (!pending.empty()) {
      stop.check();
      Region region = planner_.trim_region(pending.back());
      pending.pop_back();
      if (region.is_empty()) continue;
      // Recursive bisection also gives the order that reuses resident columns best.
      if (region.count_tiles() > 1 && !runner_->fits_buffers(region)) {
        push_halves(region);
        continue;
      }
      const Batch batch = runner_->make_batch(region, max_subset_count_);
      const auto subset_count = static_cast<double>(batch.subset_count);
      Region remainder = region;
      remainder.first_rank = region.end_rank = region.first_rank + batch.prefix_count;
      pending.push_back(remainder);
      if (region.count_tiles() > 1 && subset_count > max_subset_count_) {
        push_halves(region);
        continue;
      }

      context_.state.update_cutoff(task.pass, ranking.cutoff);
      const auto start = std::chrono::steady_clock::now();
      const std::vector<std::uint32_t>* records = runner_->run_batch(batch, ranking);
      if (records) {
        adapt_batch_size(subset_count, records->size() / shape_.record_size,
                         std::chrono::steady_clock::now() - start);
        rescore_survivors(context_, shape_, task, batch, *records, get_device_name(), stop);
        context_.ranked_count += batch.subset_count;
      } else if (region.count_tiles() > 1 || batch.prefix_count > 1) {
        max_subset_count_ = subset_count / kBatchGrowth;
        pending.push_back(region);
        continue;
      } else {
        const std::uint64_t first = planner_.list_subset_ranges(region)[0].first;
        Schedule schedule({context_.options.threads, [&] { stop.check(); }});
        cpu_backend_.scan({task.pass, 1, {{first, first + 1}}}, schedule);
      }
      for (const auto& [first, end] : planner_.list_subset_ranges(region))
        if (mark_done(first, end)) return;
    }
  }

  void adapt_batch_size(double subset_count, std::size_t survivor_count,
                        std::chrono::duration<double> elapsed) {
    const double load = std::max(elapsed.count() / kMaxBatchSeconds,
                                 2 * static_cast<double>(survivor_count) /
                                     static_cast<double>(runner_->survivor_capacity()));
    max_subset_count_ = load * kBatchGrowth > 1
                            ? subset_count / load
                            : std::max(max_subset_count_, subset_count * kBatchGrowth);
  }

  const ScanContext context_;
  ScanBackend& cpu_backend_;
  const ProblemShape shape_;
  const int device_index_;
  const DeviceLimits limits_;
  const RegionPlanner planner_;

  std::timed_mutex mutex_;  // guards the rest
  std::optional<BatchRunner> runner_;
  double max_subset_count_ = 0;  // in a batch; 0 before the first
};

}  // namespace

std::unique_ptr<ScanBackend> make_backend(const ScanContext& context, ScanBackend& cpu_backend,
                                          int device_index, const DeviceLimits& limits) {
  const std::optional<ProblemShape> shape = compute_shape(context);
  if (!shape) return nullptr;
  return std::make_unique<CudaBackend>(context, cpu_backend, *shape, device_index, limits);
}

}  // namespace juntas::detail::cuda
