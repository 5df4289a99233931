// Copies between NumPy arrays and vectors.
#pragma once

#include <pybind11/numpy.h>

#include <algorithm>
#include <climits>
#include <juntas/resumable.hpp>
#include <vector>

namespace juntas::bindings {

template <class T>
using Array = pybind11::array_t<T, pybind11::array::c_style | pybind11::array::forcecast>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<pybind11::ssize_t>(values.size()), values.data());
}

// Converts candidates to a matrix with one row each: pass, key, then column positions.
inline Array<std::int64_t> to_rows(const std::vector<Lead>& leads) {
  Array<std::int64_t> rows({leads.size(), 2 + (leads.empty() ? 0 : leads[0].columns.size())});
  std::int64_t* out = rows.mutable_data();
  for (const Lead& lead : leads) {
    *out++ = static_cast<std::int64_t>(lead.pass);
    *out++ = lead.key;
    out = std::copy(lead.columns.begin(), lead.columns.end(), out);
  }
  return rows;
}

inline std::vector<Lead> to_leads(const Array<std::int64_t>& rows) {
  const auto view = rows.unchecked<2>();
  if (view.shape(1) < 2)
    throw pybind11::value_error("candidates must have at least 2 columns: pass and key; got " +
                                std::to_string(view.shape(1)));
  std::vector<Lead> leads(view.shape(0));
  for (pybind11::ssize_t i = 0; i < view.shape(0); ++i) {
    leads[i] = {static_cast<std::size_t>(view(i, 0)), view(i, 1), {}};
    for (pybind11::ssize_t c = 2; c < view.shape(1); ++c)
      leads[i].columns.push_back(
          static_cast<int>(std::clamp<std::int64_t>(view(i, c), -1, INT_MAX)));
  }
  return leads;
}

}  // namespace juntas::bindings
