// Includes the whole C++ API of juntas.
#pragma once

#include "juntas/cells.hpp"
#include "juntas/criteria.hpp"
#include "juntas/design.hpp"
#include "juntas/evidence.hpp"
#include "juntas/gram_schmidt.hpp"
#include "juntas/interactions.hpp"
#include "juntas/least_squares.hpp"
#include "juntas/link.hpp"
#include "juntas/monomials.hpp"
#include "juntas/quantiles.hpp"
#include "juntas/resumable.hpp"
#include "juntas/runtime.hpp"
#include "juntas/samples.hpp"
#include "juntas/search.hpp"
#include "juntas/sizes.hpp"
#include "juntas/sum.hpp"
