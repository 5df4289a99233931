#pragma once

#include <pybind11/pybind11.h>

// Adds designs, least squares and Gram-Schmidt to the module.
void bind_fourier(pybind11::module_& module);
