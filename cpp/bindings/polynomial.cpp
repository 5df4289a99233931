// Bindings of the polynomial API. Each converts its arguments, releases the GIL and calls the core.
#include "polynomial.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <juntas/juntas.hpp>

#include "arrays.hpp"
#include "execution.hpp"
#include "gil.hpp"

namespace py = pybind11;
using namespace py::literals;
using juntas::Design;
using juntas::Execution;
using juntas::Matrix;
using juntas::MemoryBudget;
using juntas::PolynomialFit;
using juntas::Regression;
using juntas::Terms;
using juntas::Variables;
using juntas::bindings::Array;
using juntas::bindings::GilReleased;
using juntas::bindings::to_vector;

namespace {

// In the order of the enumerators.
constexpr const char* kSolverNames[] = {"auto", "primal", "dual", "iterative"};
constexpr const char* kLinkNames[] = {"identity", "sigmoid", "auto"};

template <class Enum, std::size_t Count>
Enum parse_enumerator(const std::string& name, const char* const (&names)[Count]) {
  const auto match = std::find(names, names + Count, name);
  if (match == names + Count) throw std::invalid_argument("unknown solver or link '" + name + "'");
  return static_cast<Enum>(match - names);
}
juntas::Solver parse_solver(const std::string& name) {
  return parse_enumerator<juntas::Solver>(name, kSolverNames);
}
juntas::Link parse_link(const std::string& name) {
  return parse_enumerator<juntas::Link>(name, kLinkNames);
}

}  // namespace

namespace pybind11::detail {

// A matrix is copied from Python, and moved to Python.
template <>
struct type_caster<Matrix> {
  PYBIND11_TYPE_CASTER(Matrix, const_name("numpy.ndarray"));
  using Array = array_t<double, array::f_style | array::forcecast>;

  bool load(handle source, bool) {
    const Array values = Array::ensure(source);
    if (!values || values.ndim() != 2) return false;
    value = Matrix(values.data(), values.shape(0), values.shape(1));
    return true;
  }
  static handle cast(Matrix&& matrix, return_value_policy, handle) {
    auto* owned = new Matrix(std::move(matrix));
    const capsule owner(owned, [](void* data) { delete static_cast<Matrix*>(data); });
    return Array({owned->rows(), owned->columns()}, owned->column(0), owner).release();
  }
};

template <>
struct type_caster<Terms> {
  PYBIND11_TYPE_CASTER(Terms, const_name("numpy.ndarray"));
  using Array = array_t<std::int32_t, array::c_style | array::forcecast>;

  bool load(handle source, bool) {
    const Array factors = Array::ensure(source);
    if (!factors || factors.ndim() != 2 || factors.shape(1) == 0) return false;
    value = {static_cast<int>(factors.shape(1)), {factors.data(), factors.data() + factors.size()}};
    return true;
  }
  static handle cast(const Terms& terms, return_value_policy, handle) {
    return Array({terms.size(), static_cast<std::size_t>(terms.width)}, terms.factors.data())
        .release();
  }
};

// A fit is read from an object with these attributes, and returned as a dict with these keys.
template <>
struct type_caster<PolynomialFit> {
  PYBIND11_TYPE_CASTER(PolynomialFit, const_name("Solution"));

  bool load(handle source, bool) {
    value = {source.attr("weights").cast<Matrix>(),
             source.attr("intercepts").cast<std::vector<double>>(),
             source.attr("is_kernel").cast<bool>(),
             source.attr("limits").cast<decltype(value.limits)>(),
             source.attr("alpha").cast<double>(),
             parse_solver(source.attr("solver").cast<std::string>()),
             source.attr("held_out_r2").cast<std::optional<double>>()};
    return true;
  }
  static handle cast(PolynomialFit&& fit, return_value_policy, handle) {
    return dict("weights"_a = std::move(fit.weights),
                "intercepts"_a = juntas::bindings::to_array(fit.intercepts),
                "is_kernel"_a = fit.is_kernel, "limits"_a = fit.limits, "alpha"_a = fit.ridge,
                "solver"_a = kSolverNames[static_cast<int>(fit.solver)],
                "held_out_r2"_a = fit.held_out_r2, "converged"_a = fit.converged)
        .release();
  }
};

}  // namespace pybind11::detail

