// Collectors retain the best of the subsets that a search ranks.
#pragma once

#include <set>
#include <vector>

#include "search/select/cutoff.hpp"

namespace juntas::detail {

// Holds one list of candidates per pass. The lists must not depend on the order of submission or on
// repeated submissions. Collectors are not thread-safe.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual void submit(std::size_t list, const Candidate& candidate) = 0;
  // Sets `cutoff` to the entry that a new candidate must beat.
  virtual void set_cutoff(std::size_t list, Cutoff& cutoff) const = 0;
  // Returns up to `max_count` candidates of the list, best first.
  virtual std::vector<Candidate> get_best(std::size_t list, std::size_t max_count) const = 0;
  // Returns the key of the best candidate, or kNoKey if the list is empty.
  virtual std::int64_t get_best_key(std::size_t list) const = 0;
};

// Retains the `top` best candidates that beat `limit`. Ties are ordered by column positions.
class TopSubsets final : public Collector {
 public:
  TopSubsets(std::size_t list_count, std::size_t top, Candidate limit = {})
      : top_(top), limit_(std::move(limit)), lists_(list_count) {}

  void submit(std::size_t list, const Candidate& candidate) override;
  void set_cutoff(std::size_t list, Cutoff& cutoff) const override;
  std::vector<Candidate> get_best(std::size_t list, std::size_t max_count) const override;
  std::int64_t get_best_key(std::size_t list) const override;

  bool is_full(std::size_t list) const { return lists_[list].size() == top_; }
  std::int64_t get_last_key(std::size_t list) const;

 private:
  const std::size_t top_;
  const Candidate limit_;
  std::vector<std::set<Candidate>> lists_;
};

// Retains only the best key and the first subset that reached it, which lets a checkpoint be
// rescored. It uses a few bytes per list, because there may be millions of permutations.
class BestKeys final : public Collector {
 public:
  // `k` is the number of positions in a candidate.
  BestKeys(std::size_t list_count, std::size_t k)
      : k_(k), keys_(list_count, kNoKey), positions_(list_count * k) {}

  void submit(std::size_t list, const Candidate& candidate) override;
  void set_cutoff(std::size_t list, Cutoff& cutoff) const override;
  std::vector<Candidate> get_best(std::size_t list, std::size_t max_count) const override;
  std::int64_t get_best_key(std::size_t list) const override { return keys_[list]; }

 private:
  const std::size_t k_;
  std::vector<std::int64_t> keys_;
  std::vector<int> positions_;  // [list][free column]
};

}  // namespace juntas::detail
