#include "exposure.hpp"

#include <pybind11/stl.h>

#include <cmath>
#include <juntas/exposure.hpp>

#include "arrays.hpp"
#include "execution.hpp"

namespace py = pybind11;
using namespace juntas;
using namespace juntas::bindings;

namespace {

// Returns an array by header. `positions` maps each packed column to one of `column_count` rows;
// the other rows have no test. `suffixes` name the variables of the exposure.
py::dict tabulate_columns(const ExposureResult& result, const std::vector<std::string>& suffixes,
                          const std::vector<std::size_t>& positions, std::size_t column_count) {
  py::dict table;
  const auto add = [&](const std::string& header, auto fill_value, auto get_value) {
    std::vector<decltype(fill_value)> values(column_count, fill_value);
    for (std::size_t i = 0; i < result.columns.size(); ++i)
      values.at(positions.at(i)) = get_value(result.columns[i]);
    Array<decltype(fill_value)> array(column_count);
    std::copy(values.begin(), values.end(), array.mutable_data());
    table[py::str(header)] = array;
  };
  const double nan = NAN;
  const auto add_term = [&](std::size_t term, const std::string& prefix,
                            const std::string& suffix) {
    add(prefix + "effect" + suffix, nan, [&](auto& c) { return c.coefficients.at(term).value; });
    add(prefix + "standard_error" + suffix, nan,
        [&](auto& c) { return c.coefficients.at(term).standard_error; });
  };
  for (std::size_t i = 0; i < suffixes.size(); ++i) add_term(i + 1, "", suffixes[i]);
  add("p_value", nan, [](auto& c) { return std::exp(c.log_p); });
  add("joint_p_value", nan, [](auto& c) { return std::exp(c.joint_log_p); });
  add("significant", false, [](auto& c) { return c.is_significant; });
  add("log10_p", nan, [](auto& c) { return c.log_p / std::log(10); });
  add_term(0, "main_", "");
  add("rows_used", std::size_t{0}, [](auto& c) { return c.rows; });
  return table;
}

struct BoundExposureTest : ExposureTest {
  using ExposureTest::ExposureTest;
  std::size_t row_count = 0;
};

}  // namespace

void bind_exposure(py::module_& m) {
  py::class_<BoundExposureTest>(m, "ExposureTest")
      // The first `variable_count` covariates are the exposure.
      .def(py::init([](const PackedSamples& samples, const Target& target,
                       const std::vector<Array<double>>& covariates, const Array<double>& offset,
                       InteractionOptions options, const PackedSamples* background,
                       std::size_t variable_count) {
             options.background = background;
             Exposure exposure;
             for (const Array<double>& covariate : covariates)
               (exposure.size() < variable_count ? exposure : options.covariates)
                   .push_back(to_vector(covariate));
             options.offset = to_vector(offset);
             const Execution execution{options.threads, SignalCheck()};
             const GilReleased release;
             auto test = std::make_unique<BoundExposureTest>(samples, target, exposure,
                                                             std::move(options), execution);
             test->row_count = samples.rows();
             return test;
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 7>())
      .def("test_values",
           [](BoundExposureTest& test, const std::vector<int>& positions,
              const py::array_t<double, py::array::f_style | py::array::forcecast>& values) {
             if (values.ndim() != 2 || std::size_t(values.shape(0)) != test.row_count ||
                 std::size_t(values.shape(1)) != positions.size())
               throw py::value_error("values must have the shape (rows, len(positions)); got " +
                                     py::str(values.attr("shape")).cast<std::string>());
             const GilReleased release;
             test.test_values(positions, values.data());
           })
      .def("finish", [](BoundExposureTest& test, const std::vector<std::string>& suffixes,
                        const std::vector<std::size_t>& positions, std::size_t column_count) {
        ExposureResult result;
        {
          const GilReleased release;
          result = test.finish();
        }
        return py::make_tuple(result.summary,
                              tabulate_columns(result, suffixes, positions, column_count));
      });
}