namespace {

// Calls `solver(matrix, threads)`, which overwrites the matrix and returns the eigenvalues.
juntas::Eigensolver wrap_eigensolver(py::handle solver, int threads) {
  return [solver, threads](Matrix& matrix) {
    const py::gil_scoped_acquire gil;
    const py::array_t<double, py::array::f_style> view({matrix.rows(), matrix.columns()},
                                                       matrix.column(0), solver);
    return to_vector(solver(view, threads).cast<Array<double>>());
  };
}

Regression create_regression(const Variables& variables, int degree, std::optional<Terms> terms,
                             Matrix targets, const std::optional<Array<double>>& weights,
                             bool has_known_errors, const Variables* gram_rows,
                             const MemoryBudget& budget, py::handle eigensolver,
                             const Execution& execution) {
  juntas::RegressionOptions options{weights ? to_vector(*weights) : std::vector<double>(),
                                    has_known_errors,
                                    gram_rows,
                                    {},
                                    budget,
                                    wrap_eigensolver(eigensolver, execution.threads),
                                    execution};
  if (!terms) return {variables, degree, std::move(targets), std::move(options)};
  return {Design(variables, std::move(*terms)), std::move(targets), std::move(options)};
}

void bind_regression(py::module_& m) {
  const py::call_guard<GilReleased> released;
  py::class_<MemoryBudget>(m, "MemoryBudget")
      .def(py::init<double>())
      .def_readonly("max_bytes", &MemoryBudget::max_bytes)
      .def("fits_matrices", &MemoryBudget::fits_matrices)
      .def("fits_terms", &MemoryBudget::fits_terms)
      .def("require_matrices", &MemoryBudget::require_matrices)
      .def("require_terms", &MemoryBudget::require_terms);

  py::class_<Regression>(m, "Regression")
      .def(py::init(&create_regression), py::keep_alive<1, 2>(), py::keep_alive<1, 8>(),
           py::keep_alive<1, 10>())
      .def(
          "fit",
          [](const Regression& regression, std::optional<double> ridge, const std::string& link,
             const std::string& solver) {
            return juntas::fit_polynomial(regression,
                                          {ridge, parse_link(link), parse_solver(solver)});
          },
          released)
      .def("compute_coefficients", &juntas::compute_coefficients, released)
      .def("compute_latent_values", &juntas::compute_latent_values, released)
      .def("compute_min_eigenvalue", &juntas::compute_min_eigenvalue, released)
      .def("find_replicate_groups", &juntas::find_replicate_groups, released)
      .def("compute_variance_by_degree", &juntas::compute_variance_by_degree, released)
      .def("compute_influence", &juntas::compute_influence, released)
      .def(
          "decompose_variance",
          [](const Regression& regression, const PolynomialFit& fit, std::optional<double> ridge,
             bool validate) {
            const auto result = juntas::decompose_variance(regression, fit, ridge, validate);
            return std::tuple(result.variance, result.influence, result.held_out_r2,
                              result.converged);
          },
          released)
      .def("compute_standard_errors",
           py::overload_cast<const Regression&, const PolynomialFit&>(
               &juntas::compute_standard_errors),
           released)
      .def(
          "compute_combination_errors",
          [](const Regression& regression, const PolynomialFit& fit,
             const Array<std::size_t>& offsets, const Array<std::int32_t>& terms,
             const Array<double>& weights, bool assumes_min_norm) {
            return juntas::compute_standard_errors(
                regression, fit, {to_vector(offsets), to_vector(terms), to_vector(weights)},
                assumes_min_norm);
          },
          released);
  m.def("moderate_standard_errors",
        [](const Array<double>& errors, const Array<double>& residuals) {
          return juntas::bindings::to_array(
              juntas::moderate_standard_errors(to_vector(errors), to_vector(residuals)));
        });
  m.def("substitute_variables", [](const Terms& terms, const std::vector<juntas::AffineForm>& forms,
                                   const MemoryBudget& budget, const Execution& execution) {
    const auto [new_terms, rows] = [&] {
      const GilReleased release;
      return juntas::substitute_variables(terms, forms, budget, execution);
    }();
    using juntas::bindings::to_array;
    return py::make_tuple(new_terms, py::make_tuple(to_array(rows.weights), to_array(rows.terms),
                                                    to_array(rows.offsets)));
  });
  m.def(
      "find_best_threshold",
      [](const Matrix& fits, const Matrix& signs, const std::optional<Array<double>>& weights) {
        return juntas::find_best_threshold(fits, signs,
                                           weights ? to_vector(*weights) : std::vector<double>());
      },
      "fits"_a, "signs"_a, "weights"_a = py::none());
  m.def("find_inlier_range", [](const Array<double>& values, bool is_target) {
    return juntas::find_inlier_range(to_vector(values), is_target);
  });
}

}  // namespace

void bind_fourier(py::module_& m) {
  const py::call_guard<GilReleased> released;

  py::class_<Variables>(m, "Variables")
      .def(py::init<std::size_t>(), "rows"_a)
      .def("add_sign", &Variables::add_sign)
      .def("add_indicators", &Variables::add_indicators)
      .def("add_real",
           [](Variables& variables, const py::array_t<double, py::array::c_style>& values,
              bool mark_missing) {
             variables.add_real({values.data(), values.data() + values.size()}, mark_missing);
           })
      .def_property_readonly("rows", &Variables::rows);
  m.def("count_terms", &juntas::count_terms);
  m.def("all_terms", &juntas::all_terms, released);
  m.def("polynomial_kernel", &juntas::polynomial_kernel, released);
  m.def("greedy_terms", &juntas::greedy_terms, released);

  py::class_<Design>(m, "Design")
      .def(py::init<const Variables&, Terms>(), py::keep_alive<1, 2>())
      .def_property_readonly("rows", &Design::rows)
      .def_property_readonly("size", &Design::size)

      .def("values", &Design::values, released)
      .def("times", &Design::times, released)
      .def("transposed_times", &Design::transposed_times, released)
      .def("gram", &Design::gram, released);

  bind_regression(m);

  m.def(
      "extend_basis",
      [](const Variables& variables, const Terms& kept, const Matrix& coefficients,
         const Terms& candidates, double epsilon, const Execution& execution) {
        juntas::GramSchmidt basis(variables, kept, coefficients, epsilon, execution);
        std::vector<bool> is_kept = basis.extend(candidates, execution);
        return std::pair(std::move(is_kept), basis.coefficients());
      },
      released);
}
