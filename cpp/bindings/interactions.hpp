#pragma once

#include <pybind11/pybind11.h>

void bind_interactions(pybind11::module_& module);
