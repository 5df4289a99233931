"""The product test of an imputed study equals a regression on its dosages."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import juntas
from imputed_study import WRITERS, ImputedStudy, simulate_study, write_traits
from juntas.files import read_table

STUDY = simulate_study()


def fit_product(model, y, first, second, *covariates):
    """Return the coefficient of the product and its standard error."""
    design = np.column_stack([np.ones(len(y)), *covariates, first, second, first * second])
    fit = model(y, design, missing="drop").fit(**{"disp": False} if model is sm.Logit else {})
    return fit.params[-1], fit.bse[-1]


@pytest.fixture
def read_study(tmp_path):
    for library in "bgen", "cyvcf2", "pgenlib":
        pytest.importorskip(library)

    def read_study(name, study=STUDY):
        WRITERS[name](tmp_path / name, study)
        return read_table(tmp_path / name, labels=write_traits(tmp_path / "y", study)).X

    return read_study


def test_every_format_gives_least_squares_on_dosages(read_study):
    first, *others = (juntas.interactions(read_study(name), STUDY.trait) for name in WRITERS)
    frame = first.to_frame()
    for result in others:
        assert result.names == first.names
        np.testing.assert_allclose(result.to_frame()["effect"], frame["effect"], atol=1e-4)
        np.testing.assert_allclose(result.p_values, first.p_values, rtol=1e-2)
    assert (first.names[0], first.significant[0]) == (("m0", "m1"), True)
    assert (frame["rows_used"] == 600).all()
    expected, _ = fit_product(sm.OLS, STUDY.trait, *STUDY.dosages.T[:2])
    assert frame["effect"].iloc[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("is_binary", [False, True])
def test_refit_matches_regression_with_covariate_and_missing_values(read_study, is_binary):
    dosages, age = STUDY.dosages.copy(), np.random.default_rng(1).normal(size=600)
    dosages[:40, 0] = dosages[30:60, 3] = age[-5:] = np.nan
    dosages[:, 2] = np.rint(dosages[:, 2])  # a typed SNP
    y = (STUDY.trait > 0.5).astype(int) if is_binary else STUDY.trait
    X, pairs = read_study("study.bgen", ImputedStudy(dosages, y)), [(0, 1), (0, 3), (2, 4)]
    result = juntas.interactions(X, y, covariates=age, subsets=pairs, baseline="covariates")
    for pair, (_, row) in zip(result.subsets, result.to_frame().iterrows(), strict=True):
        effect, error = fit_product(
            sm.Logit if is_binary else sm.OLS, y, *dosages.T[list(pair)], age
        )
        actual = (
            np.log(row[["odds_ratio", "ci_high"]].astype(float))
            if is_binary
            else row[["effect", "ci_high"]]
        )
        assert actual.iloc[0] == pytest.approx(effect, rel=1e-3)
        assert actual.iloc[1] - actual.iloc[0] == pytest.approx(1.96 * error, rel=5e-3)


@pytest.mark.parametrize("is_binary", [False, True])
def test_dosages_replace_main_effects_of_their_calls(is_binary):
    dosages, y = STUDY.dosages, STUDY.trait + STUDY.dosages[:, 0]
    y = (y > 1).astype(int) if is_binary else y
    result = juntas.interactions(dosages, y, subsets=[(0, 1)])
    assert "x0" in result.main_effects
    expected, _ = fit_product(sm.Logit if is_binary else sm.OLS, y, *dosages.T[:2])
    row = result.to_frame().iloc[0]
    assert (np.log(row["odds_ratio"]) if is_binary else row["effect"]) == pytest.approx(
        expected, rel=1e-4
    )


def test_three_columns_match_least_squares():
    first, second, third = STUDY.dosages.T[:3]
    result = juntas.interactions(
        STUDY.dosages, STUDY.trait, subsets=[(0, 1, 2)], baseline="covariates"
    )
    others = first, second, first * third, second * third
    expected, _ = fit_product(sm.OLS, STUDY.trait, first * second, third, *others)
    assert result.to_frame()["effect"].iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_refits_dosages_of_array_or_frame(convert):
    dosages = STUDY.dosages.copy()
    dosages[:, 1] = 0.3 + dosages[:, 1] / 2  # so poorly imputed that it is binned at its quantiles
    result = juntas.interactions(convert(dosages), STUDY.trait, baseline="covariates")
    expected, _ = fit_product(sm.OLS, STUDY.trait, *dosages.T[:2])
    assert list(result.subsets[0]) == [0, 1]
    assert result.to_frame()["effect"].iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize("is_binary", [False, True])
def test_null_p_values_are_valid(is_binary):
    dosages, y = simulate_study(snp_count=60, effect=0)
    y = y * (1 + dosages[:, 0]) + dosages[:, 1]
    pairs = [(first, second) for first in range(10) for second in range(10, 60)]
    result = juntas.interactions(dosages, y > 1 if is_binary else y, subsets=pairs)
    assert 0.01 < (result.p_values < 0.05).mean() < 0.07


def test_dominance_at_linked_columns_is_not_an_interaction():
    dosages, noise = simulate_study(sample_count=3000, snp_count=2, effect=0, separation=4.5)
    dosages[:2400, 1] = dosages[:2400, 0]
    y = noise + (np.rint(dosages[:, 0]) == 1)
    effect, error = fit_product(sm.OLS, y, *dosages.T)
    assert abs(effect / error) > 8
    result = juntas.interactions(dosages, y, subsets=[(0, 1)], baseline="covariates")
    assert result.p_values[0] > 0.01
