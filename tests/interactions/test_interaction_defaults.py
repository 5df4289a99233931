"""Inputs on which a naive interaction test gives false positives or false negatives."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm, rankdata

import juntas
import simulated_studies as studies

run_test = partial(juntas.interactions, n_jobs=1)


def fit_product(first, second, y, *covariates):
    """Return the least squares fit whose last term is the product of two genotypes."""
    indicators = [column == level for column in (first, second) for level in np.unique(column)[1:]]
    design = np.column_stack([np.ones(len(y)), *covariates, *indicators, first * second])
    return sm.OLS(y, design).fit()


def test_selectively_typed_pair_uses_the_variance_of_its_complete_rows():
    rng = np.random.default_rng(0)
    X = studies.simulate_backcross(rng, 400, 19, 9, 0.1).astype(float)
    y = X[:, ::5] @ rng.normal(0, 0.2, 35) + rng.normal(size=400)
    is_typed = np.abs(y - y.mean()) > y.std()
    X[~is_typed, 27:] = np.nan
    pairs = [tuple(sorted(rng.choice(range(27, 171), 2, replace=False))) for _ in range(500)]
    result = run_test(X, y, subsets=pairs)
    assert result.polygenic_share > 0
    assert set(result.figures["rows_used"]) == {is_typed.sum()}
    assert 0.7 < np.mean(result.figures["statistic"]) < 1.3


def test_refit_includes_the_product_of_a_correlated_covariate():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (2000, 2))
    age = X[:, 0] + rng.normal(size=2000)
    y = 0.5 * age * X[:, 1] + rng.normal(size=2000)
    assert run_test(X, y, covariates=age, baseline="covariates").significant[0]
    result = run_test(X, y, covariates=age)
    expected = fit_product(*X.T, y, age, age * (X[:, 1] == 1), age * (X[:, 1] == 2))
    assert result.figures["effect"][0] == pytest.approx(expected.params[-1])
    assert result.figures["product_p"][0] == pytest.approx(expected.pvalues[-1])
    assert not result.significant[0]


@pytest.mark.parametrize("is_binary", [False, True])
def test_covariate_that_copies_a_column_does_not_remove_its_interaction(is_binary):
    X, y, _ = studies.simulate_study(is_binary=is_binary)
    result = run_test(X, y, covariates=X[:, 3])
    assert (result.subsets[0], result.significant[0]) == ((3, 8), True)


def test_sex_is_inferred_only_from_x_linked_columns():
    rng = np.random.default_rng(0)
    X, is_male = studies.draw_sexed_genotypes(rng, 2000)
    y = 2 * is_male + 0.7 * X[:, 0] * X[:, -1] + rng.normal(size=2000)
    result = run_test(X, y)
    assert (result.has_sex, result.subsets[0], result.significant.sum()) == (True, (0, 99), 1)
    assert not run_test(X[:, :80], y).has_sex
    assert not run_test(rng.integers(3, size=(2000, 6)), y).has_sex
    assert not run_test(rng.integers(3, size=(2000, 2)).repeat(5, axis=1), y).has_sex


@pytest.mark.parametrize("is_binary", [False, True])
def test_duplicate_rows_count_once(is_binary):
    X, y, covariates = studies.simulate_study(row_count=600, is_binary=is_binary)
    X[::7, 3] = np.nan
    indices = np.r_[:600, :120]
    result = run_test(X[indices], y[indices], covariates=covariates.iloc[indices])
    expected = run_test(X, y, covariates=covariates)
    assert (result.duplicate_rows, result.n_rows) == (120, 600)
    assert "Rows left out as duplicates of earlier rows: 120." in result.notes
    assert result.subsets == expected.subsets
    np.testing.assert_allclose(result.p_values, expected.p_values)
    pd.testing.assert_frame_equal(result.cells(), expected.cells())


@pytest.mark.parametrize("code", [999, -999])
@pytest.mark.parametrize("rows", [[17], range(17, 1200, 5)])
def test_covariate_outlier_is_treated_as_missing(code, rows):
    X, y, covariates = studies.simulate_study()
    y[0] = np.nan
    covariates.loc[rows, "age"] = np.nan
    expected = run_test(X, y, covariates=covariates)
    result = run_test(X, y, covariates=covariates.fillna(code))
    assert result.outliers == [(row, "age", code) for row in rows]
    assert f"{code} in age (row 17)" in str(result)
    np.testing.assert_allclose(result.p_values, expected.p_values)


@pytest.mark.parametrize(("column_count", "is_binary"), [(6, False), (20, False), (60, True)])
def test_duplicate_rows_may_differ_in_missing_calls(column_count, is_binary):
    rng = np.random.default_rng(0)
    X, y = rng.binomial(2, 0.35, (300, column_count)).astype(float), rng.normal(size=300)
    indices = np.r_[:300, :75]
    X, y = X[indices], (y > 0 if is_binary else y)[indices]
    X[rng.random(X.shape) < 0.05] = np.nan
    assert run_test(X, y, top=1).duplicate_rows == 75
    assert run_test(X[:300], y[:300], top=1).duplicate_rows == 0


@pytest.mark.parametrize("sentinels", [[0] * 30, [-9] * 30, [0] * 20 + [-9] * 20])
def test_covariate_point_mass_gets_an_indicator(sentinels):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.35, (2000, 6))
    bmi = 25 + 1.5 * X[:, 1] * X[:, 2] + rng.normal(0, 3, 2000)
    y = 0.3 * bmi + rng.normal(size=2000)
    bmi[: len(sentinels)] = sentinels
    assert not run_test(X, y, covariates=bmi).significant.any()


def test_valid_point_mass_keeps_its_rows():
    rng = np.random.default_rng(0)
    X, is_smoker = rng.binomial(2, 0.35, (1000, 6)), rng.random(1000) < 0.6
    pack_years = is_smoker * rng.uniform(20, 40, 1000)
    y = 2 * is_smoker + 0.02 * pack_years + rng.normal(size=1000)
    result = run_test(X, y, covariates=pack_years)
    expected = run_test(X, y, covariates=np.c_[pack_years, ~is_smoker])
    assert (result.n_rows, result.outliers) == (1000, [])
    np.testing.assert_allclose(result.p_values, expected.p_values)


def test_extreme_covariate_value_that_follows_the_slope_is_retained():
    rng = np.random.default_rng(0)
    X, dose = rng.binomial(2, 0.4, (500, 5)), np.r_[40, rng.normal(size=499)]
    for slope in 0, 0.05:
        assert run_test(X, slope * dose + rng.normal(size=500), covariates=dose).outliers == []


@pytest.mark.parametrize("is_binary", [False, True])
def test_units_of_the_offset_do_not_matter(is_binary):
    X, y, covariates = studies.simulate_study(is_binary=is_binary)
    expected = run_test(X, y, covariates=covariates["age"])
    for unit in 0.04, 100, -1e6:
        result = run_test(X, y, offset=unit * covariates["age"])
        np.testing.assert_allclose(result.p_values, expected.p_values, rtol=1e-5)


def simulate_masking():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (1500, 300))
    centered = X - 0.8
    y = 0.5 * centered[:, 20] * centered[:, 30] + rng.normal(size=1500)
    return X, y + 10 * centered[:, 0] * centered[:, 1], y


def test_scan_is_repeated_after_a_large_interaction(tmp_path):
    X, y, unmasked = simulate_masking()
    result = run_test(X, y)
    assert (result.subsets[:2], result.significant.sum()) == ([(0, 1), (20, 30)], 2)
    assert result.log10_p_values[1] < 0.7 * run_test(X, unmasked).log10_p_values[0]
    shards = [juntas.interactions_shard(X, y, index, 2, n_jobs=1) for index in (1, 2)]
    checkpoint = {"checkpoint": tmp_path / "scan.json"}
    with ThreadPoolExecutor(1) as executor:
        for options in {"shards": shards}, {"executor": executor}, checkpoint, checkpoint:
            assert str(run_test(X, y, **options)) == str(result)


def test_merge_reports_a_rescan_that_is_too_large(monkeypatch):
    X, y, _ = simulate_masking()
    monkeypatch.setattr("juntas._interactions.driver._MAX_MERGE_RESCAN_SIZE", 0)
    result = run_test(X, y, shards=juntas.interactions_shard(X, y, 1, 1, n_jobs=1))
    assert (result.subsets[0], len(result), result.is_rescan_pending) == ((0, 1), 10, True)
    assert "may mask weaker ones" in str(result)


def test_partners_of_a_hub_are_not_counted_as_inflation():
    rng = np.random.default_rng(0)
    X = studies.simulate_backcross(rng, 1000, 16, 70, 0.02)
    signs, partners = 2.0 * X - 1, 70 * np.arange(1, 9) + 35
    y = signs[:, ::19] @ rng.normal(0, 0.08, 59) + rng.normal(size=1000)
    y += 0.35 * X[:, 35] * signs[:, partners].sum(axis=1)
    result = run_test(X, y, between=([35], None), top=20)
    assert result.populations or result.polygenic_share  # or there would be no correction
    assert result.correction < 1.1
    assert result.significant.sum() >= 6


@pytest.mark.parametrize("seed", range(3))
def test_triple_that_dominates_the_target_ranks_first(seed):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.35, (400, 120))
    result = run_test(X, 20 * X[:, [3, 50, 90]].prod(axis=1) + rng.normal(size=400), k=3)
    assert (result.subsets[0], result.significant.sum()) == ((3, 50, 90), 1)
    assert result.log10_p_values[0] < -100


def test_target_outlier_in_a_rare_cell_is_not_an_interaction():
    rng = np.random.default_rng(0)
    X, y = rng.binomial(2, 0.15, (300, 100)), rng.normal(size=300)
    y[:2] = 1e4
    assert not run_test(X, y, baseline="covariates").significant.any()


def test_perfect_separation_is_explained():
    X = np.random.default_rng(0).integers(2, size=(500, 20))
    y = X[:, 3] & X[:, 9]
    for options in {}, {"covariates": y}, {"subsets": [(3, 9)], "baseline": "covariates"}:
        result = run_test(X, y, **options)
        assert not result.significant.any()
        assert "predict the target perfectly" in str(result)
    assert "perfectly" not in str(run_test(X, X[:, 3] ^ X[:, 9]))


def test_scale_selects_the_test_of_a_multiplicative_pair():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(160, 50))
    y = 100 * 4.0 ** X[:, 0] * 20.0 ** X[:, 1] * rng.lognormal(0, 0.5, 160)
    default = run_test(X, y, subsets=[(0, 1)])
    assert (default.significant[0], default.figures["limited_by"]) == (False, ["rank"])
    assert "The p-value of x0 x x1 is limited by the test on ranks" in str(default)
    raw = run_test(X, y, scale="raw")
    assert (raw.subsets[0], raw.significant[0]) == ((0, 1), True)
    for scale, values in ("raw", y), ("rank", norm.ppf((rankdata(y) - 0.5) / 160)):
        result = run_test(X, y, subsets=[(0, 1)], scale=scale, baseline="covariates")
        expected = fit_product(X[:, 0], X[:, 1], values)
        assert result.figures["effect"][0] == pytest.approx(expected.params[-1], rel=1e-3)
        assert result.figures["product_p"][0] == pytest.approx(expected.pvalues[-1], rel=1e-3)
        assert result.significant[0] == (scale == "raw")
