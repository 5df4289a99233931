// Converts arrays, releases the GIL and calls the core.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <climits>
#include <juntas/juntas.hpp>

#include "arrays.hpp"
#include "exposure.hpp"
#include "genotypes.hpp"
#include "gil.hpp"
#include "interactions.hpp"
#include "polynomial.hpp"
#include "predictor.hpp"
#include "sum.hpp"
#include "verdict.hpp"

namespace py = pybind11;
using namespace py::literals;
using namespace juntas::bindings;

namespace {

void append_columns(juntas::PackedSamples& samples, const py::array_t<std::uint8_t, 0>& values,
                    int threads, int missing) {
  const auto view = values.unchecked<2>();
  const juntas::ByteMatrix matrix{values.data(),
                                  static_cast<std::size_t>(view.shape(0)),
                                  static_cast<std::size_t>(view.shape(1)),
                                  values.strides(0),
                                  values.strides(1),
                                  missing};
  const GilReleased release;
  samples.append_columns(matrix, threads);
}

std::vector<int> get_level_counts(const juntas::PackedSamples& samples) {
  std::vector<int> counts;
  for (int c = 0; c < samples.columns(); ++c) counts.push_back(samples.column(c).levels());
  return counts;
}

// Returns everything about a column that affects a search: has_missing and the bytes of its planes.
py::tuple describe_column(const juntas::PackedSamples& samples, int position) {
  if (position < 0 || position >= samples.columns()) throw py::index_error();
  const juntas::PackedColumn& column = samples.column(position);
  return py::make_tuple(column.has_missing(),
                        py::bytes(reinterpret_cast<const char*>(column.plane(0)),
                                  8 * column.planes() * column.words()));
}

// Calls the core without the GIL, reacquiring it only to report progress and check for Ctrl-C.
template <class Call>
auto call_interruptibly(const py::object& on_progress, Call call) {
  const juntas::ProgressCallback callback = [&](double, double) {
    GilReleased::poll(on_progress);
    return true;
  };
  const GilReleased release;
  return call(callback);
}

void bind_resumable(py::module_& m) {
  using Search = juntas::ResumableSearch;
  // Passing arrays instead of a Target avoids one copy of the data.
  using TargetArrays = std::tuple<Array<std::int32_t>, Array<double>, Array<double>>;
  using Unlocked = py::call_guard<GilReleased>;
  py::class_<Search>(m, "ResumableSearch")
      .def(
          py::init([](const juntas::PackedSamples& samples, const std::vector<TargetArrays>& arrays,
                      juntas::SearchOptions options, int tile_side) {
            std::vector<juntas::Target> targets;
            for (const auto& [labels, values, weights] : arrays)
              targets.push_back({to_vector(labels), to_vector(values), to_vector(weights)});
            const GilReleased release;
            return std::make_unique<Search>(samples, std::move(targets), std::move(options),
                                            tile_side);
          }),
          py::keep_alive<1, 2>())
      .def_property_readonly("passes", &Search::passes)
      .def_property_readonly("subsets", &Search::subsets)
      .def_property_readonly("tile_side", &Search::tile_side)
      .def_property_readonly("device", &Search::device)
      .def_property_readonly("min_rows", &Search::min_rows)
      .def_property_readonly("ranked", &Search::ranked)
      .def("bytes", &Search::bytes, Unlocked())
      .def("gaps", &Search::gaps)
      .def("run",
           [](Search& search, const juntas::Stretch& range, const py::object& on_progress) {
             call_interruptibly(on_progress,
                                [&](const auto& callback) { search.run(range, callback); });
           })
      .def_property_readonly("batch", &Search::batch)
      .def("run_together",
           [](Search& search, const juntas::Stretch& range, std::size_t count) {
             call_interruptibly(py::none(), [&](const auto& callback) {
               search.run_together(range, count, callback);
             });
           })
      .def("explore",
           [](Search& search, double seconds, double speedup, const py::object& on_progress,
              bool is_resumed) {
             const auto [has_run, fraction] =
                 call_interruptibly(on_progress, [&](const auto& callback) {
                   return search.explore(seconds, speedup, callback, is_resumed);
                 });
             return std::pair(has_run, fraction);
           })
      .def("collide",
           [](Search& search, double seconds, std::uint64_t stream, double speedup,
              const py::object& on_progress) {
             return call_interruptibly(on_progress, [&](const auto& callback) {
               return search.collide(seconds, stream, speedup, callback);
             });
           })
      .def("hazards", &Search::hazards)
      .def("add_hazards", &Search::add_hazards)
      .def("noise_in_reach",
           [](const Search& search, double seconds, double coverage) {
             return call_interruptibly(py::none(), [&](const auto& callback) {
               return search.noise_in_reach(seconds, coverage, callback);
             });
           })
      .def("fill_empty_lists", &Search::fill_empty_lists, Unlocked())
      .def("coverage", &Search::coverage)
      .def("findings",
           [](const Search& search, std::size_t first, std::size_t end) {
             const juntas::Findings result = search.findings(first, end);
             return py::make_tuple(result.done, to_rows(result.leads));
           })
      .def("absorb",
           [](Search& search, std::vector<juntas::Stretch> done, const Array<std::int64_t>& leads) {
             search.absorb({std::move(done), to_leads(leads)});
           })
      .def("offer",
           [](Search& search, const Array<std::int64_t>& leads) { search.offer(to_leads(leads)); })
      .def("results", [](const Search& search, std::size_t max_count) {
        return call_interruptibly(
            py::none(), [&](const auto& callback) { return search.results(callback, max_count); });
      });
  py::class_<juntas::Standing>(m, "Standing")
      .def_readonly("index", &juntas::Standing::index)
      .def_readonly("first_tied", &juntas::Standing::first_tied)
      .def_readonly("p_value", &juntas::Standing::p_value);
  m.def("merge", [](const Array<std::int64_t>& leads,
                    const std::vector<Array<std::int64_t>>& permutation_keys, std::size_t top) {
    std::vector<std::vector<std::int64_t>> shard_keys;
    for (const Array<std::int64_t>& keys : permutation_keys) shard_keys.push_back(to_vector(keys));
    return juntas::merge(to_leads(leads), shard_keys, top);
  });
}

void bind_criteria(py::module_& m) {
  using juntas::Criterion, juntas::traits_of;
  using Traits = juntas::CriterionTraits;
  py::enum_<Criterion> criteria(m, "Criterion");
  for (const Criterion criterion : juntas::criteria())
    criteria.value(traits_of(criterion).name, criterion);
  criteria
      .def_property_readonly(
          "is_numeric", [](Criterion c) { return traits_of(c).needs == Traits::Needs::values; })
      .def_property_readonly(
          "higher_is_better",
          [](Criterion c) { return traits_of(c).better == Traits::Better::higher; })
      .def_property_readonly("score_format", [](Criterion c) { return traits_of(c).format; });
}

void bind_search(py::module_& m) {
  using juntas::RankedSubset, juntas::SearchOptions, juntas::Target;
  m.attr("MAX_ROWS") = juntas::kMaxRows;
  m.attr("MAX_COLUMNS") = juntas::kMaxColumns;
  m.attr("MAX_CLASSES") = juntas::kMaxClasses;
  m.attr("MAX_SUBSETS") = juntas::kMaxSubsets;
  bind_criteria(m);
  py::enum_<juntas::RankBy>(m, "RankBy")
      .value("score", juntas::RankBy::score)
      .value("gain", juntas::RankBy::gain);
  py::enum_<juntas::Counting>(m, "Counting")
      .value("automatic", juntas::Counting::automatic)
      .value("planes", juntas::Counting::planes)
      .value("shared_planes", juntas::Counting::shared_planes)
      .value("sparse", juntas::Counting::sparse)
      .value("histogram", juntas::Counting::histogram);

  py::class_<Target>(m, "Target")
      .def(py::init([](const Array<std::int32_t>& labels, const Array<double>& values,
                       const Array<double>& weights) {
             return Target{to_vector(labels), to_vector(values), to_vector(weights)};
           }),
           "labels"_a = py::tuple(), "values"_a = py::tuple(), "weights"_a = py::tuple());
  py::class_<SearchOptions>(m, "SearchOptions")
      .def(py::init<>())
      .def_readwrite("k", &SearchOptions::k)
      .def_readwrite("criterion", &SearchOptions::criterion)
      .def_readwrite("top", &SearchOptions::top)
      .def_readwrite("rank_by", &SearchOptions::rank_by)
      .def_readwrite("include", &SearchOptions::include)
      .def_readwrite("between", &SearchOptions::between)
      .def_readwrite("interaction", &SearchOptions::interaction)
      .def_readwrite("loci", &SearchOptions::loci)
      .def_readwrite("min_distance", &SearchOptions::min_distance)
      .def_readwrite("omit_missing", &SearchOptions::omit_missing)
      .def_readwrite("min_rows", &SearchOptions::min_rows)
      .def_readwrite("permutations", &SearchOptions::permutations)
      .def_readwrite("seed", &SearchOptions::seed)
      .def_readwrite("threads", &SearchOptions::threads)
      .def_readwrite("device", &SearchOptions::device)
      .def_readwrite("counting", &SearchOptions::counting);
  py::class_<RankedSubset>(m, "RankedSubset")
      .def_readonly("columns", &RankedSubset::columns)
      .def_readonly("score", &RankedSubset::score)
      .def_readonly("gain", &RankedSubset::gain)
      .def_readonly("p_value", &RankedSubset::p_value);
  py::class_<juntas::SearchResult>(m, "SearchResult")
      .def(py::init([] { return juntas::SearchResult{}; }))
      .def_readonly("best", &juntas::SearchResult::best)
      .def_readonly("coverage", &juntas::SearchResult::coverage)
      .def_readonly("min_rows", &juntas::SearchResult::min_rows)
      .def_readwrite("device", &juntas::SearchResult::device)
      .def_readonly("noise_ruled_out", &juntas::SearchResult::noise_ruled_out)
      .def_readonly("permutations", &juntas::SearchResult::permutations);
}

}  // namespace

