"""exposure_interactions agrees with statsmodels, and holds its error rate."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import exposure_studies as studies
import juntas


def run_test(X, y, exposure, covariates=None, **options):
    return juntas.exposure_interactions(X, y, exposure, covariates, **{"n_jobs": 1} | options)


def simulate_study(row_count=601, snp_count=15, seed=0):
    """The first SNP interacts with the exposure, on which the variance depends."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.3, (row_count, snp_count))
    exposure, covariates = rng.normal(3, 1, row_count), rng.normal(size=(row_count, 3))
    noise = np.exp(0.3 * (exposure - 3)) * rng.normal(size=row_count)
    y = covariates[:, 0] + 0.8 * X[:, 0] * (exposure - 3) + noise
    return X, y, exposure, covariates


def build_design(column, exposure, covariates):
    """Return the baseline, then the column and its products. `exposure` has two dimensions."""
    exposure = exposure - exposure.mean(axis=0)
    baseline = np.c_[np.ones(len(column)), covariates]
    products = [baseline * variable[:, None] for variable in exposure.T]
    squares = [exposure**2] if len(np.unique(exposure[:, 0])) > 2 else []
    return np.column_stack([baseline, *products, *squares, column, exposure * column[:, None]])


def fit_reference(column, y, exposure, covariates):
    design = build_design(column, exposure, covariates)
    return sm.OLS(y, design, missing="drop").fit(cov_type="HC3", use_t=True)


def assert_is_guarded_p(actual, expected):
    """The guards apply only up to p = 0.05, and never lower a p-value."""
    assert actual >= expected * (1 - 1e-6)
    assert expected <= 0.05 or actual == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kind", ["calls", "dosages", "even integers", "nullable"])
def test_effects_and_errors_equal_least_squares(kind):
    X, y, exposure, covariates = simulate_study()
    noisy = (X + np.random.default_rng(1).normal(0, 0.2, X.shape)).clip(0, 2)
    X = {"calls": X, "dosages": noisy, "even integers": 2 * X**2, "nullable": noisy}[kind]
    table = pd.DataFrame(X, dtype="Float64") if kind == "nullable" else X
    frame = run_test(table, y, exposure, covariates, baseline="covariates").to_frame()
    assert frame["significant"].tolist() == [True] + [False] * 14
    for column, row in zip(X.T, frame.itertuples(), strict=True):
        fit = fit_reference(column, y, exposure[:, None], covariates)
        assert_allclose([row.main_effect, row.effect], fit.params[-2:], rtol=1e-6)
        assert_allclose([row.main_standard_error, row.standard_error], fit.bse[-2:], rtol=1e-6)
        assert_is_guarded_p(row.p_value, fit.pvalues[-1])
        assert_is_guarded_p(row.joint_p_value, fit.f_test(np.eye(len(fit.params))[-2:]).pvalue)


@pytest.mark.parametrize("missing_rate", [0.02, 0.5])
def test_missing_calls_are_excluded_by_column(missing_rate):
    X, y, exposure, covariates = simulate_study(2000)
    X = np.where(np.random.default_rng(1).random(X.shape) < missing_rate, np.nan, X)
    frame = run_test(X, y, exposure, covariates, baseline="covariates").to_frame()
    for column, row in zip(X.T, frame.itertuples(), strict=True):
        fit = fit_reference(column, y, exposure[:, None], covariates)
        assert row.rows_used == fit.nobs
        assert row.effect == pytest.approx(fit.params[-1], rel=1e-6)
        assert row.standard_error == pytest.approx(fit.bse[-1], rel=0.02)


