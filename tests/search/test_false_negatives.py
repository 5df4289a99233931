"""Unequal classes, outliers, counts and short series cause no false negative by default."""

import numpy as np
import pandas as pd
import pytest
from test_false_positives import count_successes

import juntas


def make_hidden_pair(rng, rows=1000):
    X = rng.binomial(2, 0.5, (rows, 20))
    return X, (X[:, 3] + X[:, 8]) % 2


def test_the_classifier_ranks_as_the_search_does():
    def is_found(rng):
        X, pair = make_hidden_pair(rng, 2000)
        model = juntas.JuntaClassifier(k=2).fit(X, rng.random(2000) < 0.2 + 0.15 * pair)
        return model.result_.criterion == "aic" and model.features_.tolist() == [3, 8]

    assert count_successes(is_found) >= 39


SPOILED = {
    "one 999": lambda rng, y: np.r_[999, y[1:]],
    "codes for missing": lambda rng, y: np.where(rng.random(len(y)) < 0.03, -999, y),
    "lognormal": lambda rng, y: np.exp(2 * y),
    "heavy tails": lambda rng, y: y + rng.standard_cauchy(len(y)) / 2,
}


@pytest.mark.parametrize("kind", SPOILED)
def test_outliers_hide_no_effect(kind):
    def is_found(rng):
        X, pair = make_hidden_pair(rng)
        y = SPOILED[kind](rng, pair + rng.normal(size=1000))
        return juntas.search(X, y, k="auto", max_k=3, top=1).subsets[0] == (3, 8)

    assert count_successes(is_found) >= 39


@pytest.mark.parametrize("strength", [2, 100])
@pytest.mark.parametrize(("effect", "expected"), [(0.6, (0, 3, 8)), (0, (0,))])
def test_a_strong_column_neither_hides_nor_invents_a_pair(strength, effect, expected):
    def is_right(rng):
        X, pair = make_hidden_pair(rng, 2000)
        y = strength * X[:, 0] + effect * pair + rng.normal(size=2000)
        return juntas.search(X[:, :12], y, k="auto", max_k=3, top=1).subsets[0] == expected

    assert count_successes(is_right) >= 39


@pytest.mark.parametrize("code", [-999, 999])
@pytest.mark.parametrize("fraction", [0.3, 0.8])
def test_a_code_is_an_outlier_however_many_rows_have_it(code, fraction):
    rng = np.random.default_rng(0)
    X, pair = make_hidden_pair(rng)
    has_code = rng.random(1000) < fraction
    y = pair + rng.normal(size=1000)
    result = juntas.search(X, np.where(has_code, code, y), k=2)
    assert result.wild_rows.tolist() == np.flatnonzero(has_code).tolist()
    assert juntas.search(X, np.where(has_code, 0, abs(y)), k=2).wild_rows.size <= 5


def test_outliers_are_named_and_squared_error_stays_literal(tmp_path):
    rng = np.random.default_rng(0)
    X, pair = make_hidden_pair(rng)
    y = pair + rng.normal(size=1000)
    assert juntas.search(X, y, k=2).criterion == "squared_error_bic"
    y[[5, 70]] = -987.25, 5000
    result = juntas.search(X, y, k=2)
    assert (result.criterion, result.wild_rows.tolist()) == ("rank_bic", [70, 5])
    assert "5000 at position 70, -987.25 at position 5." in str(result)

    literal = juntas.search(X, y, k=2, criterion="squared_error")
    means = pd.Series(y).groupby([*X[:, literal.subsets[0]].T]).transform("mean")
    assert literal.scores[0] == pytest.approx(np.mean((y - means) ** 2))
    juntas.JuntaRegressor(k=2).fit(X, y).save(tmp_path / "model.json")
    assert juntas.load(tmp_path / "model.json").result_.wild_values.size == 0


def test_the_command_line_names_an_outlier_as_the_file_does(cli, tmp_path):
    heights = ["NA", *(f"{50 + row / 7:.2f}" for row in range(30))]
    heights[4] = "-777"
    sample_lines = [f"f p{row} 0 0 1 {height} {row % 3}" for row, height in enumerate(heights)]
    text = "\n".join(["FID IID PAT MAT SEX PHENOTYPE m_A", *sample_lines])
    (table := tmp_path / "t.txt").write_text(text)
    (raw := tmp_path / "t.raw").write_text(text)
    model, shard = tmp_path / "model.json", tmp_path / "shard.json"

    assert "-777 on line 6." in cli("search", table, "--target", "PHENOTYPE", "-k1")[1]
    assert "-777 for the sample 'p4'." in cli("fit", raw, "-k1", "-o", model)[1]
    assert "p4" not in model.read_text()
    shard.write_text(cli("search", raw, "-k1", "--shard", "1/1")[1])
    assert "-777 for the sample 'p4'." in cli("merge", shard)[1]


