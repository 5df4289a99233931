"""The least-squares estimators, against a full design matrix."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import r2_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

import reference_polynomials as polynomials
from juntas import LowDegreeClassifier, LowDegreeRegressor, datasets
from juntas._core import find_best_threshold


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", polynomials.KINDS)
@pytest.mark.parametrize("solver", ["primal", "dual", "iterative"])
def test_every_solver_matches_numpy(kernel, rng, kind, solver):
    for rows, degree, alpha in [(20, 3, 0), (63, 2, 0.5), (64, 1, 0), (65, 3, 2), (400, 3, 0)]:
        X, real = polynomials.draw_table(rng, kind, rows)
        new, y = polynomials.draw_table(rng, kind, 70)[0], rng.normal(5, size=rows)
        monomials = polynomials.list_monomials(X, degree, real)
        expected = polynomials.solve_ridge(
            polynomials.build_design(X, X, monomials, real), y, alpha
        )
        for explicit_monomials in (None, monomials):
            model = LowDegreeRegressor(
                degree, explicit_monomials, alpha, solver=solver, numeric=real
            ).fit(X, y)
            assert model.monomials_ == monomials
            np.testing.assert_allclose(model.coef_, expected, atol=1e-7)
            predicted = polynomials.build_design(X, new, monomials, real) @ expected
            np.testing.assert_allclose(model.predict(new), predicted, atol=1e-6)


@pytest.mark.parametrize("alpha", [0, 1e-9, 3])
def test_many_dependent_terms_span_several_blocks(kernel, rng, alpha):
    X = polynomials.draw_signs(rng, 2100, 26)
    X[:, 5], X[:, 11], X[:, 20] = X[:, 0], 1, X[:, 1] * X[:, 2]
    y, monomials = rng.normal(size=len(X)), polynomials.list_monomials(X, 2)
    matrix = polynomials.build_design(X, X, monomials)
    expected = polynomials.solve_ridge(matrix, y, alpha)
    model = LowDegreeRegressor(alpha=alpha).fit(X, y)
    np.testing.assert_allclose(model.predict(X), matrix @ expected, atol=1e-10)
    if alpha != 1e-9:  # which is too weak to determine the coefficients in double precision
        np.testing.assert_allclose(model.coef_, expected, atol=1e-10)


@pytest.mark.parametrize("alpha", [0, 7])
@pytest.mark.parametrize("kind", polynomials.KINDS)
@pytest.mark.filterwarnings("ignore:.* that the model has not seen")
def test_kernel_predictions_match_explicit_terms(kernel, rng, kind, alpha):
    X, real = polynomials.draw_table(rng, kind, 40)
    X = np.hstack([X, polynomials.draw_signs(rng, 40, 14)])
    X[25:, -3] = 5  # a level that training never sees
    training, y = X[:8], rng.normal(size=8)
    model = LowDegreeRegressor(3, alpha=alpha, numeric=real).fit(training, y)
    assert model._solution.is_kernel
    monomials = polynomials.list_monomials(training, 3, real)
    expected = polynomials.solve_ridge(
        polynomials.build_design(training, training, monomials, real), y, alpha
    )
    np.testing.assert_allclose(model.coef_, expected, atol=1e-10)
    predicted = polynomials.build_design(training, X, monomials, real) @ expected
    np.testing.assert_allclose(model.predict(X), predicted, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"max_terms": 30}])
def test_result_is_independent_of_thread_count(rng, options):
    X, y = polynomials.draw_signs(rng, 9000, 40), rng.normal(size=9000)
    one, three = (LowDegreeRegressor(alpha=1, n_jobs=n, **options).fit(X, y) for n in (1, 3))
    assert (one.coef_ == three.coef_).all()
    assert (one.predict(X) == three.predict(X)).all()


@pytest.mark.parametrize("rows", [15, 300])
@pytest.mark.parametrize("options", [{}, {"alpha": 2}, {"solver": "iterative"}, {"max_terms": 5}])
def test_a_shift_of_the_target_only_shifts_the_predictions(rng, rows, options):
    X, new = polynomials.draw_signs(rng, rows, 9, 0.3), polynomials.draw_signs(rng, 50, 9)
    y = X[:, 0] * X[:, 1] + rng.normal(size=rows)
    low, high = (LowDegreeRegressor(**options).fit(X, y + s).predict(new) for s in (0, 1e4))
    np.testing.assert_allclose(high - 1e4, low, atol=1e-7)


@pytest.mark.parametrize("has_constant", [True, False])
@pytest.mark.parametrize("solver", ["primal", "dual"])
@pytest.mark.parametrize("sigma", [0, 1])
def test_leave_one_out_matches_refitting(rng, solver, has_constant, sigma):
    X, weights = polynomials.draw_signs(rng, 30, 12), rng.lognormal(0, sigma, 30)
    y = X[:, 0] + rng.normal(3, size=30)
    monomials = polynomials.list_monomials(X[:, :6], 2)[not has_constant :]

    def compute_r2(alpha):
        model = LowDegreeRegressor(monomials=monomials, alpha=alpha)
        fits = [
            model.fit(X, y, sample_weight=weights * (np.arange(30) != i)).predict(X[[i]])
            for i in range(30)
        ]
        return r2_score(y, np.ravel(fits), sample_weight=weights)

    model = LowDegreeRegressor(monomials=monomials, alpha=1).fit(X, y, sample_weight=weights)
    solution = model._restore_fit().solve(None, solver=solver).solution
    assert solution.held_out_r2 == pytest.approx(compute_r2(solution.alpha), rel=1e-7)


@pytest.mark.parametrize(
    ("rows", "solver"), [(3000, "primal"), (3000, "iterative"), (300, "dual"), (300, "iterative")]
)
def test_generalised_cross_validation_matches_leave_one_out(rows, solver):
    data = datasets.make_polynomial(rows, 30, 2, 20, 2.0, "markov", 1, numeric=True)

    def compute_error(alpha):
        model = LowDegreeRegressor(alpha=alpha).fit(data.X, data.y)
        return 1 - model.spectrum(top=1).held_out_r2[2]

    max_memory = 16 * min(rows, 466) ** 2  # too little for the eigendecomposition
    model = LowDegreeRegressor(solver=solver, max_memory=max_memory).fit(data.X, data.y)
    min_error = compute_error("auto")
    assert compute_error(model.alpha_) < 1.01 * min_error
    assert min_error < 0.98 * min(compute_error(1e-6 * rows), compute_error(100 * rows))


@pytest.mark.parametrize("alpha", [0, 4])
def test_gram_matrix_includes_unlabelled_rows(rng, alpha):
    X, more, y = (
        polynomials.draw_signs(rng, 40, 5),
        polynomials.draw_signs(rng, 500, 5, 0.4),
        rng.normal(2, size=40),
    )
    model = LowDegreeRegressor(alpha=alpha).fit(X, y, X_unlabelled=more)
    everything = polynomials.build_design(X, np.vstack([X, more]), model.monomials_)
    gram, mean = everything.T @ everything / 540, y.mean() * (alpha > 0)
    penalty = alpha / 40 * np.diag([0] + [1] * 15)
    expected = np.linalg.solve(gram + penalty, everything[:40].T @ (y - mean) / 40)
    np.testing.assert_allclose(model.coef_, expected + mean * np.eye(16)[0], atol=1e-12)
    assert model.min_eigenvalue_ == pytest.approx(np.linalg.eigvalsh(gram)[0])


def test_automatic_ridge_reduces_error_with_unlabelled_rows():
    data = datasets.make_polynomial(60, 10, 2, 5, 1.0, "markov", 0, numeric=True)
    more = data.distribution.sample(2000, 1)
    chosen, none = (LowDegreeRegressor(alpha=a).fit(data.X, data.y, more) for a in ("auto", 0))
    assert data.error(chosen.predict) < 0.7 * data.error(none.predict)


def test_min_eigenvalue_is_zero_for_dependent_terms(rng):
    X, y = polynomials.draw_signs(rng, 100, 4), rng.normal(size=100)
    model = LowDegreeRegressor()
    assert model.fit(X, y).min_eigenvalue_ > 0.1
    assert model.fit(X[:, [0, 1, 2, 0]], y).min_eigenvalue_ == 0
    assert model.fit(X[:9], y[:9]).min_eigenvalue_ == 0


@pytest.mark.parametrize(("rows", "columns"), [(4, 1), (240, 20), (3000, 30)])
def test_min_eigenvalue_with_clustered_spectrum(rows, columns):
    X = np.random.default_rng(2).choice([-1.0, 1.0], (rows, columns))
    model = LowDegreeRegressor(alpha=1).fit(X, X[:, 0])
    design = np.transpose([X[:, list(term)].prod(axis=1) for term in model.monomials_])
    minimum = np.linalg.eigvalsh(design.T @ design / rows)[0]
    assert model.min_eigenvalue_ == pytest.approx(minimum, rel=1e-8)


def test_monomials_accept_names_levels_and_powers(rng):
    X = pd.DataFrame({"on": rng.random(200) < 0.5, "hue": rng.choice([*"rgb"], 200)})
    X["age"] = rng.normal(40, 9, 200)
    z = (X.age - X.age.mean()) / X.age.std(ddof=0)
    y = 2 * z**2 + np.where(X.on, 3, -3) * (X.hue == "g")
    model = LowDegreeRegressor(monomials=[("age", "age"), ("hue", "on"), [("hue", "r")]], alpha=0)
    assert model.fit(X, y).monomials_ == [(2, 2), *((0, (1, c)) for c in "bgr"), ((1, "r"),)]
    np.testing.assert_allclose(model.coef_, [2, 0, 3, 0, 0], atol=1e-12)


def test_every_kind_of_table_gives_the_same_fit(rng):
    X, y = rng.integers([2, 2, 3, 4], size=(90, 4)), rng.normal(size=90)
    expected = LowDegreeRegressor().fit(X, y).predict(X)
    tables = [X.tolist(), X.astype(str), X / 3, sparse.csr_array(X), pl.DataFrame(X)]
    tables += [pd.DataFrame(X).astype({0: bool, 1: "Int8", 2: "category"}), np.asfortranarray(X)]
    for table in tables:
        np.testing.assert_allclose(LowDegreeRegressor().fit(table, y).predict(table), expected)


def test_missing_values_identifiers_and_dates(rng):
    X = pd.DataFrame(
        {"id": np.arange(300), "dose": rng.normal(size=300), "bit": np.arange(300) % 2}
    )
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D")
    X.loc[:20, "dose"], X.loc[15:40, "bit"] = np.nan, np.nan
    y = X.dose.fillna(7) + X.bit.fillna(-4) + (X.day - X.day.min()).dt.days / 100
    for solver in ("primal", "dual"):
        model = LowDegreeRegressor(2, alpha=0, solver=solver).fit(X, y)
        assert model.identifiers_ == ["id"]
        assert ((1, None), (2, None)) in model.monomials_
        assert ((1, None), 1) not in model.monomials_
        np.testing.assert_allclose(model.predict(X), y, atol=1e-8)


def test_small_real_column_has_powers(rng):
    X = rng.normal(size=(12, 1))
    model = LowDegreeRegressor(alpha=0).fit(X, X[:, 0] ** 2)
    assert model.predict([[3.0]]) == pytest.approx(9)


def test_threshold_minimises_errors(rng):
    for _ in range(200):
        fits, is_positive = rng.normal(size=12).round(1), rng.random(12) < 0.4
        minimum = min(((fits > t) != is_positive).sum() for t in np.arange(-100, 101) / 100)
        threshold = find_best_threshold(fits[:, None], np.where(is_positive, 1, -1)[:, None])
        assert -1 <= threshold <= 1
        assert ((fits > threshold) != is_positive).sum() == minimum


def test_the_classifier_thresholds_the_regression(rng):
    X = polynomials.draw_signs(rng, 300, 6)
    is_rare = X[:, :3].min(axis=1) > 0
    model = LowDegreeClassifier(1, alpha=0).fit(X, np.where(is_rare, "yes", "no"))
    fits = LowDegreeRegressor(1, alpha=0).fit(X, 2 * is_rare - 1).predict(X)
    np.testing.assert_allclose(model.decision_function(X), fits - model.threshold_)
    assert ((model.predict(X) == "yes") == is_rare).all()


def test_each_of_several_classes_has_a_polynomial(rng):
    X = rng.integers(3, size=(400, 4))
    y = (X[:, 0] + X[:, 2]) % 3
    model = LowDegreeClassifier(alpha=1).fit(X, y)
    assert (model.predict(X) == y).all()
    for label, coef in enumerate(model.coef_):
        baseline = LowDegreeRegressor(alpha=1).fit(X, np.where(y == label, 1, -1))
        np.testing.assert_allclose(coef, baseline.coef_, atol=1e-10)


@pytest.mark.parametrize("distribution", ["uniform", "product", "markov", "mixture"])
def test_max_terms_recovers_planted_terms(distribution):
    data = datasets.make_polynomial(2000, 200, 3, 10, 0.5, distribution, 0, numeric=True)
    model = LowDegreeRegressor(3, max_terms=20).fit(data.X, data.y)
    assert len(model.monomials_) == 20
    actual = dict(zip(model.monomials_, model.coef_, strict=True))
    np.testing.assert_allclose([actual[m] for m in data.monomials], data.coef, atol=0.1)


@pytest.mark.parametrize("kind", polynomials.KINDS)
def test_max_terms_matches_forward_selection(kernel, rng, kind):
    X, real = polynomials.draw_table(rng, kind, 150)
    y, monomials = rng.normal(size=150), polynomials.list_monomials(X, 2, real)

    def compute_sse(terms):
        matrix = polynomials.build_design(X, X, terms, real)
        return ((y - matrix @ polynomials.solve_ridge(matrix, y, 0)) ** 2).sum()

    chosen = LowDegreeRegressor(max_terms=7, alpha=0, numeric=real).fit(X, y).monomials_
    for size in range(1, 7):
        minimum = min(compute_sse([*chosen[:size], monomial]) for monomial in monomials)
        assert compute_sse(chosen[: size + 1]) == pytest.approx(minimum)


def test_max_terms_stops_at_exact_fit(rng):
    X = polynomials.draw_signs(rng, 200, 30)
    model = LowDegreeRegressor(max_terms=9)
    assert model.fit(X, 3 * X[:, 4] * X[:, 9] + X[:, 2]).monomials_ == [(), (4, 9), (2,)]
    assert model.fit(X, np.full(200, 0.1)).monomials_ == [()]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory of a process")
def test_two_million_terms_fit_in_a_gigabyte():
    script = """
