#pragma once

#include "juntas/cells.hpp"
#include "significance/contingency_table.hpp"

namespace juntas::detail {

// Returns the log Bayes factor of "each cell has its own class distribution" against "all cells
// have the overall distribution".
double compute_class_log_bayes_factor(const ContingencyTable& classes);

// Returns the log Bayes factor of "each cell has its own mean" against "the mean is constant within
// each cell of `coarser`". It assumes neither normal noise nor equal variances.
double compute_mean_log_bayes_factor(const ContingencyTable& moments, const Cells& coarser);

}  // namespace juntas::detail
