// A parallel loop over short tasks, with cancellation checks between them.
#pragma once

#include <cstddef>
#include <functional>

#include "juntas/design.hpp"

namespace juntas::detail {

// Calls execution.poll, except on a worker thread of parallel_for(), including in nested loops.
void poll_caller(const Execution& execution);

// Splits [0, count) into ranges of `step` items and calls task(first, end) on each. `cycles` is the
// estimated total cost, and limits the number of threads.
void parallel_for(const Execution& execution, std::size_t count, std::size_t step, double cycles,
                  const std::function<void(std::size_t, std::size_t)>& task);

inline std::size_t round_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

template <class... Sizes>
double multiply_sizes(Sizes... sizes) {
  return (static_cast<double>(sizes) * ...);
}

}  // namespace juntas::detail
