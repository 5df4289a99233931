"""The statistics of the interaction test, compared with statsmodels, and its options."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from scipy.stats import chi2

import juntas
from long_searches import run_until_interrupt
from simulated_studies import simulate_study


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame(), rtol=1e-6)
    assert str(result) == str(expected)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(("k", "sites"), [(2, 3), (3, 3), (2, 40)])
def test_classical_tests_equal_statsmodels(k, sites, is_binary):
    X, y, covariates = simulate_study(k, 3000, 9, is_binary)
    rng = np.random.default_rng(0)
    if sites > 3:
        covariates["site"] = rng.integers(sites, size=3000).astype(str)
    X[rng.random(X.shape) < 0.03 * (np.arange(9) % 2)] = np.nan
    covariates.loc[:19, "age"], offset = np.nan, rng.normal(0, 0.3, 3000)
    result = juntas.interactions(X, y, k, 3, covariates, baseline="covariates", offset=offset)
    assert (result.n_rows, result.rows_without_covariates) == (2980, 20)
    assert "Rows left out for lacking a covariate or the offset: 20." in str(result)

    for subset, row in zip(result.subsets, result.to_frame().to_dict("records"), strict=True):
        names = list("abc"[:k])
        data = covariates.assign(
            y=1.0 * y, offset=offset, **dict(zip(names, X[:, subset].T, strict=True))
        )
        data = data.dropna()
        factors = [f"C({name})" for name in names]

        def fit_model(terms, data=data):
            if not is_binary:
                return smf.ols(f"I(y - offset) ~ age + site + {terms}", data).fit()
            model = smf.glm(
                f"y ~ age + site + {terms}",
                data,
                family=sm.families.Binomial(),
                offset=data["offset"],
            )
            return model.fit(tol=1e-12)

        smaller = f"({' + '.join(factors)}) ** {k - 1}"
        lower, product = fit_model(smaller), fit_model(f"{smaller} + I({' * '.join(names)})")
        for test, full in ("product", product), ("general", fit_model(" * ".join(factors))):
            df = lower.df_resid - full.df_resid
            if is_binary:
                expected = (ratio := lower.deviance - full.deviance), chi2.sf(ratio, df), df
            else:
                expected = full.compare_f_test(lower)
            actual = [row[f"{test}_{statistic}"] for statistic in ("statistic", "p", "df")]
            np.testing.assert_allclose(actual, expected, rtol=1e-5)
        effects = np.r_[product.params.iloc[-1], product.conf_int().iloc[-1]]
        actual = [row["odds_ratio" if is_binary else "effect"], row["ci_low"], row["ci_high"]]
        np.testing.assert_allclose(actual, np.exp(effects) if is_binary else effects, rtol=1e-4)
        assert row["rows_used"] == len(data)
        assert row["p_value"] >= min(row["product_p"], row["general_p"])


@pytest.mark.parametrize("shape", [(300, 100), (240, 300)])
def test_the_mixed_model_is_generalised_least_squares(shape):
    rng, (rows, columns) = np.random.default_rng(0), shape
    X = np.repeat(rng.integers(2, size=(rows // 2, columns)), 2, axis=0) ^ (rng.random(shape) < 0.1)
    y = X @ rng.choice([-2, 2], columns) / columns**0.5 + rng.normal(size=rows)
    result = juntas.interactions(X, y, subsets=[(3, 8)])
    assert 0.1 < result.polygenic_share < 0.9
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    fixed = np.c_[np.ones(rows), X[:, [int(name[1:]) for name in result.main_effects]]]

    def fit_model(fraction, design):
        covariance = np.eye(rows) + fraction / (1 - fraction) * Z @ Z.T / columns
        return sm.GLS(y, design, covariance).fit(), np.linalg.slogdet(covariance)[1]

    def compute_restricted_deviance(fraction):
        actual, log_determinant = fit_model(fraction, fixed)
        log_determinant -= np.linalg.slogdet(actual.normalized_cov_params)[1]
        return log_determinant + actual.df_resid * np.log(actual.ssr)

    min_deviance = min(map(compute_restricted_deviance, np.linspace(0.05, 0.95, 19)))
    assert compute_restricted_deviance(result.polygenic_share) < min_deviance + 0.3
    actual, _ = fit_model(result.polygenic_share, np.c_[fixed, X[:, [3, 8]], X[:, 3] * X[:, 8]])
    assert result.figures["statistic"][0] == pytest.approx(actual.tvalues[-1] ** 2, rel=1e-3)


def test_landmarks_that_span_the_columns_give_the_exact_kinship():
    rng = np.random.default_rng(1)
    X = rng.integers(2, size=(60_001, 180), dtype=np.int8)
    signs, noise = np.float32(2) * X - 1, rng.normal(size=len(X))
    # Every column's effect is just too weak for a main effect.
    y = noise + signs @ (rng.choice([-0.01, 0.01], 180) - noise @ signs / len(X))
    exact, by_landmarks = (
        juntas.interactions(table, y, subsets=[(3, 8), (1, 2)]) for table in (X, np.tile(X, 3))
    )
    assert by_landmarks.polygenic_share == pytest.approx(exact.polygenic_share, rel=1e-5)
    assert exact.polygenic_share > 0
    for statistic in "effect", "ci_low", "general_p":
        np.testing.assert_allclose(
            by_landmarks.figures[statistic], exact.figures[statistic], rtol=1e-4
        )


@pytest.mark.parametrize("cases", [None, 0.5, 0.3])
def test_scan_passes_the_expected_number_of_null_subsets(cases):
    X, *_ = simulate_study(2, 4000, 600)
    y = np.random.default_rng(0).normal(size=len(X))
    y = y > np.quantile(y, 1 - cases) if cases else y
    # Each of the two screening statistics passes about 500, and the sets overlap.
    assert 500 < len(juntas.interactions_shard(X, y, 1, 1).leads) < 1100


def test_empty_result_has_all_column_headers():
    X, y, _ = simulate_study()
    full, empty = (juntas.interactions(X, y, max_p=p, loci=range(30)) for p in (1e-3, 1e-200))
    assert "position_2" in full.to_frame()
    assert (empty.subsets, list(empty.to_frame())) == ([], list(full.to_frame()))


@pytest.mark.parametrize("unit", [1e-200, 1e90])
def test_the_units_of_the_target_and_the_covariates_do_not_matter(unit):
    X, y, covariates = simulate_study()
    unscaled = juntas.interactions(X, y, covariates=covariates)
    scaled = juntas.interactions(X, y * unit, covariates=covariates.eval(f"age = age * {unit}"))
    assert scaled.subsets == unscaled.subsets
    np.testing.assert_allclose(scaled.p_values, unscaled.p_values, rtol=1e-6)
    for statistic in "effect", "ci_high":
        np.testing.assert_allclose(
            np.divide(scaled.figures[statistic], unit), unscaled.figures[statistic]
        )


@pytest.mark.parametrize("is_binary", [False, True])
def test_lazy_refits_equal_exhaustive_refits_for_any_top(is_binary):
    X, y, covariates = simulate_study(1, 500, 60, is_binary)
    options = {"covariates": covariates, "baseline": "covariates"}
    exhaustive = juntas.interactions(X, y, subsets=combinations(range(60), 2), **options)
    for top in (1, 10, 80):
        result = juntas.interactions(X, y, top=top, **options)
        assert result.subsets == exhaustive.subsets[:top]
        np.testing.assert_allclose(result.p_values, exhaustive.p_values[:top])
    below = juntas.interactions(X, y, max_p=0.02, **options)
    assert below.subsets == exhaustive.subsets[: (exhaustive.p_values <= 0.02).sum()]
    assert len(juntas.interactions(X, y, max_p=1e-200, **options).to_frame()) == 0


def test_result_is_independent_of_kernel_and_thread_count(monkeypatch):
    X, y, covariates = simulate_study(row_count=400, column_count=500)
    y += X @ np.random.default_rng(0).normal(0, 0.1, 500)
    results = []
    for threads, kernel in enumerate(juntas.available_kernels(), 1):
        monkeypatch.setenv("JUNTAS_FORCE_KERNEL", kernel)
        results.append(juntas.interactions(X, y, covariates=covariates, n_jobs=threads))
        assert results[-1].polygenic_share > 0
        assert_same(results[-1], results[0])


def test_proxies_are_merged_and_induced_associations_are_removed():
    X, y, _ = simulate_study(row_count=4000)
    rng = np.random.default_rng(1)
    for copy, source, change in [(2, 3, 0.05), (4, 3, 0.1), (9, 8, 0.05), (20, 8, 0.45)]:
        X[:, copy] = np.where(rng.random(4000) < change, X[:, copy], X[:, source])
    result = juntas.interactions(X, y)
    assert (result.subsets[0], result.significant.sum()) == ((3, 8), 1)
    assert (result.figures["proxies"][0], result.spans[0]) == (5, (("x2", "x4"), ("x8", "x9")))
    unadjusted = juntas.interactions(X, y, baseline="covariates")
    assert unadjusted.significant[unadjusted.subsets.index((3, 20))]


def test_several_huge_interactions_are_each_found_once():
    X, y, _ = simulate_study(row_count=3000)
    y += 3 * ((X[:, 10] + X[:, 11]) % 2) + 2 * X[:, 12] * X[:, 13]
    result = juntas.interactions(X, y)
    assert set(result.subsets[: result.significant.sum()]) == {(3, 8), (10, 11), (12, 13)}
    assert juntas.interactions(X, y, top=1).subsets == result.subsets[:1]


@pytest.mark.parametrize("k", [2, 3])
def test_between_equals_the_explicit_list_of_subsets(k):
    X, y, _ = simulate_study(column_count=12)
    these, those = [3, 5, 6], [6, 7, 8, 9]
    expected_subsets = [
        s for s in combinations([3, 5, 6, 7, 8, 9], k) if {*s} & {*these} and {*s} & {*those}
    ]
    between = juntas.interactions(X, y, k, 100, between=(these, those), baseline="covariates")
    assert between.n_subsets == len(expected_subsets)
    assert (
        between.subsets
        == juntas.interactions(X, y, subsets=expected_subsets, baseline="covariates").subsets
    )
    assert juntas.interactions(X, y, between=("x3", None)).n_subsets == 11


def test_labels_get_only_the_general_test_and_genotypes_as_text_get_both():
    X, y, _ = simulate_study(column_count=10)
    numbers = juntas.interactions(X, y).to_frame().iloc[0]
    table = pd.DataFrame(X).add_prefix("x")
    calls = juntas.interactions(table.map(dict(enumerate(["A/A", "A/G", "G/G"])).get), y)
    assert calls.to_frame().iloc[0]["effect"] == pytest.approx(numbers["effect"])
    for labels in (
        juntas.interactions(table.map(dict(enumerate(["red", "green", "blue"])).get), y),
        juntas.interactions(table, y, categorical="x3"),
    ):
        assert labels.names[0] == ("x3", "x8")
        assert [labels.figures[name][0] for name in ("test", "df", "effect")] == [
            "general",
            4,
            None,
        ]


def test_the_cells_and_the_odds_are_those_of_the_cases():
    X, y, _ = simulate_study(is_binary=True)
    result = juntas.interactions(X, pd.Series(np.where(y, "case", "control"), name="status"))
    assert "the log odds that status is case" in str(result)
    assert result.figures["odds_ratio"][0] > 2
    expected = pd.Series(y).groupby([X[:, 3], X[:, 8]]).agg(["size", "mean", "sem"])
    np.testing.assert_allclose(result.cells(), expected)


def test_noise_free_parity_and_additive_targets():
    X = np.random.default_rng(0).integers(2, size=(3000, 12))
    for y in (X[:, :4].sum(axis=1) % 2, 2.5 * (X[:, :4].sum(axis=1) % 2)):
        result = juntas.interactions(X, y, k=4, target_type="numeric" if y.max() > 1 else "auto")
        assert (result.subsets[0], result.significant.sum()) == ((0, 1, 2, 3), 1)
        assert -np.inf < result.log10_p_values[0] < -300
    for y in (X[:, 0], X @ np.arange(12.0) / 7):
        assert not juntas.interactions(X, y).significant.any()


def test_checkpoints_executors_and_shards_give_equal_results(tmp_path):
    X, y, covariates = simulate_study(column_count=400, row_count=300)
    for options in ({"covariates": covariates}, {"k": 3, "between": ([3, 4], range(60))}):
        expected, path = juntas.interactions(X, y, **options), tmp_path / f"{len(options)}.json"
        run_until_interrupt(0.5, X, y, call=juntas.interactions, **options, checkpoint=path)
        assert_same(juntas.interactions(X, y, **options, checkpoint=path), expected)
        with pytest.raises(ValueError, match="other data"):
            juntas.interactions(X, y[::-1], **options, checkpoint=path)
        with ThreadPoolExecutor(2) as executor:
            assert_same(juntas.interactions(X, y, **options, executor=executor), expected)
        paths = [tmp_path / f"part{index}" for index in (1, 2, 3)]
        for index, shard_path in enumerate(paths, 1):
            juntas.interactions_shard(X, y, index, 3, **options).save(shard_path)
        assert_same(juntas.interactions(X, y, **options, shards=paths), expected)
        with pytest.raises(ValueError, match="shard 3 of 3 is missing"):
            juntas.interactions(X, y, **options, shards=paths[:2])
        with pytest.raises(ValueError, match="does not match these data and options"):
            juntas.interactions(X, -y, **options, shards=paths)


def test_estimate_and_max_time():
    X, y, _ = simulate_study(column_count=3000, row_count=100)
    cost = juntas.estimate_interactions(X, y, k=4)
    assert (cost.subsets, cost.noise_ruled_out) == (3_368_254_124_250, None)
    result = juntas.interactions(X, y, k=4, max_time=0.3)
    assert not result.optimal
    assert "The time ran out" in str(result)


def test_rows_are_selected_for_each_target():
    X, y, covariates = simulate_study()
    Y = pd.DataFrame({"size": y, "large": y > 0, "sparse": np.r_[[np.nan] * 50, y[50:]]})
    results = juntas.interactions_many(X, Y, covariates=covariates)
    for name, result in zip(Y, results, strict=True):
        expected = juntas.interactions(X, Y[name], covariates=covariates)
        pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame(), rtol=1e-6)
        assert (result.threshold, result.notes) == (
            pytest.approx(expected.threshold / 3),
            expected.notes,
        )
    assert "Rows left out for lacking the target: 50." in results[2].notes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 1}, "k=1 is out of range"),
        ({"k": 31}, "k=31 is out of range"),
        ({"k": 7}, "2187 cells"),
        ({"y": np.arange(1200) % 3}, "has 3 classes; set the target type to 'numeric'"),
        ({"y": np.ones(1200)}, "only one"),
        ({"covariates": np.ones(5)}, "covariates has 5"),
        ({"covariates": np.r_[np.inf, np.ones(1199)]}, "infinite"),
        ({"covariates": np.full(1200, np.nan)}, "all 1,200 values are missing"),
        ({"covariates": np.zeros((1200, 1001))}, "the limit is 1,000"),
        ({"offset": ["a"] * 1200}, "offset contains .*; expected numbers"),
        ({"baseline": "none"}, "unknown baseline"),
        ({"scale": "log"}, "unknown scale"),
        ({"max_p": 0}, "max_p"),
        ({"k": 6, "max_p": 0.5}, "lower max_p"),
        ({"between": ["x1"]}, "two sets"),
        ({"between": ("x1", "x1")}, "one from each"),
        ({"between": ("x1", None), "k": 4}, "k=2 or k=3"),
        ({"subsets": []}, "two or more columns"),
        ({"subsets": [(1, 2), (1, 2, 3)]}, "expected one size"),
        ({"subsets": [(1, 1)]}, "twice"),
        ({"subsets": [("x1", "x99")]}, "unknown column 'x99'"),
    ],
)
def test_invalid_input_raises_a_specific_error(options, cause):
    X, y, _ = simulate_study()
    with pytest.raises(ValueError, match=cause):
        juntas.interactions(**{"X": X, "y": y} | options)


def test_misscaled_offset_gives_no_false_positives():
    def has_false_positive(seed):
        rng = np.random.default_rng(seed)
        X, score = rng.binomial(2, 0.4, (600, 30)), rng.normal(size=600)
        y = rng.random(600) < expit(0.4 * score)
        return juntas.interactions(X, y, offset=2 * score, top=1).significant.any()

    assert sum(has_false_positive(seed) for seed in range(30)) <= 3


def test_permutation_bound_limits_the_p_value_of_four_rows():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    assert not juntas.search(X, y, 2).interacts[0]
    assert juntas.search(np.tile(X, (3, 1)), np.tile(y, 3), 2).interacts[0]
    assert juntas.interactions(X, y, baseline="covariates").p_values[0] == pytest.approx(2 / 6)


@pytest.mark.parametrize("is_binary", [False, True])
def test_search_verdict_equals_the_interaction_test(is_binary):
    verdicts = []
    for seed in range(12):
        X, y, _ = simulate_study(seed, 150 + 40 * seed, 9, is_binary)
        X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan
        y = y if is_binary or seed % 2 else np.exp(y)
        result = juntas.search(X, y, k=2, top=36)
        tested = juntas.interactions(X, y, subsets=result.subsets, baseline="covariates")
        expected = dict(zip(tested.subsets, tested.significant, strict=True))
        assert result.interacts.tolist() == [expected[subset] for subset in result.subsets]
        verdicts.append(expected[3, 8])
    assert sum(verdicts) > 0


def test_search_verdict_identifies_additive_columns():
    X, y, _ = simulate_study(row_count=3000)
    additive = juntas.search(X[:, :3], y, k=2)
    assert (additive.needs_all[0], additive.interacts[0]) == (True, False)
    assert "may simply add up" in additive.verdict
    assert juntas.search(X, y, k=1).interacts is None
    assert juntas.search(X, np.arange(3000) % 3, k=2).interacts is None
    weights = np.full(200, 50)
    assert not juntas.search(X[:200, 10:], y[:200] > 0, k=2, sample_weight=weights).interacts.any()
    assert juntas.search(X[:200, 10:], y[:200] > 0, k=2, frequencies=weights).interacts.any()


def test_covariates_are_equivalent_as_frame_dict_or_string_array():
    X, y, covariates = simulate_study(row_count=300, column_count=10)
    expected = juntas.interactions(X, y, covariates=covariates).p_values
    for variant in (covariates.to_dict("list"), covariates.to_numpy().astype(str)):
        np.testing.assert_allclose(juntas.interactions(X, y, covariates=variant).p_values, expected)
    assert juntas.interactions(X, y, covariates=[]).covariates == ()
    with pytest.raises(ValueError, match="not names"):
        juntas.interactions(X, y, covariates=["age", "site"])
    with pytest.raises(ValueError, match=r"'age'.* 'unknown' among numbers"):
        juntas.interactions(X, y, covariates={"age": ["unknown", *covariates["age"][1:]]})


def test_small_covariate_categories_are_rejected_only_for_a_binary_target():
    X, y, _ = simulate_study(row_count=300, column_count=10)
    families = [f"family {row // 3}" for row in range(300)]
    assert juntas.interactions(X, y, covariates=families).covariates == ("x0",)
    with pytest.raises(ValueError, match="100 categories in 300 rows"):
        juntas.interactions(X, y > 0, covariates=families)
    as_number = juntas.interactions(X, 1 * (y > 0), covariates=families, target_type="numeric")
    assert as_number.classes is None


def test_undefined_statistics_are_none():
    X = simulate_study(row_count=300, column_count=10)[0][:, :2] > 0
    result = juntas.interactions(X, X[:, 0] ^ X[:, 1])
    assert result.significant[0]
    assert [result.figures[name] for name in ("odds_ratio", "ci_high")] == [[None], [None]]
    assert "No subset has a test" in str(juntas.interactions(np.ones((300, 2)), X[:, 0]))
    separated = juntas.interactions(X, X[:, 0] ^ X[:, 1], loci=[0, 1], min_distance=5)
    assert (len(separated), separated.notes) == (
        0,
        ["Subsets with columns less than 5 apart are left out."],
    )