import juntas, numpy as np
X = np.random.default_rng(0).choice([-1, 1], size=(500, 2000))
model = juntas.LowDegreeRegressor(alpha=1).fit(X, X[:, 0])
assert model.score(X, X[:, 0]) > 0.99 and len(model.coef_) == 2_001_001
model.set_params(alpha="auto").fit(X, X[:, 0]).predict(X)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 1e6


def test_a_small_budget_switches_to_the_iterative_solver(rng):
    X, y = polynomials.draw_signs(rng, 400, 25), rng.normal(size=400)
    direct, small = (LowDegreeRegressor(alpha=9, max_memory=m).fit(X, y) for m in (1e9, 1e5))
    assert (direct.solver_, small.solver_) == ("primal", "iterative")
    np.testing.assert_allclose(small.coef_, direct.coef_, atol=1e-9)


def test_too_many_terms_error_reports_count(rng):
    X, y = polynomials.draw_signs(rng, 300, 3000), rng.normal(size=300)
    with pytest.raises(ValueError, match=r"4,500,002,501 .* max_terms"):
        LowDegreeRegressor(3, max_memory=1e5).fit(X, y)
    with pytest.raises(ValueError, match=r"4,501,501 .* solver='auto'"):
        LowDegreeRegressor(solver="primal").fit(X, y)
    with pytest.raises(ValueError, match="too many terms to choose from"):
        LowDegreeRegressor(4, max_terms=5).fit(X, y)
    with pytest.raises(ValueError, match="even for a kernel"):
        LowDegreeRegressor(100).fit(X, y)
    with pytest.raises(ValueError, match="degree=60 is too high"):
        LowDegreeRegressor(60).fit(X[:, :70], y)
    model = LowDegreeRegressor(3).fit(X, y)
    assert model.n_terms_ == 4_500_002_501
    assert "LowDegreeRegressor" in model._repr_html_()
    with pytest.raises(ValueError, match="4,500,002,501"):
        model.spectrum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": -1}, "degree=-1"),
        ({"degree": 1.5}, "an integer"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": "best"}, "alpha"),
        ({"max_terms": 0}, "max_terms=0"),
        ({"max_terms": 3, "monomials": [()]}, "not both"),
        ({"solver": "svd"}, "unknown solver"),
        ({"max_memory": 0}, "max_memory"),
        ({"monomials": []}, "list of tuples"),
        ({"monomials": [0, 1]}, "tuple of columns"),
        ({"monomials": [(9,)]}, "column 9"),
        ({"monomials": [(0, 0)]}, "repeats the column"),
        ({"monomials": [((2, 7),)]}, "level 7"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    X = np.random.default_rng(0).integers([2, 2, 3], size=(30, 3))
    with pytest.raises(ValueError, match=message):
        LowDegreeRegressor(**options).fit(X, np.arange(30.0))


def test_invalid_data_is_rejected(rng):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    for bad, message in [(y[1:], "lengths"), (y + np.inf, "infinite"), (["a"] * 50, "numbers")]:
        with pytest.raises(ValueError, match=message):
            LowDegreeRegressor().fit(X, bad)
    with pytest.raises(ValueError, match="rescale"):
        LowDegreeRegressor().fit(X, y * 1e200)
    with pytest.raises(ValueError, match=r"'x1'.*infinity"):
        LowDegreeRegressor().fit(X, y).predict([[0, np.inf]])
    with pytest.raises(ValueError, match="features"):
        LowDegreeRegressor().fit(X, y, X_unlabelled=X[:, :1])


def test_poelwijk_landscape_matches_published_r2(shared_data):
    answer = json.loads((shared_data / "answers.json").read_text())["mtagbfp_raw_data.csv"]
    table = pd.read_csv(shared_data / "mtagbfp_raw_data.csv", skiprows=1)
    X, y = [list(genotype.strip("'")) for genotype in table.genotype], table.combined
    for degree, r2 in answer["r2"].items():
        model = LowDegreeRegressor(int(degree), alpha=0).fit(X, y)
        assert len(model.coef_) == answer["terms"][degree]
        assert model.score(X, y) == pytest.approx(r2, abs=1e-9)
    np.testing.assert_allclose(model.spectrum().variance.cumsum(), [*answer["r2"].values()])


@pytest.mark.filterwarnings("ignore:.* that the model has not seen")
def test_splice_accuracy(shared_data):
    X = pd.read_csv(shared_data / "splice.tsv.gz", sep="\t")
    y, folds = X.pop("target"), StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(LowDegreeClassifier(2, n_jobs=1), X, y, cv=folds).mean() >= 0.96
