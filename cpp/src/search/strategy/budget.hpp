#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "common/tasks.hpp"
#include "juntas/runtime.hpp"

namespace juntas::detail {

inline double get_time_in_seconds() {
  const auto since_epoch = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double>(since_epoch).count();
}

// A deadline, together with the caller's thread count and cancellation callback.
class Budget {
 public:
  explicit Budget(Execution caller, double seconds = INFINITY)
      : caller_(std::move(caller)), deadline_(get_time_in_seconds() + seconds) {}

  double remaining_seconds() const { return deadline_ - get_time_in_seconds(); }
  // Returns a budget for `fraction` of the remaining time.
  Budget take_fraction(double fraction) const {
    return take_seconds(fraction * remaining_seconds());
  }
  // Neither take_seconds() nor extend() goes past the deadline of the root budget.
  Budget take_seconds(double seconds) const {
    Budget result = *this;
    result.deadline_ = std::min(get_time_in_seconds() + seconds, hard_deadline_);
    return result;
  }
  void extend(double seconds) {
    deadline_ = std::min(deadline_ + std::max(0.0, seconds), hard_deadline_);
  }

  // Calls work(execution), and cancels it at the first poll after the deadline. Exceptions from the
  // caller's own poll function propagate.
  template <class Work>
  void run(Work work) const {
    const auto poll = [this] {
      poll_caller(caller_);
      if (remaining_seconds() <= 0) throw Timeout();
    };
    try {
      work(std::isinf(deadline_) ? caller_ : Execution{caller_.threads, poll});
    } catch (const Timeout&) {
    }
  }

 private:
  struct Timeout {};

  Execution caller_;
  double deadline_, hard_deadline_ = deadline_;
};

}  // namespace juntas::detail
