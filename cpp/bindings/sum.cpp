// Converts arrays, releases the GIL, and fits and evaluates sums of tables.
#include "sum.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <juntas/sum.hpp>
#include <string>

#include "arrays.hpp"
#include "execution.hpp"
#include "gil.hpp"

namespace py = pybind11;
using namespace py::literals;
using juntas::SumAxis, juntas::SumData, juntas::SumModel, juntas::SumTable;
using juntas::bindings::GilReleased, juntas::bindings::to_array, juntas::bindings::to_vector;

namespace {

using Doubles = juntas::bindings::Array<double>;

// In the order of juntas::SumFeature.
const std::vector<std::string> kFeatureNames{"value", "weekday", "day_of_year", "hour"};

template <auto add, class... Options>
void add_sum_column(SumData& data, const Doubles& values, Options... options) {
  if (static_cast<std::size_t>(values.size()) != data.rows())
    throw py::value_error("the column has " + std::to_string(values.size()) + " values; expected " +
                          std::to_string(data.rows()));
  const double* column = values.data();
  const GilReleased released;
  (data.*add)(column, options...);
}

// `positions` has the position in the user's table of each column of the SumData.
py::dict export_table(const SumTable& table, std::size_t output_count,
                      const std::vector<int>& positions) {
  py::list axes;
  for (const SumAxis& axis : table.axes)
    axes.append(py::dict("position"_a = positions.at(axis.column), "label_count"_a = axis.labels,
                         "cuts"_a = to_array(axis.cuts), "has_missing"_a = axis.missing,
                         "label_levels"_a = axis.label_levels,
                         "feature"_a = kFeatureNames[static_cast<int>(axis.feature)]));
  const auto to_matrix = [&](const std::vector<double>& values) {
    return Doubles({values.size() / output_count, output_count}, values.data());
  };
  return py::dict("axes"_a = axes, "row_counts"_a = to_array(table.rows),
                  "effects"_a = to_matrix(table.effects), "slopes"_a = to_matrix(table.slopes),
                  "lows"_a = to_array(table.lows), "highs"_a = to_array(table.highs),
                  "importance"_a = table.importance, "errors"_a = to_matrix(table.errors),
                  "slope_errors"_a = to_matrix(table.slope_errors),
                  "centres"_a = to_array(table.centres), "density"_a = to_array(table.density),
                  "density_edges"_a = to_array(table.density_edges));
}

std::vector<double> read_doubles(py::handle source, const char* attribute) {
  return to_vector(source.attr(attribute).cast<Doubles>());
}

template <class T>
int find_index(const std::vector<T>& items, const T& item) {
  return static_cast<int>(std::find(items.begin(), items.end(), item) - items.begin());
}

// `terms` have the attributes that export_table() names. The model's columns are `positions`.
SumModel import_model(const Doubles& intercepts, const py::iterable& terms,
                      const std::vector<int>& positions) {
  SumModel model{to_vector(intercepts), {}};
  for (const py::handle term : terms) {
    SumTable& table = model.tables.emplace_back();
    for (const py::handle axis : term.attr("axes"))
      table.axes.push_back({find_index(positions, axis.attr("position").cast<int>()),
                            axis.attr("label_count").cast<int>(), read_doubles(axis, "cuts"),
                            axis.attr("has_missing").cast<bool>(),
                            axis.attr("label_levels").cast<std::vector<int>>(),
                            static_cast<juntas::SumFeature>(find_index(
                                kFeatureNames, axis.attr("feature").cast<std::string>()))});
    table.rows = read_doubles(term, "row_counts");
    table.effects = read_doubles(term, "effects");
    table.slopes = read_doubles(term, "slopes");
    table.lows = read_doubles(term, "lows");
    table.highs = read_doubles(term, "highs");
  }
  return model;
}

// `values` is columns by rows. Returns the sums, or the effects of one table, as rows by outputs.
Doubles evaluate_model(const SumModel& model, const Doubles& values,
                       std::optional<std::size_t> table_index) {
  const auto row_count = static_cast<std::size_t>(values.unchecked<2>().shape(1));
  std::vector<const double*> columns;
  for (py::ssize_t column = 0; column < values.shape(0); ++column)
    columns.push_back(values.data() + column * row_count);
  Doubles result({row_count, model.intercepts.size()});
  double* out = result.mutable_data();
  {
    const GilReleased released;
    if (table_index) {
      model.evaluate_table(*table_index, columns, row_count, out);
    } else {
      const std::vector<double> sums = model.predict(columns, row_count);
      std::copy(sums.begin(), sums.end(), out);
    }
  }
  return result;
}

// Each item of `columns` has the fields of a SqlColumn.
std::string format_model_sql(const SumModel& model, const std::vector<py::tuple>& columns,
                             std::size_t output) {
  std::vector<juntas::SqlColumn> converted;
  for (const py::tuple& column : columns)
    converted.push_back({column[0].cast<std::string>(), column[1].cast<bool>(),
                         column[2].cast<std::vector<std::string>>(), column[3].cast<int>(),
                         column[4].cast<int>()});
  return model.format_sql(converted, output);
}

py::tuple fit_and_export(const SumData& data, const std::vector<int>& positions, int max_k,
                         bool compact, std::uint64_t seed, const juntas::Execution& execution,
                         double tweedie_power, const std::vector<int>& monotonic) {
  SumModel model;
  {
    const GilReleased released;
    model = juntas::fit_sum(data, {max_k, compact, seed, execution, tweedie_power, monotonic});
  }
  py::list tables;
  for (const SumTable& table : model.tables)
    tables.append(export_table(table, model.intercepts.size(), positions));
  return py::make_tuple(to_array(model.intercepts), tables, model.outlier_count);
}

}  // namespace

void bind_sum(py::module_& m) {
  m.attr("MAX_SUM_LABELS") = juntas::kMaxSumLabels;
  m.attr("MAX_SUM_K") = juntas::kMaxSumK;
  m.attr("MAX_SUM_CLASSES") = juntas::kMaxSumClasses;
  py::class_<SumData>(m, "SumData")
      .def(py::init([](const juntas::Target& target, const Doubles& relative_weights) {
        return SumData(target, to_vector(relative_weights));
      }))
      .def("add_numbers", &add_sum_column<&SumData::add_numbers, int>, "values"_a, "min_rows"_a = 3)
      .def("add_labels", &add_sum_column<&SumData::add_labels>)
      .def("add_dates", &add_sum_column<&SumData::add_dates>)
      .def("set_groups",
           [](SumData& data, const juntas::bindings::Array<std::uint64_t>& identifiers) {
             data.set_groups(to_vector(identifiers));
           })
      .def("set_offsets",
           [](SumData& data, const Doubles& offsets) { data.set_offsets(to_vector(offsets)); });
  py::class_<SumModel>(m, "SumModel")
      .def(py::init(&import_model))
      .def("evaluate", &evaluate_model, "values"_a, "table_index"_a = py::none())
      .def("format_sql", &format_model_sql);
  m.def("learn_cuts", &juntas::learn_cuts, py::call_guard<GilReleased>());
  m.def("fit_sum", &fit_and_export, "data"_a, "positions"_a, "max_k"_a, "compact"_a, "seed"_a,
        "threads"_a, "tweedie_power"_a = 0, "monotonic"_a = std::vector<int>());
}
