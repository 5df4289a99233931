"""The whole top list, ties included, against a brute force."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import juntas
from brute_force import log_bayes_factor, rank_subsets
from juntas import _core

CRITERIA = list(_core.Criterion.__members__)
WORD_EDGES = [2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 247, 248, 249, 513]


def assert_matches(result, ranked, top):
    subsets, scores, gains, errors = zip(*ranked[:top], strict=True)
    assert result.subsets == list(subsets)
    np.testing.assert_allclose(result.scores, scores, rtol=0, atol=1e-9 * result.n_rows)
    np.testing.assert_allclose(result.gains, gains, rtol=0, atol=1e-9 * result.n_rows)
    assert result.errors is None or result.errors.tolist() == list(errors)
    assert result.n_subsets == len(ranked)


@contextmanager
def force_counting(method):
    """Force a counting method; by default the core uses the histogram for most small tables."""

    def search(samples, targets, options, tile_side, original=_core.ResumableSearch):
        options.counting = _core.Counting.__members__[method]
        return original(samples, targets, options, tile_side)

    with patch.object(_core, "ResumableSearch", search):
        yield


def iter_kernels():
    for kernel in juntas.available_kernels():
        with patch.dict(os.environ, JUNTAS_FORCE_KERNEL=kernel):
            assert juntas.kernel() == kernel
            yield kernel


def make_random_problem(seed, rows, columns, max_levels, classes):
    """Skewed, constant, duplicated and incomplete columns, and a noisy function of two."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(1, max_levels + 1, columns)
    X = np.floor(rng.random((rows, columns)) ** 2 * levels)
    X[rng.random(X.shape) < rng.choice([0, 0, 0.1], columns)] = np.nan
    X[:, rng.integers(columns)] = X[:, rng.integers(columns)]
    y = np.nan_to_num(X[:, 0] + X[:, -1]).astype(int) % classes
    noise = rng.random(rows) < rng.choice([0, 0.3, 1])
    y[noise] = rng.choice(classes, noise.sum(), p=rng.dirichlet(np.ones(classes)))
    X[:3], y[:3] = np.nan_to_num(X[:3]), [0, 1, 0][:rows]  # so that each subset has a complete row
    return X, y


@st.composite
def problems(draw):
    k, columns = draw(st.sampled_from([(1, 40), (2, 34), (3, 13), (4, 10), (5, 9), (7, 7)]))
    X, y = make_random_problem(
        seed=draw(st.integers(0, 2**32)),
        rows=draw(st.sampled_from(WORD_EDGES)),
        columns=columns,
        max_levels=draw(st.sampled_from([2, 3, 4, 9])),
        classes=draw(st.sampled_from([2, 2, 3, 6])),
    )
    include = draw(st.lists(st.integers(0, columns - 1), max_size=min(k, 2), unique=True))
    options = {
        "include": include,
        "missing": draw(st.sampled_from(["level", "omit"])),
        "rank_by": draw(st.sampled_from(["score", "score", "gain"])),
    }
    return X, y, k, draw(st.sampled_from([1, 3, 10, 1000])), options


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=40)
@given(problem=problems())
def test_matches_brute_force(criterion, problem):
    X, y, k, top, options = problem
    ranked = rank_subsets(X, y, k, criterion, **options)
    for _ in iter_kernels():
        for method in _core.Counting.__members__:
            with force_counting(method):
                assert_matches(juntas.search(X, y, k, criterion, top, **options), ranked, top)


@pytest.mark.parametrize("missing", ["level", "omit"])
@pytest.mark.parametrize("criterion", ["aic", "chi2", "error"])
def test_nearly_all_classes_are_absent_from_each_cell(criterion, missing):
    rng = np.random.default_rng(0)
    X, y = rng.integers(5, size=(200, 4)).astype(float), rng.integers(60, size=200)
    y[X[:, 1] == 2] = 0
    X[rng.random(X.shape) < 0.05] = np.nan
    result = juntas.search(X, y, 2, criterion, missing=missing)
    assert_matches(result, rank_subsets(X, y, 2, criterion, missing=missing), 10)
    for subset, evidence in zip(result.subsets, result.evidence, strict=True):
        used = ~np.isnan(X[:, subset]).any(axis=1) | (missing == "level")
        assert evidence == pytest.approx(log_bayes_factor(X[used], y[used], subset) - np.log(6))


@pytest.mark.parametrize("missing", ["level", "omit"])
def test_a_number_in_more_than_a_million_rows(missing):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(50, 3)).astype(np.float32), rng.normal(size=50)
    X[rng.random(X.shape) < 0.1] = np.nan
    options = {"k": 2, "criterion": "squared_error", "missing": missing, "rank_by": "gain"}
    short = juntas.search(X, y, **options)
    long = juntas.search(np.tile(X, (22_000, 1)), np.tile(y, 22_000), **options)
    assert long.subsets == short.subsets
    np.testing.assert_allclose([long.scores, long.gains], [short.scores, short.gains])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("rows", "columns", "k", "classes"),
    [(65_535, 12, 3, 2), (65_536, 10, 4, 3), (200_000, 11, 3, 2), (20_000, 40, 2, 2)],
)
def test_long_tables_on_every_kernel_and_thread_count(criterion, rows, columns, k, classes):
    X, y = make_random_problem(rows, 100, columns, 3, classes)
    repeats = np.random.default_rng(0).geometric(0.05, rows).clip(max=100) - 1
    repeats[rows // 2 :] = 0  # the longest table has a cell of 100,000 rows in every subset
    ranked = rank_subsets(X, y, k, criterion, sample_weight=np.bincount(repeats, minlength=100))
    for _ in iter_kernels():
        for n_jobs in (1, 2, 3):
            assert_matches(
                juntas.search(X[repeats], y[repeats], k, criterion, 25, n_jobs), ranked, 25
            )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("k", "columns"), [(2, 1500), (3, 290), (4, 50)])
