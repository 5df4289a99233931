#include "genotypes.hpp"

#include <pybind11/stl.h>

#include <juntas/genotypes.hpp>
#include <optional>
#include <utility>

#include "arrays.hpp"

namespace py = pybind11;
using namespace juntas;
using namespace juntas::bindings;

namespace {

// The decoder with its sample count, against which each field's shape is checked.
struct CheckedVcfDecoder : VcfDecoder {
  explicit CheckedVcfDecoder(std::size_t count) : VcfDecoder(count), sample_count(count) {}

  template <class T>
  VcfRecord::Field<T> view_field(const py::object& field) const {
    if (field.is_none()) return {};
    const auto array = py::reinterpret_borrow<py::array>(field);
    if (!Array<T>::check_(field) || array.ndim() != 2 ||
        static_cast<std::size_t>(array.shape(0)) != sample_count)
      throw py::value_error(
          "has a field GT, DS or GP of an unexpected type or shape: " +
          py::str("{} of shape {}; expected {} of shape ({}, width)")
              .format(field.attr("dtype"), field.attr("shape"), py::dtype::of<T>(), sample_count)
              .template cast<std::string>());
    return {static_cast<const T*>(array.data()), static_cast<std::size_t>(array.shape(1))};
  }

  std::size_t sample_count;
};

}  // namespace

void bind_genotypes(py::module_& m) {
  m.attr("DOSAGE_STEP_COUNT") = kDosageStepCount;
  m.def("round_dosages", [](const Array<float>& dosages) {
    Array<std::uint8_t> calls(
        std::vector<py::ssize_t>(dosages.shape(), dosages.shape() + dosages.ndim()));
    round_dosages(dosages.data(), static_cast<std::size_t>(dosages.size()), calls.mutable_data());
    return calls;
  });
  m.def("threshold_dosages", py::vectorize(threshold_dosage));
  using Vcf = CheckedVcfDecoder;
  py::class_<Vcf>(m, "VcfDecoder")
      .def(py::init<std::size_t>())
      // Returns whether the record has allele counts or dosages in addition to its packed calls.
      .def("decode",
           [](Vcf& decoder, const py::object& gt, const py::object& ds, const py::object& gp,
              int alt_count, bool may_be_haploid) {
             decoder.decode({decoder.view_field<std::int32_t>(gt), decoder.view_field<float>(ds),
                             decoder.view_field<float>(gp), alt_count, may_be_haploid});
             return !decoder.alt_counts.empty() || !decoder.dosage_codes.empty();
           })
      .def("take_packed_calls",
           [](Vcf& decoder) { return to_array(std::exchange(decoder.packed_calls, {})); })
      .def("get_alt_counts", [](const Vcf& decoder) { return to_array(decoder.alt_counts); })
      .def("get_dosage_codes", [](const Vcf& decoder) { return to_array(decoder.dosage_codes); })
      .def_readonly("ploidy", &Vcf::ploidy)
      .def_readonly("empty_count", &Vcf::empty_count);
  py::class_<SampleMajorCalls>(m, "SampleMajorCalls")
      .def("transpose", [](const SampleMajorCalls& calls, std::size_t first, std::size_t end) {
        return to_array(calls.transpose(first, end));
      });
  py::class_<RawDecoder, SampleMajorCalls>(m, "RawDecoder")
      .def(py::init<std::vector<std::string>>())
      .def("append_text", &RawDecoder::append_text)
      .def("append_values",
           [](RawDecoder& decoder, const Array<double>& values) {
             decoder.append_values(to_vector(values));
           })
      .def("get_dosage_codes",
           [](const RawDecoder& decoder) { return to_array(decoder.dosage_codes); });
  py::class_<PedDecoder, SampleMajorCalls>(m, "PedDecoder")
      .def(py::init<std::vector<std::string>>())
      .def("append_text", &PedDecoder::append_text)
      .def("list_alleles", [](const PedDecoder& decoder, bool is_counted) {
        py::list names;
        for (const std::string& name : decoder.list_alleles(is_counted))
          names.append(py::bytes(name).attr("decode")("latin-1"));
        return names;
      });
}