def test_categories_are_compared_with_the_first():
    X, y, numbers, covariates = simulate_study(900)
    exposure = pd.Series(np.array(["a", "b", "c"])[np.digitize(numbers, [2.5, 3.5])], name="diet")
    result = run_test(X, y, exposure, covariates, baseline="covariates")
    indicators = pd.get_dummies(exposure, drop_first=True).to_numpy(float)
    assert "with diet (against a)" in str(result)
    for column, row in zip(X.T, result.to_frame().itertuples(), strict=True):
        fit = fit_reference(column, y, indicators, covariates)
        assert_allclose([row.effect_b, row.effect_c], fit.params[-2:], rtol=1e-6)
        assert_allclose([row.standard_error_b, row.standard_error_c], fit.bse[-2:], rtol=1e-6)
        assert_is_guarded_p(row.p_value, fit.f_test(np.eye(len(fit.params))[-2:]).pvalue)


def test_two_classes_equal_logistic_regression():
    X, y, exposure, covariates = simulate_study(1000)
    X, y = np.where(np.random.default_rng(1).random(X.shape) < 0.03, np.nan, X), y > 0.5
    frame = run_test(X, y, exposure, covariates, baseline="covariates").to_frame()
    for column, row in zip(X.T, frame.itertuples(), strict=True):
        design, is_called = build_design(column, exposure[:, None], covariates), ~np.isnan(column)
        full, main = (
            sm.GLM(y[is_called], design[is_called, :end], sm.families.Binomial()).fit()
            for end in (None, -1)
        )
        weights = np.sqrt(full.mu * (1 - full.mu))
        working = sm.OLS(full.resid_pearson, design[is_called] * weights[:, None]).fit()
        error = working.HC3_se[-1]
        assert_allclose([row.effect, row.standard_error], [full.params[-1], error], rtol=1e-4)
        statistic = min(main.deviance - full.deviance, (full.params[-1] / error) ** 2)
        assert row.p_value == pytest.approx(stats.chi2.sf(statistic, 1), rel=1e-2)


def test_kinship_gives_generalized_least_squares():
    X, _, exposure, _ = simulate_study(500, 40)
    rng = np.random.default_rng(1)
    y = X @ rng.normal(0, 0.4, 40) + rng.normal(size=500)
    result = run_test(X, y, exposure)
    fraction, frame = result.polygenic_share, result.to_frame()
    assert fraction > 0.2
    assert not result.populations
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    covariance = fraction * Z @ Z.T / X.shape[1] + (1 - fraction) * np.eye(len(X))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    designs = (build_design(column, exposure[:, None], np.empty((500, 0))) for column in X.T)
    fits = [sm.OLS(whitening @ y, whitening @ design).fit() for design in designs]
    for prefix, index in ("", -1), ("main_", -2):
        assert_allclose(frame[f"{prefix}effect"], [fit.params[index] for fit in fits], atol=1e-4)
        ratios = frame[f"{prefix}standard_error"] / [fit.bse[index] for fit in fits]
        assert ratios.mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", studies.NULL_STUDIES)
def test_false_positives_are_rare(name):
    """A rate of 5% gives more than 4 of 20 with probability 0.003."""
    rngs = map(np.random.default_rng, range(20))
    results = [run_test(*studies.NULL_STUDIES[name](rng, 1200, 220)) for rng in rngs]
    assert sum(result.significant.any() for result in results) <= 4
    p_values = np.concatenate([result.p_values for result in results])
    assert 0.01 < np.mean(p_values < 0.05) < 0.06


def test_an_interaction_survives_the_adjustment_for_populations():
    X, y, exposure = studies.simulate_populations(np.random.default_rng(0), 2000, 300)
    result = run_test(X, y + 0.6 * X[:, 7] * exposure, exposure)
    assert np.flatnonzero(result.significant).tolist() == [7]
    assert result.populations > 1
    assert run_test(X, y, exposure, baseline="covariates").significant.any()