def test_wide_tables_match_the_histogram(criterion, k, columns):
    """Many tiles and work items. The histogram has no screen, and is itself tested above."""
    X, y = make_random_problem(k, 50, columns, 3, 2)
    with force_counting("histogram"):
        expected = juntas.search(X, y, k, criterion, 300)
    for n_jobs, _ in enumerate(iter_kernels(), 1):
        result = juntas.search(X, y, k, criterion, 300, n_jobs)
        assert result.subsets == expected.subsets
        assert result.scores.tolist() == expected.scores.tolist()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("missing", ["level", "omit"])
def test_frequencies_equal_repeated_rows(kernel, criterion, missing):
    X, y = make_random_problem(1, 300, 40, 3, 3)
    rng = np.random.default_rng(0)
    X[:, 5], weights = rng.normal(size=300), rng.integers(4, size=300)
    y = y + rng.random(300) * criterion.startswith("squared")
    options = {"k": 3, "criterion": criterion, "top": 50, "missing": missing}
    weighted = juntas.search(X, y, frequencies=weights, **options)
    repeated = juntas.search(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert weighted.subsets == repeated.subsets
    assert weighted.scores.tolist() == repeated.scores.tolist()
    assert weighted.rows_used.tolist() == repeated.rows_used.tolist()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_weights_are_relative(criterion):
    X, y = make_random_problem(2, 400, 34, 3, 2)
    weights = np.random.default_rng(0).exponential(size=400)
    effective = weights * weights.sum() / np.square(weights).sum()
    expected = rank_subsets(X, y, 2, criterion, sample_weight=effective)[:20]
    for _ in iter_kernels():
        for scale in (1e-200, 1, 1e6):
            result = juntas.search(X, y, 2, criterion, 20, sample_weight=weights * scale)
            assert result.subsets == [best.subset for best in expected]
            np.testing.assert_allclose(result.scores, [best.score for best in expected], atol=1e-8)


def test_balanced_class_weights_make_error_the_balanced_error():
    X, y = make_random_problem(5, 400, 34, 3, 3)
    weighted = juntas.search(X, y, 2, "error", class_weight="balanced")
    balanced = juntas.search(X, y, 2, "balanced_error")
    assert weighted.subsets == balanced.subsets
    np.testing.assert_allclose(weighted.scores, balanced.scores)
    np.testing.assert_array_equal(weighted.evidence, balanced.evidence)


def test_a_number_far_from_zero_or_with_an_outlier_ranks_exactly():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(500, 16)), rng.normal(size=500)
    for target in (y + 1e9, y * 1e-100, np.r_[1e4, y[1:]]):
        expected = rank_subsets(X, target, 2, "squared_error_bic")
        assert_matches(juntas.search(X, target, 2, "squared_error_bic"), expected, 10)


@pytest.mark.parametrize("targets", [3, 20])
def test_many_targets_give_the_results_of_each_alone(targets):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(500, 60))
    Y = np.where(np.arange(targets) % 3, X[:, :targets] * X[:, -1:] % 3, rng.random((500, targets)))
    for options in (
        {"k": 3, "n_jobs": 2},
        {"k": "auto", "max_k": 2},
        {"k": 1, "n_permutations": 9},
    ):
        results = juntas.search_many(X, Y, **options)
        assert [str(result) for result in results] == [
            str(juntas.search(X, y, **options)) for y in Y.T
        ]
    with pytest.raises(ValueError, match="Y's column 'x1': y has missing labels"):
        juntas.search_many(X, np.where(np.arange(targets) == 1, np.nan, Y))


def test_counting_beats_squared_loss():
    """Least squares would pick x1 here, which makes one more error."""
    rows = np.array(
        [[1, 1, 1]] * 4 + [[1, -1, 1]] * 2 + [[1, -1, -1], [-1, -1, 1]] + [[-1] * 3] * 2
    )
    result = juntas.search(rows[:, :2], rows[:, 2], k=1, criterion="error")
    assert result.subsets == [(0,), (1,)]
    assert result.errors.tolist() == [2, 3]


def test_scores_that_are_equal_in_real_numbers_tie():
    """One even cell of 4 rows against two of 2: 4 ln 4 - 4 ln 2 = 2 (2 ln 2)."""
    y = [0, 1, 0, 1]
    for X in ([[0, 0], [0, 0], [0, 1], [0, 1]], [[0, 0], [0, 0], [1, 0], [1, 0]]):
        result = juntas.search(X, y, k=1, criterion="mutual_info")
        assert result.subsets == [(0,), (1,)]
        assert result.scores.tolist() == [0, 0]


def test_default_criterion_sees_past_columns_of_many_levels():
    rng = np.random.default_rng(0)
    X = rng.integers([2, 2, 30, 30, 20], size=(1000, 5))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(1000) < 0.3)
    assert juntas.search(X, y, k=2).subsets[0] == (0, 1)
    assert juntas.search(X, y, k=2, criterion="error").subsets[0] == (2, 3)


def test_monomials():
    rng = np.random.default_rng(0)
    X, signs = rng.choice([-1, 1], (65, 4)), rng.choice([-1, 1], 65).astype(np.int8)
    samples = _core.PackedSamples(65)
    samples.append_columns((X + 1).astype(np.uint8))
    monomials = [[], [2], [0, 1, 3]]
    values = np.array([X[:, monomial].prod(axis=1) for monomial in monomials])
    np.testing.assert_array_equal([_core.monomial_values(samples, m) for m in monomials], values)
    correlations = _core.monomial_correlations(samples, monomials, signs)
    np.testing.assert_array_equal(correlations, values @ signs / 65)
