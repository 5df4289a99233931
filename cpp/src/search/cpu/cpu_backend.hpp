#pragma once

#include "search/cpu/row_major_cache.hpp"
#include "search/scan_backend.hpp"

namespace juntas::detail {

// Supports every search.
class CpuBackend final : public ScanBackend {
 public:
  CpuBackend(const ScanContext& context, const Kernel& kernel)
      : context_(context), kernel_(kernel), cache_(context.problem, context.layout) {}

  const RowMajorCache& cache() const { return cache_; }

  std::string get_device_name() const override { return "cpu"; }
  void scan(const ScanRequest& request, Schedule& schedule) override;

 private:
  void scan_range(std::size_t first_pass, std::size_t pass_count, SubsetRange range,
                  Schedule& schedule);

  const ScanContext context_;
  const Kernel& kernel_;
  const RowMajorCache cache_;
};

}  // namespace juntas::detail