def test_every_column_has_a_row():
    X, y, exposure, _ = simulate_study(snp_count=2)
    letters = np.array(["AA", "AG", "GG"])[X[:, 0]]
    colors = np.array(["red", "green", "blue"])[X[:, 1]]
    columns = {"id": [f"s{i}" for i in range(len(y))], "snp": X[:, 0], "letters": letters}
    columns |= {"constant": 1, "color": colors, "exposure": exposure, "empty": np.nan}
    result = run_test(pd.DataFrame(columns), y, exposure)
    frame = result.to_frame()
    assert frame.index.tolist() == list(columns)
    assert frame.index[frame["p_value"].notna()].tolist() == ["snp", "letters"]
    assert frame["effect"]["snp"] == pytest.approx(frame["effect"]["letters"])
    assert result.threshold == 0.025
    assert str(result).startswith("2 of 7 columns have a test")


def test_incomplete_rows_and_outliers_are_excluded():
    X, y, exposure, covariates = simulate_study()
    X = X + np.random.default_rng(1).random(X.shape)
    expected = run_test(X[3:], y[3:], exposure[3:], covariates[3:])
    y[0], exposure[1], exposure[2] = np.nan, np.nan, -999
    actual = run_test(X, y, exposure, covariates)
    assert actual.outliers == [(2, "exposure", -999)]
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())


def test_several_targets_share_the_error_rate():
    X, y, exposure, _ = simulate_study()
    assert run_test(X, y, exposure, n_targets=4).threshold == pytest.approx(0.05 / 15 / 4)


def test_an_outside_kinship_is_fitted():
    X, y, exposure = studies.simulate_families(np.random.default_rng(0), 500, 300)
    family = np.arange(500) // 10
    kinship = 0.5 * (family[:, None] == family) + 0.5 * np.eye(500)
    kinship -= kinship.mean()
    kinship /= kinship[0, 0]  # centered and scaled, as `polygenic_share` assumes
    result = run_test(X[:, :5], y, exposure, kinship=kinship, baseline="covariates")
    fraction = result.polygenic_share
    design = build_design(X[:, 0], exposure[:, None], np.empty((500, 0)))
    fit = sm.GLS(y, design, fraction * kinship + (1 - fraction) * np.eye(500)).fit()
    assert fraction > 0.2
    assert result.figures["effect"][0] == pytest.approx(fit.params[-1], abs=1e-4)


def test_threads_do_not_change_the_result():
    X, y, exposure = studies.simulate_families(np.random.default_rng(0), 600, 400)
    for target in y, y > 0:
        expected, actual = (run_test(X, target, exposure, n_jobs=n).to_frame() for n in (1, 3))
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        (None, "exposure is None"),
        (np.ones(601), "exposure is constant"),
        (["a"] * 601, "exposure has 1 categories"),
        (np.ones(5), "601 rows but exposure has 5"),
        (np.ones((601, 2)), "exposure has 2 columns; expected 1"),
        ([f"site {i % 40}" for i in range(601)], "exposure has 40 categories"),
        (np.r_[np.inf, np.arange(600)], "infinite"),
    ],
)
def test_invalid_exposure(exposure, message):
    X, y, _, covariates = simulate_study()
    with pytest.raises(ValueError, match=message):
        run_test(X, y, exposure, covariates)


def test_invalid_input():
    X, y, exposure, covariates = simulate_study()
    with pytest.raises(TypeError, match="unexpected keyword 'k'"):
        run_test(X, y, exposure, k=3)
    with pytest.raises(ValueError, match="no degree of freedom in 9 rows"):
        run_test(X[:9], y[:9], exposure[:9], covariates[:9])
    assert not run_test(X, 2 * exposure, exposure).significant.any()


@pytest.mark.parametrize("rare_count", [1, 5])
def test_the_rows_of_a_rare_category_are_excluded(rare_count):
    X, y, _, _ = simulate_study()
    exposure = np.random.default_rng(0).choice(["b", "c", "d"], len(y))
    exposure[:rare_count] = "a"
    result = run_test(X, y, exposure)
    expected = run_test(X[rare_count:], y[rare_count:], exposure[rare_count:])
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    assert set(result.to_frame().reference) == {"b"}
    assert "rare categories: 'a'." in str(result)
