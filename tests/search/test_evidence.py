"""The verdicts, the choice of k and the p-values, on planted signals and on noise."""

from itertools import combinations
from math import comb, log

import numpy as np
import pandas as pd
import pytest

import juntas
from brute_force import log_bayes_factor


def make_table(kind, rng, rows=400, columns=8):
    if kind == "genotypes":
        return rng.binomial(2, rng.uniform(0.05, 0.5, columns), (rows, columns))
    return rng.integers(
        rng.integers(2, 31, columns) if kind == "levels" else 2, size=(rows, columns)
    )


@pytest.mark.parametrize("seed", range(10))
def test_evidence_and_verdicts_follow_their_formulas(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers([2, 3, 2, 5, 9], size=(150, 5))
    y = np.where(rng.random(150) < seed / 12, rng.integers(3, size=150), (X[:, 0] + X[:, 1]) % 3)
    k = 1 + seed % 3

    def compute_evidence(subset):
        return log_bayes_factor(X, y, subset) - log(comb(5, len(subset)))

    result = juntas.search(X, y, k=k)
    for i, subset in enumerate(result.subsets):
        best_part = max(compute_evidence(tuple(c for c in subset if c != out)) for out in subset)
        assert result.evidence[i] == pytest.approx(compute_evidence(subset), abs=1e-8)
        assert result.beats_chance[i] == (compute_evidence(subset) >= log(20))
        assert result.needs_all[i] == (compute_evidence(subset) - best_part >= log(20))


@pytest.mark.parametrize("target", ["even", "rare", "weighted", "numeric", "skewed"])
@pytest.mark.parametrize("kind", ["bits", "genotypes", "levels"])
def test_noise_is_not_significant(kind, target):
    chose_none = by_chance = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, y = make_table(kind, rng), rng.random(400)
        y = {"numeric": y, "skewed": 1 / y, "rare": y < 0.05}.get(target, y < 0.5)
        weights = rng.exponential(size=400) if target == "weighted" else None
        chose_none += juntas.search(X, y, k="auto", top=1, sample_weight=weights).k == 0
        by_chance += not juntas.search(X, y, k=2, top=1, sample_weight=weights).beats_chance[0]
    assert chose_none >= 190
    assert by_chance >= 190


def test_the_selector_finds_a_pair_despite_a_rare_class_and_unequal_columns():
    found = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = np.c_[make_table("levels", rng, 1000, 8), make_table("bits", rng, 1000, 2)]
        y = rng.random(1000) < np.where(X[:, 8] ^ X[:, 9], 0.11, 0.01)
        found += juntas.JuntaSelector().fit(X, y).features_.tolist() == [8, 9]
    assert found >= 45


def test_row_numbers_and_ids_never_win_in_a_sorted_table():
    X = pd.DataFrame(make_table("bits", np.random.default_rng(0), 300, 4), columns=list("abcd"))
    X = X.assign(row=range(1, 301), id=[f"p{i:03}" for i in range(300)])
    selector = juntas.JuntaSelector().fit(X, np.arange(300) < 100)
    assert selector.k_ == 0
    assert selector.result_.identifiers == ("row", "id")


def test_row_numbers_never_win_after_a_split_or_with_a_missing_value():
    X, y = (
        np.c_[np.arange(1000.0), make_table("bits", np.random.default_rng(0), 1000, 3)],
        np.arange(1000) < 500,
    )
    X[17, 0] = np.nan
    for rows in (slice(None), np.random.default_rng(0).permutation(1000)[:300]):
        assert juntas.search(X[rows], y[rows], k=1).identifiers == ("x0",)


def test_class_weights_are_relative_and_do_not_inflate_the_rows():
    rng = np.random.default_rng(0)
    X = np.c_[make_table("levels", rng, 1000, 10), make_table("bits", rng, 1000, 2)]
    y = rng.random(1000) < np.where(X[:, 10] ^ X[:, 11], 0.11, 0.01)
    whole, other = (juntas.search(X, y, 2, class_weight={0: w, 1: 10 * w}) for w in (1, 0.37))
    assert whole.subsets[0] == (10, 11)
    np.testing.assert_allclose(whole.scores, other.scores)


def test_a_number_is_tested_on_its_mean():
    rng = np.random.default_rng(0)
    X, noise = make_table("bits", rng, 1000), rng.normal(size=1000)
    X[:, 3] = np.arange(1000) < 8
    assert juntas.search(X, noise + 100 * X[:, 3], k="auto").subsets[0] == (3,)
    assert juntas.search(X, noise * (1 + 3 * X[:, 0]), k="auto").k == 0


def test_the_choice_of_k_looks_past_sizes_that_show_nothing():
    X = make_table("bits", np.random.default_rng(0), 600, 12)
    y = X[:, 2:8].sum(axis=1) % 2
    for estimator in (juntas.JuntaClassifier, juntas.JuntaRegressor):
        model = estimator().fit(X, y)
        assert (model.features_.tolist(), model.max_k_) == ([2, 3, 4, 5, 6, 7], 12)
        shallow = estimator(max_k=5).fit(X, y)
        assert (shallow.k_, shallow.max_k_) == (0, 5)
        assert "No subset of up to 5 columns beats chance" in str(shallow.result_)
        assert len(set(shallow.predict(X))) == 1


def test_the_budget_sets_one_depth_for_every_kernel_and_thread_count(monkeypatch, kernel):
    X = make_table("bits", np.random.default_rng(0), 600, 100)
    for budget, depth in [(0, 1), (1e7, 3)]:
        monkeypatch.setattr("juntas._core.SIZE_BUDGET", budget)
        assert {juntas.search(X, X[:, 0], k="auto", n_jobs=n).max_k for n in (1, 3)} == {depth}


@pytest.fixture
def strong_column():
    """Column 0 is strong, and columns 5 and 6 interact."""
    rng = np.random.default_rng(0)
    X = make_table("bits", rng, 2000, 30)
    return X, rng.random(2000) < 0.15 + 0.5 * X[:, 0] + 0.2 * (X[:, 5] ^ X[:, 6])


def test_gain_shows_the_interaction_that_a_strong_column_hides(strong_column):
    by_score = juntas.search(*strong_column, k=2)
    assert all(0 in subset for subset in by_score.subsets)
    assert by_score.beats_chance.all()
    assert not by_score.needs_all.any()
    assert "but fewer of its columns may do as well" in str(by_score)
    by_gain = juntas.search(*strong_column, k=2, rank_by="gain")
    assert by_gain.subsets[0] == (5, 6)
    assert "beats chance, and needs all its columns" in str(by_gain)


def test_an_included_column_adds_no_evidence(strong_column):
    assert not juntas.search(*strong_column, k=2, include=0).beats_chance.any()
    assert juntas.search(*strong_column, k="auto", max_k=4, include=0).subsets[0] == (0, 5, 6)
    assert juntas.search(*strong_column, k="auto", max_k=2, include=0).subsets == [(0,)]


def test_failed_calls_cannot_cause_a_false_positive():
    rng = np.random.default_rng(0)
    X, y = make_table("genotypes", rng, 1000).astype(float), rng.random(1000) < 0.5
    X[:, 1] = y + (rng.random(1000) < 0.6)  # a true signal
    X[rng.random(1000) < 0.6, 1] = np.nan  # with values missing at random
    X[y & (rng.random(1000) < 0.4), 3] = np.nan  # missing values in the cases only
    as_level = juntas.search(X, y, k=1, top=2)
    assert (as_level.subsets, as_level.owes_to_missing.tolist()) == ([(3,), (1,)], [True, False])
    assert "Mostly owed to which values are missing: rank 1." in str(as_level)
    omitted = juntas.search(X, y, k=1, missing="omit")
    assert (omitted.subsets[0], omitted.beats_chance.sum()) == ((1,), 1)
    assert omitted.rows_used[0] == np.isfinite(X[:, 1]).sum()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "error"},
        {"criterion": "squared_error"},
        {"rank_by": "gain"},
        {"include": 0},
    ],
)
def test_p_values_are_valid_on_noise(options):
    p_values = []
    for seed in range(400):
        rng = np.random.default_rng(seed)
        X = make_table("genotypes", rng, 100, 6)
        y = rng.random(100) < 0.2 + 0.6 * (X[:, 0] > 0) * ("include" in options)
        result = juntas.search(X, y, k=2, top=1, n_permutations=19, random_state=seed, **options)
        p_values.append(result.p_values[0])
    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.08
    assert (
        0.2 <= np.mean(np.less_equal(p_values, 0.5)) <= 0.57
    )  # tied errors make the test conservative


