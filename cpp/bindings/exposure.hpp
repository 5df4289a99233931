#pragma once

#include <pybind11/pybind11.h>

void bind_exposure(pybind11::module_& m);
