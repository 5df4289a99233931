"""The stored fields of the polynomial estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from juntas import _core
from juntas._io import fields as f
from juntas._io.fields import Schema
from juntas._models.junta.estimators import JuntaClassifier
from juntas._models.polynomial.encoding import CodedColumn, CodedRows, Coding
from juntas._models.polynomial.fit import SOLVERS, Solution
from juntas._models.polynomial.monomials import Basis
from juntas._models.polynomial.spectrum import VarianceSummary
from juntas._models.polynomial.training import Training
from juntas._saving.files import INPUT_FIELDS, LEVELS_FIELD, OUTPUT_FIELD, make_estimator_field

_NAMES = f.sequence(f.HASHABLE)
_TERMS = f.exact_array(np.int32, 2)
_MATRIX = f.exact_array(np.float64, 2, finite=True)
_VECTOR = f.exact_array(np.float64, 1, finite=True)


_PAIR = f.sequence(f.FLOAT, tuple).allow_none().with_default(None)
_COLUMN = f.record(
    CodedColumn,
    {
        "position": f.integer(),
        "kind": f.choice("sign", "constant", "indicators", "real"),
        "levels": LEVELS_FIELD.allow_none(),
        "mean": f.FINITE_FLOAT,
        "scale": f.FINITE_FLOAT,
        "has_missing": f.BOOLEAN,
        "tame": _PAIR.with_attribute("inlier_range"),
    },
)
_ROWS = f.record(
    CodedRows, {"levels": f.exact_array(np.uint8, 2), "reals": f.exact_array(np.float64, 2)}
)
_CODING = f.record(Coding, {"columns": f.sequence(_COLUMN), "names": _NAMES})
_BASIS = f.record(Basis, {"kept": _TERMS, "dependent": _TERMS, "coefficients": _MATRIX})
_MONOMIALS = {
    **INPUT_FIELDS,
    "coding": _CODING.with_attribute("_coding"),
    "identifiers": _NAMES.with_attribute("identifiers_"),
    "pooled": _NAMES.with_attribute("pooled_"),
}


BASIS = Schema(
    {
        **_MONOMIALS,
        "basis": _BASIS.with_attribute("_basis"),
        "training": _ROWS.allow_none().with_attribute("_rows"),
        "output": OUTPUT_FIELD,
    },
    lambda model: model._set_fitted_state(model._basis),
    ("monomials_", "dependent_", "components_"),
)


def _restore_derived_state(model: Any) -> None:
    model._solution = replace(
        model._solution, alpha=model.alpha_, solver=model.solver_, held_out_r2=model.held_out_r2_
    )
    if model._explicit_terms is not None:
        model.n_terms_ = len(model._explicit_terms)
    else:
        variables = model._coding.build_variables(model._coding.make_placeholder_row(), 1)
        model.n_terms_ = int(_core.count_terms(variables, model._degree))


_SOLUTION = f.record(
    Solution, {"weights": _MATRIX, "intercepts": _VECTOR, "is_kernel": f.BOOLEAN, "limits": _PAIR}
)
_TRAINING = f.record(
    Training,
    {
        "rows": _ROWS,
        "targets": _MATRIX,
        "unlabelled": _ROWS.allow_none(),
        "weights": _VECTOR.allow_none().with_default(None),
        "conserved": f.sequence(_COLUMN).with_default([]),
        "has_known_errors": f.BOOLEAN.with_default(False),
    },
)
_SUMMARY = f.record(
    VarianceSummary,
    {
        "variance": _VECTOR,
        "influence": _VECTOR,
        "held_out_r2": f.exact_array(np.float64, 1).allow_none().with_default(None),
        "errors": f.exact_array(np.float64, 2).allow_none().with_default(None),
    },
)
_LOW_DEGREE = {
    **_MONOMIALS,
    "degree": f.integer(0, 1000).with_attribute("_degree"),
    "terms": _TERMS.allow_none().with_attribute("_explicit_terms"),
    "solution": _SOLUTION.with_attribute("_solution"),
    "alpha": f.FINITE_FLOAT.with_attribute("alpha_"),
    "solver": f.choice(*SOLVERS).with_attribute("solver_"),
    "held_out_r2": f.FLOAT.allow_none().with_attribute("held_out_r2_").with_default(None),
    "min_eigenvalue": f.FINITE_FLOAT.with_attribute("min_eigenvalue_").allow_unset(),
    "shares": _SUMMARY.allow_none().with_attribute("_summary"),
    "training": _TRAINING.allow_none().with_attribute("_training"),
}
_DERIVED = ("n_terms_", "monomials_", "coef_")

LOW_DEGREE_REGRESSOR = Schema(
    _LOW_DEGREE
    | {"wild_rows": f.sequence(f.integer()).with_attribute("wild_rows_").with_default([])},
    _restore_derived_state,
    _DERIVED,
)
LOW_DEGREE_CLASSIFIER = Schema(
    {
        **_LOW_DEGREE,
        "classes": f.VALUES.with_attribute("classes_"),
        "threshold": f.FINITE_FLOAT.with_attribute("threshold_"),
        "unmasking": _MATRIX.allow_none().with_attribute("_unmasking").with_default(None),
        "calibration": _MATRIX.allow_none().with_attribute("_calibration").with_default(None),
    },
    _restore_derived_state,
    _DERIVED,
)


FOURIER_CLASSIFIER = Schema(
    {
        **INPUT_FIELDS,
        "names": _NAMES.with_attribute("_names"),
        "junta": make_estimator_field(JuntaClassifier).with_attribute("junta_"),
    },
    lambda model: model._set_fitted_state(model.junta_),
    ("features_", "classes_"),
)
