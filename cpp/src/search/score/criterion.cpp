#include "search/score/criterion.hpp"

#include <array>
#include <utility>

#include "common/require.hpp"

namespace juntas {
namespace detail {
namespace {

constexpr int kCriterionCount = static_cast<int>(Criterion::end_of_list);

// An enumerator of Criterion without a source file causes a link error here.
template <int... Index>
constexpr auto make_definition_table(std::integer_sequence<int, Index...>) {
  return std::array{&definition<static_cast<Criterion>(Index)>...};
}

}  // namespace

Definition get_definition(Criterion criterion) {
  const auto index = static_cast<int>(criterion);
  require_argument(index >= 0 && index < kCriterionCount, "unknown criterion ", index,
                   "; expected an enumerator of Criterion below ", kCriterionCount);
  return make_definition_table(std::make_integer_sequence<int, kCriterionCount>{})[index]();
}

}  // namespace detail

std::vector<Criterion> criteria() {
  std::vector<Criterion> all;
  for (int index = 0; index < detail::kCriterionCount; ++index)
    all.push_back(static_cast<Criterion>(index));
  return all;
}

CriterionTraits traits_of(Criterion criterion) { return detail::get_definition(criterion).traits; }

}  // namespace juntas
