"""Weights, duplicates, missing values and unequal variance cause no false positive."""

import numpy as np
import pytest

import juntas

SEEDS = range(40)


def count_successes(trial):
    return sum(bool(trial(np.random.default_rng(seed))) for seed in SEEDS)


def make_noise(rng, rows=400, columns=30):
    return rng.binomial(2, 0.3, (rows, columns)), rng.random(rows) < 0.2


def make_pair(rng, rows=600, columns=30):
    X = rng.integers(2, size=(rows, columns))
    return X, X[:, 1] ^ X[:, 2] ^ (rng.random(rows) < 0.3)


WEIGHTS = {
    "survey": lambda rng, y: rng.integers(50, 3000, len(y)),
    "all alike": lambda rng, y: np.full(len(y), 100),
    "by class": lambda rng, y: np.where(y, 9, 1),
    "a few heavy rows": lambda rng, y: np.where(rng.random(len(y)) < 0.02, 500, 1),
}


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_integer_weights_are_no_evidence(kind, numeric):
    def is_false_positive(rng):
        X, y = make_noise(rng)
        weights = WEIGHTS[kind](rng, y)
        y = y + rng.normal(size=len(y)) if numeric else y
        return juntas.search(X, y, k="auto", max_k=2, top=1, sample_weight=weights).k

    assert count_successes(is_false_positive) <= 3


def test_weights_keep_a_true_positive():
    def is_found(rng):
        X, y = make_pair(rng)
        result = juntas.search(X, y, k=2, top=1, sample_weight=rng.integers(50, 3000, len(y)))
        return result.subsets[0] == (1, 2) and result.beats_chance[0]

    assert count_successes(is_found) >= 38


def test_frequencies_are_rows():
    X = np.indices([2, 2, 2, 2]).reshape(4, -1).T
    y, counts = X[:, 3], np.where(X[:, 0] ^ X[:, 1] ^ X[:, 3], 90, 30)
    counted = juntas.search(X[:, :3], y, k=2, frequencies=counts, n_permutations=19)
    assert (counted.subsets[0], counted.n_rows, counted.errors[0]) == ((0, 1), 960, 240)
    assert counted.beats_chance[0]
    assert counted.p_values[0] == 0.05
    assert not juntas.search(X[:, :3], y, k=2, sample_weight=counts).beats_chance[0]
    with pytest.raises(ValueError, match="must be integers"):
        juntas.search(X, y, frequencies=counts / 7)


COPIES = {
    "twice": lambda rng, y: np.tile(np.arange(len(y)), 2),
    "bootstrap": lambda rng, y: rng.integers(len(y), size=3 * len(y)),
    "oversampled": lambda rng, y: np.r_[np.flatnonzero(~y), rng.choice(np.flatnonzero(y), 320)],
}


@pytest.mark.parametrize("table", ["genotypes", "four measurements", "numeric target"])
@pytest.mark.parametrize("kind", COPIES)
def test_duplicates_are_no_evidence(kind, table):
    def is_false_positive(rng):
        X, y = make_noise(rng)
        rows = COPIES[kind](rng, y)
        X = rng.normal(size=(400, 4)) if table == "four measurements" else X
        y = rng.normal(size=400) if table == "numeric target" else y
        return juntas.search(X[rows], y[rows], k=2, top=1).beats_chance[0]

    assert count_successes(is_false_positive) <= 3


def make_linked_snps(rng, rows, columns=20):
    """Each of a row's two haplotypes is a mosaic of six founders'."""
    founders = rng.random((6, columns)) < rng.uniform(0.15, 0.5, columns)
    segment = np.cumsum(rng.random((2, rows, columns)) < 0.05, axis=2)
    founder = np.take_along_axis(rng.integers(6, size=(2, rows, columns + 1)), segment, axis=2)
    return founders[founder, np.arange(columns)].sum(axis=0)


REPEATING = {
    "8 bits": lambda rng, rows: rng.integers(2, size=(rows, 8)),
    "11 bits": lambda rng, rows: rng.integers(2, size=(rows, 11)),
    "linked SNPs": make_linked_snps,
}


@pytest.mark.parametrize("table", REPEATING)
def test_oversampling_shows_among_natural_repeats(table):
    def is_false_positive(rng):
        X, y = REPEATING[table](rng, 1500), rng.random(1500) < 0.15
        rows = np.r_[np.flatnonzero(~y), rng.choice(np.flatnonzero(y), 1275)]
        return juntas.search(X[rows], y[rows], k=2, top=1).beats_chance[0]

    assert count_successes(is_false_positive) <= 3


