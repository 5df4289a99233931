#include "search/select/permutation_p_values.hpp"

#include <map>

#include "common/require.hpp"
#include "search/select/collectors.hpp"

namespace juntas {

using namespace detail;

std::vector<double> p_values(const std::vector<std::int64_t>& keys,
                             std::vector<std::int64_t> permutation_keys) {
  std::sort(permutation_keys.begin(), permutation_keys.end());
  std::vector<double> result;
  for (const std::int64_t key : keys) {
    const auto exceedance_count =
        std::upper_bound(permutation_keys.begin(), permutation_keys.end(), key) -
        permutation_keys.begin();
    result.push_back(static_cast<double>(1 + exceedance_count) /
                     static_cast<double>(1 + permutation_keys.size()));
  }
  return result;
}

std::vector<Standing> detail::assign_p_values(const std::vector<Candidate>& list,
                                              std::vector<std::int64_t> permutation_keys) {
  std::vector<std::int64_t> keys;
  for (const Candidate& candidate : list) keys.push_back(candidate.key);
  const std::vector<double> values = p_values(keys, std::move(permutation_keys));
  std::vector<Standing> result;
  for (std::size_t i = 0; i < keys.size(); ++i)
    result.push_back(
        {i, i > 0 && keys[i] == keys[i - 1] ? result.back().first_tied : i, values[i]});
  return result;
}

std::vector<Standing> merge(const std::vector<Lead>& leads,
                            const std::vector<std::vector<std::int64_t>>& permutation_keys,
                            std::size_t top) {
  require_argument(top >= 1, "top=", top, "; expected at least 1");
  TopSubsets collector(1, top);
  std::map<Candidate, std::size_t> index;
  for (std::size_t i = 0; i < leads.size(); ++i)
    collector.submit(0, index.emplace(Candidate{leads[i].key, leads[i].columns}, i).first->first);

  std::vector<std::int64_t> min_keys(permutation_keys.empty() ? 0 : permutation_keys[0].size(),
                                     kNoKey);
  for (const std::vector<std::int64_t>& shard_keys : permutation_keys) {
    require_argument(shard_keys.size() == min_keys.size(), "a shard has ", shard_keys.size(),
                     " permutation keys; expected ", min_keys.size(), ", as in the first shard");
    for (std::size_t s = 0; s < shard_keys.size(); ++s)
      min_keys[s] = std::min(min_keys[s], shard_keys[s]);
  }

  const std::vector<Candidate> list = collector.get_best(0, top);
  std::vector<Standing> merged = assign_p_values(list, std::move(min_keys));
  for (Standing& entry : merged) {
    entry.index = index.at(list[entry.index]);
    entry.first_tied = index.at(list[entry.first_tied]);
  }
  return merged;
}

}  // namespace juntas
