"""Every estimator, and `interactions`, on random tables of mixed columns.

`make test-asan-python` runs this file against a module built with AddressSanitizer.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import juntas

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # unseen labels and outliers

COLUMN_GENERATORS = {
    "bit": lambda rng, n: rng.random(n) < rng.uniform(0.1, 0.9),
    "genotype": lambda rng, n: rng.binomial(2, rng.uniform(0.05, 0.5), n),
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 2, n).round(1),
    "mostly_zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    "year": lambda rng, n: rng.integers(1970, 1987, n),
    "few_labels": lambda rng, n: rng.choice(list("abcd"), n),
    "many_labels": lambda rng, n: np.char.add("city ", (rng.zipf(1.3, n) % 300).astype(str)),
    "panel": lambda rng, n: np.char.add("state ", rng.integers(48, size=n).astype(str)),
    "date": lambda rng, n: np.datetime64("2020-01-01") + rng.integers(400, size=n).astype("m8[D]"),
    "constant": lambda rng, n: np.ones(n),
}


@st.composite
def draw_studies(draw):
    """Return a table, a numeric target with main effects and interactions, and sample weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = draw(st.sampled_from([63, 64, 65, 200, 465, 1100]))
    kinds = ["bit", "genotype", *rng.choice([*COLUMN_GENERATORS], draw(st.integers(1, 6)))]
    X, y, previous = pd.DataFrame(), rng.normal(size=row_count), 0
    for index, kind in enumerate(kinds):
        column = pd.Series(COLUMN_GENERATORS[kind](rng, row_count))
        codes, levels = pd.factorize(column, sort=True)
        is_label = column.dtype.kind == "O"
        effect = rng.normal(size=len(levels))[codes] if is_label else 4 * codes / len(levels) - 2
        y += rng.choice([0, 2]) * effect + rng.choice([0, 2]) * effect * previous
        previous = effect
        X[f"{kind}_{index}"] = column.mask(rng.random(row_count) < rng.choice([0, 0, 0.02, 0.2]))
    return X, y, rng.lognormal(size=row_count) if draw(st.booleans()) else None


def fit_on_first_rows(model, X, y, weights):
    """Fit on three quarters of the rows, so that the others can hold unseen values."""
    end = len(X) * 3 // 4
    return model.fit(X[:end], y[:end], sample_weight=None if weights is None else weights[:end])


@pytest.mark.parametrize(
    "model",
    [
        juntas.JuntaRegressor(max_k=3, n_jobs=1),
        juntas.JuntaSumRegressor(random_state=0, n_jobs=1),
        juntas.LowDegreeRegressor(max_terms=60, n_jobs=1),
        juntas.LowDegreeRegressor(1, link="sigmoid", n_jobs=1),
    ],
    ids=repr,
)
@settings(max_examples=20)
@given(draw_studies())
def test_regressors_predict_repeatably_and_near_the_target_range(model, study):
    predictions = fit_on_first_rows(model, *study).predict(study[0])
    assert np.abs(predictions).max() < 100 * np.abs(study[1]).max()
    np.testing.assert_array_equal(fit_on_first_rows(model, *study).predict(study[0]), predictions)


@pytest.mark.parametrize(
    "model",
    [
        juntas.JuntaClassifier(max_k=3, n_jobs=1),
        juntas.JuntaSumClassifier(random_state=0, n_jobs=1),
        juntas.LowDegreeClassifier(max_terms=60, n_jobs=1),
    ],
    ids=repr,
)
@settings(max_examples=20)
@given(draw_studies(), st.integers(2, 4))
def test_classifiers_give_probabilities(model, study, class_count):
    X, y, weights = study
    labels = pd.qcut(y, class_count, labels=False)
    probabilities = fit_on_first_rows(model, X, labels, weights).predict_proba(X)
    assert probabilities.shape == (len(X), class_count)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    "model", [juntas.FourierClassifier(2), juntas.BasisClassifier(np.asarray)], ids=repr
)
@settings(max_examples=8)
@given(draw_studies())
def test_the_classifiers_of_the_papers_predict_known_classes(model, study):
    X, y, _ = study
    bits = X.apply(lambda column: column.rank(na_option="top") > len(X) / 2)
    assert set(model.fit(bits, y > np.median(y)).predict(bits)) <= {False, True}


@settings(max_examples=8)
@given(draw_studies())
def test_the_selector_keeps_k_columns(study):
    X, y, _ = study
    assert juntas.JuntaSelector(2, n_jobs=1).fit_transform(X, y).shape == (len(X), 2)


@settings(max_examples=16)
@given(draw_studies(), st.integers(2, 3), st.booleans(), st.booleans())
def test_interactions_gives_ordered_p_values(study, k, is_binary, has_covariates):
    X, y, _ = study
    covariates = np.random.default_rng(0).normal(size=(len(X), 2)) if has_covariates else None
    target = y > np.median(y) if is_binary else y
    result = juntas.interactions(X, target, k=k, covariates=covariates, max_levels=9, n_jobs=1)
    assert np.all(np.diff([0, *result.p_values, 1]) >= 0)
