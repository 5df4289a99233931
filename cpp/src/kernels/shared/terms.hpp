// The per-cell terms of the screens. Each functor takes the running sum, the cell's weight and a
// function x(i) that returns statistic i, and returns the new sum.
#pragma once

// The CPU's kernels compile these screens for SIMD vectors, and the CUDA kernels for scalars.
#ifdef JUNTAS_KERNEL
#include "kernels/cpu/simd.hpp"
#else
#include "kernels/shared/simd_scalar.hpp"
#endif

namespace juntas::detail {
namespace {

// Added to a divisor, so that an empty cell yields 0 instead of NaN.
JUNTAS_INLINE Floats get_epsilon() { return Floats::splat(1e-30f); }

// Returns x log2(x), with an absolute error of at most 2e-5 x before rounding. The polynomial is
// the minimax fit to log2(1 + t) on [0, 1].
JUNTAS_INLINE Floats x_log2_x(Floats x) {
  constexpr float coefficients[] = {0.046387699f, -0.19627801f, 0.41760549f, -0.70966697f,
                                    1.4419661f};
  Floats mantissa, exponent;
  split_float(x, mantissa, exponent);
  const Floats t = mantissa - Floats::splat(1);
  Floats sum = Floats::splat(coefficients[0]);
  JUNTAS_UNROLL(4)
  for (int i = 1; i < 5; ++i) sum = multiply_add(sum, t, Floats::splat(coefficients[i]));
  return x * multiply_add(sum, t, exponent);
}

struct MaximumTerm {
  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats, Statistic x, int class_count,
                                  const Floats* scales) const {
    Floats maximum = x(0) * scales[0];
    for (int y = 1; y < class_count; ++y) maximum = max(maximum, x(y) * scales[y]);
    return sum + maximum;
  }
};

struct SquaresTerm {
  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Statistic x, int class_count,
                                  const Floats* scales) const {
    Floats squares = x(0) * scales[0] * x(0);
    for (int y = 1; y < class_count; ++y) squares = multiply_add(x(y) * scales[y], x(y), squares);
    return sum + squares / (weight + get_epsilon());
  }
};

struct EntropyTerm {
  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Statistic x, int class_count,
                                  const Floats*) const {
    Floats bits = x_log2_x(weight);
    for (int y = 0; y < class_count; ++y) bits = bits - x_log2_x(x(y));
    return sum - bits;
  }
};

struct ExplainedTerm {
  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Statistic x, int,
                                  const Floats*) const {
    return multiply_add(x(1) * x(1), reciprocal(weight + get_epsilon()), sum);
  }
};

// The first quick test: an upper bound on n times the mutual information, typically 1.3 times the
// exact value. With zero slopes it equals chi2.
//
// For a class with N observed and E expected rows in a cell, write its information as (N - E)^2 /
// h(N). The function h is concave, so replacing it by its secant gives an upper bound without
// logarithms. With two classes, a single term covers both.
template <bool TwoClasses>
struct Secant {
  Floats class_fraction, slope;

  JUNTAS_INLINE Secant(const Threshold& threshold, int model, int y)
      : class_fraction(
            Floats::splat(threshold.class_fractions[model * threshold.statistic_count + y])),
        slope(Floats::splat(threshold.slopes[model * threshold.statistic_count + y])) {}

  // The offset is larger than get_epsilon(), whose square would cause a slow underflow.
  JUNTAS_INLINE static Floats make_positive(Floats weight) {
    return weight + Floats::splat(1e-10f);
  }

  // Returns E - N.
  JUNTAS_INLINE Floats compute_deficit(Floats weight, Floats x) const {
    return multiply_add(weight, class_fraction, Floats::splat(-0.0f) - x);
  }

  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Floats x) const {
    const Floats d = compute_deficit(weight, x),
                 h = multiply_add(x, slope, TwoClasses ? weight : d);
    return multiply_add(d * d, reciprocal(h), sum);
  }
};

struct TwoClassSecantTerm {
  Secant<true> secant;
  float factor;  // the caller multiplies the final sum by this

  JUNTAS_INLINE TwoClassSecantTerm(const Threshold& threshold, int model)
      : secant(threshold, model, 1), factor(threshold.secant_factors[model]) {}

  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Statistic x, int,
                                  const Floats*) const {
    return secant(sum, secant.make_positive(weight), x(1));
  }
};

// For more than two classes whose weights are available at once. Otherwise see secants.hpp.
struct SecantsTerm {
  const Threshold& threshold;
  int model;
  float factor;

  JUNTAS_INLINE SecantsTerm(const Threshold& model_threshold, int index)
      : threshold(model_threshold), model(index), factor(model_threshold.secant_factors[index]) {}

  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats weight, Statistic x, int class_count,
                                  const Floats*) const {
    Floats cell_sum = Floats::splat(0);  // a separate sum shortens the dependency chain
    for (int y = 0; y < class_count; ++y)
      cell_sum =
          Secant<false>(threshold, model, y)(cell_sum, Secant<false>::make_positive(weight), x(y));
    return sum + cell_sum;
  }
};

// The second quick test: a tighter logarithm-free bound on n times the mutual information, for two
// classes.
//
// It uses ln r <= (r - 1)(r + 5) / (4r + 2), which holds for all r > 0 with a fourth-order error at
// r = 1. Let a cell have s rows, N of them in the class with overall fraction p = 1 - q. With D = N
// - ps, A = N + ps/2 and B = 3s/2 - A, the cell adds at most D^2 (AB + 9pq s^2 / 4) / (4pq s AB).
struct GainTerm {
  float p;
  float factor;  // multiplies the final sum; includes a margin for the reciprocal's error

  JUNTAS_INLINE GainTerm(const Threshold& threshold, int model)
      : p(threshold.class_fractions[2 * model + 1]), factor(1.001f / (4 * p * (1 - p))) {}

  template <class Statistic>
  JUNTAS_INLINE Floats operator()(Floats sum, Floats s, Statistic x, int, const Floats*) const {
    const Floats d = multiply_add(s, Floats::splat(-p), x(1));
    const Floats a = multiply_add(s, Floats::splat(p / 2), x(1));
    const Floats ab = a * (s * Floats::splat(1.5f) - a);
    const Floats numerator = multiply_add(s * s, Floats::splat(2.25f * p * (1 - p)), ab);
    return multiply_add(d * d, numerator * reciprocal(multiply_add(s, ab, get_epsilon())), sum);
  }
};

}  // namespace
}  // namespace juntas::detail