@pytest.mark.parametrize("criterion", ["error", "aic"])
def test_p_values_match_all_the_permutations(criterion):
    X = make_table("genotypes", np.random.default_rng(3), 10, 6)
    labels = [np.isin(range(10), cases) for cases in combinations(range(10), 4)]
    best = np.array(
        [r.scores[0] for r in juntas.search_many(X, np.transpose(labels), 2, criterion)]
    )
    result = juntas.search(X, labels[best.argmin()], 2, criterion, n_permutations=20_000)
    exact = [np.mean(best <= score) for score in result.scores]
    assert len(set(exact)) > 2
    np.testing.assert_allclose(result.p_values, exact, atol=0.012)


def test_p_values_depend_on_the_seed_alone(kernel):
    rng = np.random.default_rng(1)
    X, y = make_table("genotypes", rng, 500, 60), rng.random(500) < 0.5

    def compute_p_values(**options):
        return juntas.search(X, y, k=3, n_permutations=10, **options).p_values.tolist()

    assert compute_p_values(n_jobs=1) == compute_p_values(n_jobs=2) == compute_p_values(n_jobs=3)
    assert compute_p_values(top=3) == compute_p_values()[:3]
    assert compute_p_values(random_state=1) != compute_p_values()


@pytest.mark.parametrize("criterion", ["error", "balanced_error", "aic", "mutual_info", "chi2"])
def test_a_subset_with_no_gain_has_the_p_value_one(criterion):
    for X, y in [
        (np.zeros((2000, 40)), np.arange(2000) % 2),
        ([[0, 0], [1, 0], [0, 1], [1, 1]] * 2, [0] * 4 + [1] * 4),
    ]:
        assert (juntas.search(X, y, 2, criterion, n_permutations=99).p_values == 1).all()
