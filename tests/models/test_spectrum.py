import numpy as np
import pandas as pd
import pytest

import juntas
import reference_polynomials as polynomials
from juntas import LowDegreeClassifier, LowDegreeRegressor, datasets


def test_uniform_rows_give_the_classical_spectrum():
    X = datasets.cube(4)
    y = 5 + 3 * X[:, 0] - 2 * X[:, 0] * X[:, 2] + X[:, 1:].prod(axis=1)
    spectrum = LowDegreeRegressor(3, alpha=0).fit(X, y).spectrum(top=4)
    assert spectrum.terms.term.tolist() == ["1", "x0", "x0:x2", "x1:x2:x3"]
    assert spectrum.terms["columns"][2] == ("x0", "x2")
    np.testing.assert_allclose(spectrum.to_frame().coefficient, [5, 3, -2, 1])
    np.testing.assert_allclose(spectrum.variance * 14, [9, 4, 1])
    assert (spectrum.influence * 14).to_dict() == pytest.approx(
        {"x0": 13, "x2": 5, "x1": 1, "x3": 1}
    )
    assert "x0:x2" in repr(spectrum)


@pytest.mark.parametrize("rows", [25, 500])
@pytest.mark.parametrize("kind", polynomials.KINDS)
def test_additive_data_has_no_variance_above_degree_one(kind, rows):
    rng = np.random.default_rng(0)
    X, real = polynomials.draw_table(rng, kind, rows)
    matrix = polynomials.build_design(X, X, polynomials.list_monomials(X, 1, real), real)
    y = 60 + matrix @ rng.normal(size=matrix.shape[1])
    variance = LowDegreeRegressor(3, numeric=real).fit(X, y).spectrum().variance
    np.testing.assert_allclose(variance, [1, 0, 0], atol=1e-12)


@pytest.mark.parametrize("kind", polynomials.KINDS)
def test_influence_is_variance_from_resampling_a_column(kind):
    rng = np.random.default_rng(0)
    X, real = polynomials.draw_table(rng, kind, 40)
    y = rng.normal(size=40)
    model = LowDegreeRegressor(3, alpha=1, numeric=real).fit(X, y)
    influence = model.spectrum().influence
    for column in range(X.shape[1]):
        resampled = np.repeat(X, 40, axis=0)
        resampled[:, column] = np.tile(X[:, column], 40)
        expected = model.predict(resampled).reshape(40, 40).var(axis=1).mean() / y.var()
        assert influence[f"x{column}"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"max_terms": 6}])
@pytest.mark.parametrize("kind", polynomials.KINDS)
def test_effects_of_changes_add_up_to_the_prediction(kind, options):
    rng = np.random.default_rng(0)
    X, real = polynomials.draw_table(rng, kind, 80)
    model = LowDegreeRegressor(3, alpha=1, numeric=real, **options).fit(X, rng.normal(size=80))
    total = np.zeros(80)
    for term in model.spectrum(reference=X[3]).terms.itertuples():
        effect = np.full(80, term.coefficient)
        for name, level in zip(term.columns, term.levels, strict=True):
            column = X[:, int(name[1:])]
            assert level != column[3]
            effect *= column - column[3] if level is None else column == level
        total += effect
    np.testing.assert_allclose(total, model.predict(X), atol=1e-10)


@pytest.fixture
def protein():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pos45": rng.choice([*"KR"], 200), "pos63": rng.choice([*"LMA"], 200)})
    y = 1 + 2 * (X.pos45 == "R") - 5 * ((X.pos45 == "R") & (X.pos63 == "M"))
    return X, y


def test_changes_are_named_like_mutations(protein):
    X, y = protein
    model, wild_type = LowDegreeRegressor(alpha=0).fit(X, y), {"pos63": "L", "pos45": "K"}
    for reference in ("KL", ["K", "L"], wild_type, pd.Series(wild_type), pd.DataFrame([wild_type])):
        terms = model.spectrum(reference, top=3).terms
        effects = dict(zip(terms.term, terms.coefficient, strict=True))
        assert effects == pytest.approx({"K45R:L63M": -5, "K45R": 2, "1": 1})
    model.fit(X.set_axis(["left", "right"], axis=1), y)
    assert model.spectrum("KL").terms.term[0] == "left(K>R):right(L>M)"


@pytest.mark.parametrize(
    ("reference", "message"),
    [("K", "2 values"), ("KW", "'pos63'.*'W'"), ({"pos45": "K"}, "missing"), ({"pos4": 1}, "mean")],
)
def test_invalid_reference_is_rejected(protein, reference, message):
    with pytest.raises(ValueError, match=message):
        LowDegreeRegressor().fit(*protein).spectrum(reference)


def test_each_class_has_its_coefficients(protein):
    X, _ = protein
    spectrum = LowDegreeClassifier().fit(X, X.pos63).spectrum()
    assert spectrum.terms.set_index("term")["coefficient[M]"].idxmax() == "pos63=M"
    assert spectrum.influence.to_dict() == pytest.approx({"pos63": 1, "pos45": 0}, abs=1e-4)


def test_a_constant_target_has_an_empty_spectrum(protein):
    spectrum = LowDegreeRegressor().fit(protein[0], np.full(200, 0.1)).spectrum()
    assert spectrum.variance.tolist() == [0, 0]
    assert spectrum.influence.tolist() == [0, 0]


def test_changes_that_never_occur_together_are_not_listed():
    wild_type = np.full((1, 6), "A")
    singles = np.array(
        [np.where(np.arange(6) == i, new, "A") for i in range(6) for new in "CD"[: i % 2 + 1]]
    )
    X = np.r_[wild_type, singles].repeat(3, axis=0)
    terms = juntas.LowDegreeRegressor().fit(X, 1.0 * (X[:, 1] == "C")).spectrum("AAAAAA").terms
    assert terms["degree"].max() == 1
    assert terms.loc[0, ["term", "rows"]].tolist() == ["A1C", 3]
    assert terms.loc[0, "coefficient"] == pytest.approx(1, abs=1e-3)
    assert sorted(terms["rows"]) == [3] * 10


def test_constant_columns_do_not_split_effects():
    X = np.c_[np.ones((200, 3)), np.random.default_rng(0).choice([-1, 1], (200, 3))]
    model = juntas.LowDegreeRegressor().fit(X, 2 * X[:, 4])
    assert model.spectrum().terms.loc[0, ["term", "coefficient"]].tolist() == [
        "x4",
        pytest.approx(2, abs=1e-3),
    ]
    assert model.score(X, 2 * X[:, 4]) > 0.9999


def test_model_copies_target():
    X = np.random.default_rng(0).choice([-1, 1], (200, 3))
    model = juntas.LowDegreeRegressor().fit(X, y := X[:, 0] * 1.0)
    y[:] = X[:, 1] * X[:, 2]
    np.testing.assert_allclose(model.spectrum().variance, [1, 0], atol=1e-9)
