// Python stores a table in a dataclass with the fields of the C++ struct, in the same order.
#include "predictor.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <juntas/juntas.hpp>

#include "arrays.hpp"
#include "execution.hpp"
#include "gil.hpp"

namespace py = pybind11;
using namespace juntas::bindings;

namespace {

using juntas::CellTotals, juntas::ClassTable, juntas::LevelMatrix, juntas::MeanTable;

template <class T>
std::vector<T> read_vector(py::handle record, const char* name) {
  return to_vector(record.attr(name).cast<Array<T>>());
}

// Moves `values` into an array of the given shape.
template <class T>
Array<T> move_to_array(std::vector<T> values, std::vector<std::size_t> shape) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* data) { delete static_cast<std::vector<T>*>(data); });
  return Array<T>(std::move(shape), owned->data(), owner);
}

// `levels` is [column][item].
LevelMatrix read_levels(const Array<std::int16_t>& levels) {
  const auto view = levels.unchecked<2>();
  LevelMatrix matrix{static_cast<std::size_t>(view.shape(1))};
  for (py::ssize_t column = 0; column < view.shape(0); ++column)
    matrix.columns.emplace_back(view.data(column, 0), view.data(column, 0) + view.shape(1));
  return matrix;
}

CellTotals read_cells(py::handle cells) {
  const auto sums = cells.attr("sums").cast<Array<double>>();
  return {read_levels(cells.attr("levels").cast<Array<std::int16_t>>()),
          static_cast<std::size_t>(sums.shape(1)), to_vector(sums)};
}

ClassTable read_class_table(py::handle table) {
  return {read_cells(table.attr("cells")), read_vector<std::int32_t>(table, "predictions"),
          read_vector<double>(table, "probabilities"), table.attr("uses_votes").cast<bool>()};
}

MeanTable read_mean_table(py::handle table) {
  return {read_cells(table.attr("cells")), read_vector<double>(table, "predictions"),
          table.attr("mean").cast<double>(), table.attr("spread").cast<double>(),
          table.attr("uses_votes").cast<bool>()};
}

py::tuple write_cells(CellTotals cells) {
  Array<std::int16_t> levels({cells.levels.columns.size(), cells.size()});
  std::int16_t* out = levels.mutable_data();
  for (const auto& column : cells.levels.columns)
    out = std::copy(column.begin(), column.end(), out);
  return py::make_tuple(levels, move_to_array(std::move(cells.sums), {cells.size(), cells.width}));
}

std::vector<double> read_weights(const std::optional<Array<double>>& weights) {
  return weights ? to_vector(*weights) : std::vector<double>();
}

// Calls `function` without the GIL, with an Execution that checks for Ctrl-C as its last argument.
template <class Function, class... Arguments>
auto call_without_gil(Function function, const Arguments&... arguments) {
  const GilReleased release;
  return function(arguments..., juntas::Execution{1, SignalCheck()});
}

void bind_class_table(py::module_& m) {
  using Weights = std::optional<Array<double>>;
  m.def("count_classes", [](const Array<std::int16_t>& levels, const Array<std::int32_t>& labels,
                            const Weights& weights, int class_count) {
    const juntas::Target target{to_vector(labels), {}, read_weights(weights)};
    return write_cells(juntas::count_classes(read_levels(levels), target, class_count));
  });
  m.def("fit_class_table", [](const Array<std::int16_t>& levels, const Array<std::int32_t>& labels,
                              const Weights& weights, int class_count) {
    const juntas::Target target{to_vector(labels), {}, read_weights(weights)};
    ClassTable table =
        call_without_gil(juntas::fit_class_table, read_levels(levels), target, class_count);
    const auto probabilities =
        move_to_array(std::move(table.probabilities), {table.cells.size(), table.cells.width});
    const std::vector<std::int64_t> predictions(table.predictions.begin(), table.predictions.end());
    return py::make_tuple(write_cells(std::move(table.cells)), to_array(predictions), probabilities,
                          table.uses_votes);
  });
  m.def("predict_classes", [](py::handle table, const Array<std::int16_t>& levels) {
    const LevelMatrix rows = read_levels(levels);
    return move_to_array(call_without_gil(juntas::predict_classes, read_class_table(table), rows),
                         {rows.item_count});
  });
  m.def("predict_probabilities", [](py::handle stored, const Array<std::int16_t>& levels) {
    const ClassTable table = read_class_table(stored);
    const LevelMatrix rows = read_levels(levels);
    return move_to_array(call_without_gil(juntas::predict_probabilities, table, rows),
                         {rows.item_count, table.cells.width});
  });
}

void bind_mean_table(py::module_& m) {
  m.def("fit_mean_table", [](const Array<std::int16_t>& levels, const Array<double>& values,
                             const std::optional<Array<double>>& weights, bool clips_outliers) {
    const LevelMatrix rows = read_levels(levels);
    juntas::Target target{{}, to_vector(values), read_weights(weights)};
    if (clips_outliers) {
      const GilReleased release;
      juntas::clip_outliers(rows, target);
    }
    MeanTable table = call_without_gil(juntas::fit_mean_table, rows, target);
    return py::make_tuple(write_cells(std::move(table.cells)), to_array(table.predictions),
                          table.mean, table.spread, table.uses_votes);
  });
  m.def("predict_means", [](py::handle table, const Array<std::int16_t>& levels) {
    const LevelMatrix rows = read_levels(levels);
    return move_to_array(call_without_gil(juntas::predict_means, read_mean_table(table), rows),
                         {rows.item_count});
  });
  m.def("merge_similar_means", [](py::handle table) {
    return to_array(juntas::merge_similar_means(read_mean_table(table)));
  });
}

void bind_table_summaries(py::module_& m) {
  m.def("make_rules", [](const Array<std::int16_t>& cells, const Array<double>& weights,
                         const Array<double>& outcomes, const std::vector<int>& level_counts) {
    py::list rules;
    for (const juntas::Rule& rule :
         call_without_gil(juntas::make_rules, read_levels(cells), to_vector(weights),
                          to_vector(outcomes), level_counts)) {
      py::list conditions;
      for (const auto& [column, levels] : rule.conditions)
        conditions.append(py::make_tuple(column, py::tuple(py::cast(levels))));
      rules.append(py::make_tuple(conditions, rule.outcome));
    }
    return rules;
  });
  m.def("compute_class_ablation", [](py::handle counts) {
    const auto [order, errors, balanced_errors] = juntas::compute_ablation(read_cells(counts));
    return py::make_tuple(order, errors, balanced_errors);
  });
  m.def("compute_mean_ablation", [](py::handle table) {
    const juntas::Ablation ablation = juntas::compute_ablation(read_mean_table(table));
    return py::make_tuple(ablation.order, ablation.errors);
  });
  m.def("compute_error_upper_bound", &juntas::compute_error_upper_bound);
  m.def("compute_error_lower_bound", &juntas::compute_error_lower_bound);
}

}  // namespace

void bind_predictor(py::module_& module) {
  bind_class_table(module);
  bind_mean_table(module);
  bind_table_summaries(module);
}
