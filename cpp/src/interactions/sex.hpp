// Infers sex from X-linked genotypes.
//
// Males are hemizygous and are coded as homozygous, so a heterozygous call on X identifies a
// female. If the target differs by sex, X-linked columns therefore appear to interact.
#pragma once

#include "interactions/predictors.hpp"
#include "interactions/sequential_fit.hpp"

namespace juntas::detail {

// Returns each row's posterior probability of being male, or an empty vector unless two or more
// unlinked columns lack heterozygotes in the same rows.
Values infer_male_probabilities(const Predictors& predictors);

}  // namespace juntas::detail
