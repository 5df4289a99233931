#pragma once

#include <functional>

#include "common/threads.hpp"
#include "search/parity/halves.hpp"

namespace juntas::detail {

// One thread's working memory for the rounds of a plan. See plan.hpp for the method.
class Round {
 public:
  // Receives the round's splits, a parity's error rate, and its column indices in any order.
  using OnParity = std::function<void(const Splits::Choice&, double, const std::vector<int>&)>;

  Round(const Splits& splits, const Plan& plan, const Kernel& kernel)
      : splits_(splits), plan_(plan), kernel_(kernel), columns_(plan.size()) {}

  // Calls `on_parity` for each parity that passes the filter with an error rate of at most
  // kMaxNoise. Stops once the estimated cost exceeds `max_cycles`, at the same point on every
  // machine.
  void run(Random random, double max_cycles, const StopFlag& stop, const OnParity& on_parity);

 private:
  void draw(const Splits::Choice& choice, Random& random, const StopFlag& stop);

  const Splits& splits_;
  const Plan& plan_;
  const Kernel& kernel_;
  std::vector<Signature> left_columns_, right_columns_;
  Halves left_, right_;
  Buffer<Match> matches_;
  std::vector<int> columns_;
  Planes planes_;
};

}  // namespace juntas::detail
