#pragma once

#include <pybind11/pybind11.h>

// Adds the decoders of genotype files to the module.
void bind_genotypes(pybind11::module_& m);