PYBIND11_MODULE(_core, m) {
  m.def("available_kernels", &juntas::available_kernels);
  m.def("default_kernel", &juntas::default_kernel);
  py::register_exception<juntas::DeviceError>(m, "DeviceError", PyExc_RuntimeError);
  m.def("available_devices", &juntas::available_devices);
  m.def("resolve_device", &juntas::resolve_device);
  m.def("default_threads", &juntas::default_threads);
  bind_fourier(m);

  py::class_<juntas::PackedSamples>(m, "PackedSamples")
      .def(py::init<std::size_t>(), "rows"_a)
      .def("append_columns", &append_columns, "values"_a, "threads"_a = 0, "missing"_a = -1)
      .def_property_readonly("rows", &juntas::PackedSamples::rows)
      .def_property_readonly("columns", &juntas::PackedSamples::columns)
      .def_property_readonly("levels", &get_level_counts)
      .def("describe_column", &describe_column)
      .def(py::pickle(
          [](const juntas::PackedSamples& samples) { return py::bytes(samples.to_bytes()); },
          [](const py::bytes& bytes) {
            return juntas::PackedSamples::from_bytes(std::string_view(bytes));
          }));

  m.def(
      "monomial_values",
      [](const juntas::PackedSamples& samples, const juntas::Monomial& monomial) {
        return to_array(juntas::monomial_values(samples, monomial));
      },
      "samples"_a, "monomial"_a);
  m.def(
      "monomial_correlations",
      [](const juntas::PackedSamples& samples, const std::vector<juntas::Monomial>& monomials,
         const Array<std::int8_t>& signs) {
        return to_array(juntas::monomial_correlations(samples, monomials, to_vector(signs)));
      },
      "samples"_a, "monomials"_a, "signs"_a);

  bind_genotypes(m);
  bind_search(m);
  bind_resumable(m);
  bind_verdict(m);
  bind_predictor(m);
  bind_interactions(m);
  bind_exposure(m);
  bind_sum(m);
}
