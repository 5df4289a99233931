#include "verdict.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <juntas/juntas.hpp>

#include "arrays.hpp"
#include "gil.hpp"

namespace py = pybind11;
using namespace juntas::bindings;

namespace {

void bind_evidence(py::module_& m) {
  using juntas::Evidence, juntas::PackedSamples, juntas::SearchOptions, juntas::Target;
  py::class_<Evidence>(m, "Evidence")
      .def_readonly("log_odds", &Evidence::log_odds)
      .def_readonly("beats_chance", &Evidence::beats_chance)
      .def_readonly("needs_all", &Evidence::needs_all)
      .def_readonly("owes_to_missing", &Evidence::owes_to_missing)
      .def_readonly("spread_only", &Evidence::spread_only)
      .def_readonly("weighted_rows", &Evidence::weighted_rows)
      .def_readonly("weighted_errors", &Evidence::weighted_errors);
  m.def("assess", [](const PackedSamples& samples, const Target& target,
                     const std::vector<std::vector<int>>& subsets, SearchOptions options,
                     const Array<double>& relative_weights, const Array<double>& shares) {
    const juntas::Sampling sampling{to_vector(relative_weights), to_vector(shares)};
    options.on_progress = [](double, double) {
      GilReleased::poll();
      return true;
    };
    const GilReleased release;
    return juntas::assess(samples, target, subsets, options, sampling);
  });
  m.def("shares_of_copies",
        [](const PackedSamples& samples, const Target& target, const Array<double>& measurement) {
          std::vector<double> numbers = to_vector(measurement);
          {
            const GilReleased release;
            numbers = juntas::shares_of_copies(samples, target, numbers);
          }
          return to_array(numbers);
        });
}

void bind_k_selector(py::module_& m) {
  using juntas::AutoResult, juntas::KSelector, juntas::Target;
  m.attr("SIZE_BUDGET") = juntas::kSizeBudget;
  m.attr("DEEPER_SIZES") = juntas::kDeeperSizes;
  py::class_<AutoResult>(m, "AutoResult")
      .def_readonly("k", &AutoResult::k)
      .def_readonly("max_k", &AutoResult::max_k)
      .def_readonly("result", &AutoResult::result)
      .def_readonly("evidence", &AutoResult::evidence)
      .def_readonly("exact_fits", &AutoResult::exact_fits);
  py::class_<KSelector>(m, "KSelector")
      .def(py::init([](const juntas::PackedSamples& samples, const Target& target,
                       juntas::SearchOptions options, int max_k, std::size_t target_count,
                       bool may_exceed_depth, double budget) {
             options.on_progress = [](double, double) {
               GilReleased::poll();
               return true;
             };
             const GilReleased release;
             return KSelector(samples, target, options,
                              {max_k, target_count, budget, may_exceed_depth});
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("depth", &KSelector::depth)
      .def("add", &KSelector::add)
      .def("select",
           [](KSelector& selector, const Target& target, const Target& evidence_target,
              const Array<double>& relative_weights, const Array<double>& shares, double max_time) {
             const juntas::Sampling sampling{to_vector(relative_weights), to_vector(shares)};
             const GilReleased release;
             return selector.select(target, evidence_target, sampling, max_time);
           });
}

// `levels` is [column][item]. Returns the cell index of each item, and the number of cells.
py::tuple number_cells(const Array<std::int16_t>& levels) {
  const auto view = levels.unchecked<2>();
  const std::size_t items = view.shape(1);
  juntas::Cells::Levels digits;
  for (py::ssize_t column = 0; column < view.shape(0) && items > 0; ++column) {
    const std::int16_t *first = view.data(column, 0), *end = first + items;
    // The level for unseen values can be 256, which needs a second byte.
    if (*std::max_element(first, end) > 255)
      std::transform(first, end, digits.emplace_back(items).begin(),
                     [](int level) { return static_cast<std::uint8_t>(level >> 8); });
    digits.emplace_back(first, end);
  }
  const juntas::Cells cells(digits, items);
  Array<py::ssize_t> numbers(static_cast<py::ssize_t>(items));
  std::copy(cells.of_item().begin(), cells.of_item().end(), numbers.mutable_data());
  return py::make_tuple(numbers, cells.size());
}

void bind_quantiles(py::module_& m) {
  m.def("quantile_cuts", [](const Array<double>& counts, int ranges) {
    return juntas::quantile_cuts(counts.data(), counts.size(), ranges);
  });
  m.def("fences", [](const Array<double>& values, const Array<double>& counts) {
    if (values.size() != counts.size())
      throw py::value_error("values and counts must have equal lengths; got " +
                            std::to_string(values.size()) + " and " +
                            std::to_string(counts.size()));
    return juntas::fences(values.data(), counts.data(), counts.size());
  });
  m.attr("MAX_UNAMBIGUOUS_CLASSES") = juntas::kMaxUnambiguousClasses;
  m.def("is_count_distribution", [](const Array<double>& frequencies) {
    return juntas::is_count_distribution(to_vector(frequencies));
  });
  m.def("normal_scores", [](const Array<double>& counts) {
    return to_array(juntas::normal_scores(counts.data(), counts.size()));
  });
}

}  // namespace

void bind_verdict(py::module_& module) {
  bind_evidence(module);
  bind_k_selector(module);
  bind_quantiles(module);
  module.def("number_cells", &number_cells);
}