WHOLE_NUMBERS = {
    "counts": ("numeric", lambda rng: rng.poisson(10, 500)),
    "rare events": ("numeric", lambda rng: rng.poisson(2, 500)),
    "scores": ("numeric", lambda rng: rng.binomial(10, 0.6, 500)),
    "digits": ("classes", lambda rng: rng.integers(10, size=500)),
    "irregular": (
        "classes",
        lambda rng: rng.choice(7, 500, p=np.array([5, 1, 4, 1, 6, 1, 2]) / 20),
    ),
    "five grades": ("classes", lambda rng: rng.binomial(4, 0.5, 500)),
}


@pytest.mark.parametrize("kind", WHOLE_NUMBERS)
def test_frequencies_tell_counts_from_codes(kind):
    expected, draw = WHOLE_NUMBERS[kind]
    X = np.arange(500)[:, None] % 2
    assert (
        count_successes(lambda rng: juntas.search(X, draw(rng), k=1).target_type == expected) >= 39
    )


def test_a_guessed_type_is_noted_and_can_be_overridden():
    rng = np.random.default_rng(0)
    X, pair = make_hidden_pair(rng)
    y = rng.poisson(10 + 2 * pair)
    guessed = juntas.search(X, y, k=2)
    assert guessed.beats_chance[0]
    assert "The target is taken as numeric" in str(guessed)
    for result in (
        juntas.search(X, y, k=2, target_type="classes"),
        juntas.search(X, y, k=2, criterion="chi2"),
        juntas.search(X, pd.Series(y, dtype="category"), k=2),
        juntas.JuntaClassifier(k=2).fit(X, y).result_,
        juntas.JuntaSelector(k=2, target_type="classes").fit(X, y).result_,
    ):
        assert (result.target_type, result.is_type_guessed) == ("classes", False)
    assert juntas.search(X, pair, k=2, target_type="numeric").classes is None
    with pytest.raises(ValueError, match="is not for target_type='numeric'"):
        juntas.search(X, y, criterion="aic", target_type="numeric")


def test_forty_numbered_classes_are_classes():
    y = np.arange(400) % 40
    assert (
        juntas.JuntaClassifier(k=2).fit(np.c_[y // 8, y % 8], y).score(np.c_[y // 8, y % 8], y) == 1
    )


def test_a_short_series_shows_its_exact_fits_and_its_constant_gene():
    now = pd.DataFrame({"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4, "c": [0] * 5 + [1] * 3})
    later = pd.DataFrame({"c": now["a"] ^ now["b"], "d": 1})
    assert juntas.search_many(now, later, k="auto")[0].names[0] == ("a", "b")
    # Among more candidates, the same fit is no longer more probable than chance.
    fitted, constant = juntas.search_many(
        now.assign(**dict.fromkeys("defghijk", 0)), later, k="auto"
    )
    assert (fitted.target, fitted.exact_fits) == ("c", [("a", "b")])
    assert "fitted with no errors by a and b, but so few rows cannot prove it" in fitted.verdict
    assert (constant.is_constant, constant.subsets) == (True, [()])
    assert "8 rows in one class of d" in str(constant)
    assert "never varies" in constant.verdict


def test_many_targets_divide_the_budget_for_large_sizes():
    X = np.random.default_rng(0).integers(2, size=(200, 20))
    Y = X ^ np.roll(X, 1, axis=1)
    results = juntas.search_many(X, Y, k="auto", top=1)
    assert [set(result.subsets[0]) for result in results] == [{i, (i - 1) % 20} for i in range(20)]
    assert 4 <= results[0].max_k <= 8


def test_a_result_names_its_target(cli, tmp_path):
    table = pd.DataFrame({"a": [0, 1] * 10, "ill": ["no", "yes"] * 10})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert "2 classes of ill" in cli("search", tmp_path / "t.csv", "--target", "ill", "-k1")[1]
    assert juntas.search(table[["a"]], table["ill"], k=1).target == "ill"


def test_the_only_exact_fit_is_selected_though_one_column_corrects_a_single_row():
    X = np.random.default_rng(0).integers(2, size=(100, 12))
    X[(X[:, 0] & X[:, 1]) == 1, 2] = 1
    X[0, :3] = 1, 1, 0
    y = X[:, :3].all(axis=1)
    result = juntas.search(X, y, k="auto", max_k=3)
    assert (result.subsets[0], result.errors[0], result.exact_fits) == ((0, 1, 2), 0, [])
    assert juntas.JuntaClassifier(max_k=3).fit(X, y).features_.tolist() == [0, 1, 2]


def test_exact_fits_of_noise_are_rarely_selected():
    rng = np.random.default_rng(0)
    results = juntas.search_many(*rng.integers(2, size=(2, 20, 30)), k="auto", max_k=3)
    assert any(result.exact_fits for result in results)
    assert sum(result.k > 0 for result in results) <= 1


def test_tied_exact_fits_are_named():
    X = np.random.default_rng(0).integers(2, size=(100, 6))
    X[:, 1] = X[:, 0] & (X[:, 5] | X[:, 2])
    y = X[:, 0] & X[:, 5]
    for result in juntas.search(X, y, k="auto"), juntas.JuntaClassifier().fit(X, y).result_:
        assert result.exact_fits == [("x0", "x5"), ("x1", "x5")]
        assert "by x0 and x5 or by x1 and x5, and these rows cannot tell" in result.verdict