@pytest.mark.parametrize("table", REPEATING)
@pytest.mark.parametrize("effect", ["a clean pair", "every column"])
def test_cases_that_are_similar_are_no_duplicates(table, effect):
    def has_duplicates(rng):
        X = REPEATING[table](rng, 8000)
        if effect == "a clean pair":
            y = X[:, np.argsort(X.var(axis=0))[-2:]].sum(axis=1) % 2 == 1
        else:
            burden = X.sum(axis=1)
            y = 2 * (burden - burden.mean()) / burden.std() + rng.logistic(size=8000) > 3
        rows = np.r_[np.flatnonzero(y)[:750], np.flatnonzero(~y)[:750]]
        return juntas.search(X[rows], y[rows], k=1, top=1).copied_rows

    assert count_successes(has_duplicates) <= 3


def test_duplicates_are_named_and_change_neither_evidence_nor_p_values():
    X, y = make_pair(np.random.default_rng(0), 150)
    once, twice = (
        juntas.search(np.tile(X, (n, 1)), np.tile(y, n), k=2, n_permutations=99) for n in (1, 2)
    )
    assert (once.copied_rows, twice.copied_rows) == (0, 150)
    assert "150 rows repeat others" in str(twice)
    np.testing.assert_allclose(twice.evidence, once.evidence)
    np.testing.assert_allclose(twice.p_values, once.p_values, atol=0.2)
    assert twice.p_values[-1] > 0.5


def test_a_certificate_counts_duplicates_once():
    X, y = make_noise(np.random.default_rng(0), 100)
    once, often = (
        juntas.JuntaClassifier(k=2).fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 20)
    )
    assert often.certificate().error_upper == pytest.approx(once.certificate().error_upper)


@pytest.mark.parametrize("columns", [3, 6, 10])
@pytest.mark.parametrize("flips", [0, 0.3])
def test_a_narrow_table_repeats_its_rows_naturally(columns, flips):
    def keeps_all_rows(rng):
        X = rng.integers(2, size=(600, columns))
        result = juntas.search(X, X[:, 1] ^ X[:, 2] ^ (rng.random(600) < flips), k=2, top=1)
        return result.beats_chance[0] and not result.copied_rows

    assert count_successes(keeps_all_rows) >= 39


def test_failed_calls_cannot_pass_for_the_partner_of_a_real_column():
    def is_unflagged_false_pair(rng):
        X = rng.binomial(2, 0.3, (2000, 40)).astype(float)
        y = rng.random(2000) < 1 / (1 + 2.0 ** (0.6 - X[:, 0]))
        X[:, 1:][rng.random((2000, 39)) < np.where(y, 0.06, 0.01)[:, None]] = np.nan
        result = juntas.search(X, y, k=2, top=1)
        return result.needs_all[0] and not result.owes_to_missing[0]

    assert count_successes(is_unflagged_false_pair) <= 2


def test_a_chosen_subset_needs_all_its_columns():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.random((300, 6)) < rng.uniform(0.1, 0.5, 6)
        y = X[:, :3].sum(axis=1) % 2 ^ (rng.random(300) < 0.05)
        result = juntas.search(X, y, k="auto", top=1)
        assert result.needs_all[0]
        assert set(result.subsets[0]) <= {0, 1, 2}


def test_a_variance_effect_is_spread_only():
    def search(rng):
        X = rng.integers(2, size=(1000, 10))
        return juntas.search(X, rng.normal(size=1000) * (1 + 2 * X[:, 0]), k=1)

    results = [search(np.random.default_rng(seed)) for seed in SEEDS]
    assert sum(result.beats_chance.any() for result in results) <= 2
    for result in results:
        assert result.spread_only.tolist() == [subset == (0,) for subset in result.subsets]
    assert any("changes the target's spread" in result.verdict for result in results)


@pytest.mark.parametrize("options", [{}, {"rank_by": "gain"}, {"criterion": "squared_error"}])
def test_few_complete_rows_cannot_rank_first(options):
    def get_min_rows_used(rng):
        X = rng.integers(2, size=(250, 40)).astype(float)
        X[:, 10:][rng.random((250, 30)) < 0.85] = np.nan
        result = juntas.search(X, X[:, 0] + rng.normal(size=250), 2, missing="omit", **options)
        assert "Subsets with fewer than" in str(result) or result.rows_used.min() == 250
        return result.rows_used.min()

    assert count_successes(lambda rng: get_min_rows_used(rng) < 50) == 0
