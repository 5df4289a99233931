#pragma once

#include <pybind11/pybind11.h>

// Adds sums of tables to the module.
void bind_sum(pybind11::module_& module);
