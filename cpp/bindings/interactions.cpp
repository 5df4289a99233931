#include "interactions.hpp"

#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include <juntas/juntas.hpp>
#include <utility>

#include "arrays.hpp"
#include "gil.hpp"

namespace py = pybind11;
using namespace juntas;
using namespace juntas::bindings;

namespace {

bool poll_for_interrupt(double, double) {
  GilReleased::poll();
  return true;
}

void bind_options(py::module_& m) {
  m.attr("MAX_COVARIATES") = kMaxCovariates;
  m.attr("MAX_KINSHIP_ROWS") = kMaxKinshipRows;
  m.attr("FAMILY_WISE_ERROR") = kFamilyWiseError;
  py::class_<Between>(m, "Between").def(py::init<std::vector<int>, std::vector<int>>());
  py::class_<InteractionScan>(m, "InteractionScan")
      .def(py::init<std::vector<bool>, double>())
      .def_readonly("max_p", &InteractionScan::max_p);
  py::enum_<InteractionScale>(m, "InteractionScale")
      .value("auto", InteractionScale::automatic)
      .value("raw", InteractionScale::raw)
      .value("rank", InteractionScale::rank);
  py::class_<KinshipCache>(m, "KinshipCache").def(py::init<>());
  py::class_<InteractionOptions>(m, "InteractionOptions")
      .def(py::init<>())
      .def_readwrite("k", &InteractionOptions::k)
      .def_readwrite("top", &InteractionOptions::top)
      .def_readwrite("max_p", &InteractionOptions::max_p)
      .def_readwrite("scale", &InteractionOptions::scale)
      .def_readwrite("only_covariates", &InteractionOptions::only_covariates)
      .def_readwrite("ordered", &InteractionOptions::ordered)
      .def("set_dosage_reader",
           [](InteractionOptions& options, std::function<Array<double>(int)> read_dosages) {
             options.read_dosages = [read_dosages](int position) {
               const py::gil_scoped_acquire gil;
               return to_vector(read_dosages(position));
             };
           })
      .def_readwrite("sexes", &InteractionOptions::sexes)
      .def_readwrite("background_ordered", &InteractionOptions::background_ordered)
      .def_readwrite("legacy_baseline", &InteractionOptions::legacy_baseline)
      .def_readwrite("between", &InteractionOptions::between)
      .def_readwrite("loci", &InteractionOptions::loci)
      .def_readwrite("min_distance", &InteractionOptions::min_distance)
      .def_readwrite("subsets", &InteractionOptions::subsets)
      .def_readwrite("target_count", &InteractionOptions::target_count)
      .def_readwrite("permutations", &InteractionOptions::permutations)
      .def_readwrite("kinship_cache", &InteractionOptions::kinship_cache)
      .def_readwrite("seed", &InteractionOptions::seed)
      .def("set_kinship", [](InteractionOptions& options,
                             const Array<float>& matrix) { options.kinship = to_vector(matrix); })
      .def_readwrite("threads", &InteractionOptions::threads);
}

void bind_results(py::module_& m) {
  py::class_<ClassicalTest>(m, "ClassicalTest")
      .def_readonly("statistic", &ClassicalTest::statistic)
      .def_readonly("df", &ClassicalTest::df)
      .def_readonly("log_p", &ClassicalTest::log_p);
  py::enum_<LimitingTest>(m, "LimitingTest")
      .value("none", LimitingTest::none)
      .value("score", LimitingTest::score)
      .value("likelihood_ratio", LimitingTest::likelihood_ratio)
      .value("permutation", LimitingTest::permutation)
      .value("separation", LimitingTest::separation)
      .value("rank", LimitingTest::rank)
      .value("raw", LimitingTest::raw)
      .value("unequal_variances", LimitingTest::unequal_variances)
      .value("linkage", LimitingTest::linkage)
      .value("inflation", LimitingTest::inflation);
  py::class_<CovariateOutlier>(m, "CovariateOutlier")
      .def_readonly("row", &CovariateOutlier::row)
      .def_readonly("covariate", &CovariateOutlier::covariate)
      .def_readonly("value", &CovariateOutlier::value);
  py::class_<Interaction>(m, "Interaction")
      .def(py::init<>())
      .def_readonly("columns", &Interaction::columns)
      .def_readonly("log_p", &Interaction::log_p)
      .def_readonly("is_significant", &Interaction::is_significant)
      .def_readonly("is_by_product", &Interaction::is_by_product)
      .def_readonly("limited_by", &Interaction::limited_by)
      .def_readonly("product", &Interaction::product)
      .def_readonly("general", &Interaction::general)
      .def_readonly("effect", &Interaction::effect)
      .def_readonly("effect_low", &Interaction::effect_low)
      .def_readonly("effect_high", &Interaction::effect_high)
      .def_readonly("standard_error", &Interaction::standard_error)
      .def_readonly("rows", &Interaction::rows)
      .def_readonly("proxies", &Interaction::proxies)
      .def_readonly("spans", &Interaction::spans);
  py::class_<InteractionResult>(m, "InteractionResult")
      .def_readonly("best", &InteractionResult::best)
      .def_readonly("subsets", &InteractionResult::subsets)
      .def_readonly("threshold", &InteractionResult::threshold)
      .def_readonly("permutations", &InteractionResult::permutations)
      .def_readonly("sampled_log_p", &InteractionResult::sampled_log_p)
      .def_readonly("inflation", &InteractionResult::inflation)
      .def_readonly("correction", &InteractionResult::correction)
      .def_readonly("populations", &InteractionResult::populations)
      .def_readonly("has_sex", &InteractionResult::has_sex)
      .def_readonly("is_perfect_fit", &InteractionResult::is_perfect_fit)
      .def_readonly("is_rescan_pending", &InteractionResult::is_rescan_pending)
      .def_readonly("duplicate_rows", &InteractionResult::duplicate_rows)
      .def_readonly("outliers", &InteractionResult::outliers)
      .def_readonly("main_effects", &InteractionResult::main_effects)
      .def_readonly("polygenic_share", &InteractionResult::polygenic_share);
}

}  // namespace

