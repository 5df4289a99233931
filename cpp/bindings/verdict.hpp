#pragma once

#include <pybind11/pybind11.h>

// Adds evidence, duplicate detection, quantiles, cells and the selection of k to `module`.
void bind_verdict(pybind11::module_& module);
