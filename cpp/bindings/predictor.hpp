#pragma once

#include <pybind11/pybind11.h>

// A junta's tables, rules and error bounds.
void bind_predictor(pybind11::module_& module);