void bind_interactions(py::module_& m) {
  bind_options(m);
  bind_results(m);
  py::class_<InteractionTest>(m, "InteractionTest")
      .def(py::init([](const PackedSamples& samples, const Target& target,
                       const std::vector<Array<double>>& covariates, const Array<double>& offset,
                       InteractionOptions options, const PackedSamples* background) {
             options.background = background;
             for (const Array<double>& covariate : covariates)
               options.covariates.push_back(to_vector(covariate));
             options.offset = to_vector(offset);
             options.on_progress = poll_for_interrupt;
             const GilReleased release;
             return std::make_unique<InteractionTest>(samples, target, std::move(options));
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 7>())
      .def("screening_values",
           [](const InteractionTest& test) { return to_array(test.screening_target().values); })
      .def("scan_options", &InteractionTest::scan_options)
      .def("permute_values",
           [](const InteractionTest& test) {
             std::vector<Target> targets;
             {
               const GilReleased release;
               targets = test.make_permuted_targets();
             }
             py::list arrays;
             for (Target& target : targets)
               arrays.append(to_array(std::exchange(target.values, {})));
             return arrays;
           })
      .def("make_permutation_options", &InteractionTest::make_permutation_options)
      .def("refit_permutations",
           [](InteractionTest& test, const Array<std::int64_t>& rows, std::size_t completed_count) {
             const std::vector<Lead> leads = to_leads(rows);
             const GilReleased release;
             test.refit_permutations(leads, completed_count);
           })
      .def("refit",
           [](InteractionTest& test, const Array<std::int64_t>& rows, bool needs_rescoring) {
             const std::vector<Lead> leads = to_leads(rows);
             const GilReleased release;
             return test.refit(needs_rescoring ? test.rescore_leads(leads) : leads);
           })
      .def("finish", [](InteractionTest& test) {
        const GilReleased release;
        return test.finish();
      });
  m.def("interacts", [](const PackedSamples& samples, const Target& target,
                        const std::vector<std::vector<int>>& subsets, SearchOptions options,
                        const Array<double>& relative_weights,
                        const Array<double>& duplicate_weights, const std::vector<bool>& ordered) {
    const Sampling sampling{to_vector(relative_weights), to_vector(duplicate_weights)};
    options.on_progress = poll_for_interrupt;
    const GilReleased release;
    return interacts(samples, target, subsets, options, sampling, ordered);
  });
}
