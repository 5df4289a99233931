"""Hidden groups beyond the reach of the exhaustive search, and what a budget rules out."""

import json

import numpy as np
import pytest

import juntas
from juntas._search.formatting import to_json
from long_searches import make_parity, retry_with_more_time


def search_until_guarantee(noise, X, y, **options):
    return retry_with_more_time(
        lambda seconds: juntas.search(X, y, max_time=seconds, **options),
        lambda result: (result.noise_ruled_out or 0) >= noise,
    )


def search_until_found(subset, X, y, **options):
    return retry_with_more_time(
        lambda seconds: juntas.search(X, y, k=len(subset), max_time=seconds, **options),
        lambda result: result.subsets[0] == tuple(sorted(subset)),
    )


@pytest.mark.parametrize("ones", [0.5, np.linspace(0.08, 0.4, 200)], ids=["fair", "skewed"])
def test_parities_at_the_stated_noise_are_found(ones):
    """Each table has the noise that the last search stated, so many lie at the limit."""
    noise, seconds, found = 0.05, 0.03, []
    for seed in range(300):
        X, y, planted = make_parity(seed, 1000, 200, 6, noise, ones)
        result = juntas.search(X, y, k=6, top=1, n_jobs=1, max_time=seconds, random_state=seed)
        if result.noise_ruled_out is None:
            seconds *= 1.2
            continue
        if result.noise_ruled_out >= noise:
            found.append(result.subsets[0] == planted)
        noise = min(result.noise_ruled_out, 0.25)
        if len(found) == 25:
            break
    assert len(found) == 25
    assert sum(found) >= 22


def test_a_parity_is_found_with_its_exact_score_and_the_guarantee_is_shown(kernel):
    X, y, planted = make_parity(1, 600, 120, 6, 0.02)
    result = search_until_guarantee(0.1, X, y, k=6, n_jobs=3)
    assert (result.subsets[0], result.optimal) == (planted, False)
    assert result.scores[0] == juntas.search(X[:, planted], y, k=6).scores[0]
    assert json.loads(to_json(result))["noise_ruled_out"] == result.noise_ruled_out
    assert (
        f"Any parity of 6 two-valued columns that errs on at most {100 * result.noise_ruled_out:g}%"
        " of the rows would have been found with probability 99%."
    ) in str(result)


def test_there_is_no_guarantee_where_none_applies():
    X, y, _ = make_parity(0, 2000, 1500, 10, 0)
    genotypes = X[:, :300] + X[:, 300:600]
    for result in [
        juntas.search(X[:, :30], y, k=3, max_time=100),
        juntas.search(X, y, k=10, max_time=0.05),
        juntas.search(genotypes, y, k=5, max_time=0.05),
        juntas.search(X[:, :200], np.arange(2000) % 9, k=5, max_time=0.05),
    ]:
        assert result.noise_ruled_out is None
        assert "parity" not in str(result)


@pytest.mark.parametrize("is_rare", [False, True])
def test_a_smaller_parity_seeds_the_rest_of_its_junta(is_rare):
    X, y, planted = make_parity(2, 3000, 150, 4, 0)
    gate = X[:, :3].all(axis=1) if is_rare else ~X[:, :3].all(axis=1)
    search_until_found((*planted, 0, 1, 2), X, y & gate)


@pytest.mark.parametrize("kind", ["classes", "numbers", "weights", "missing", "levels", "include"])
def test_other_targets_and_columns_are_split(kind):
    X, y, planted = make_parity(3, 1500, 200, 5, 0.02)
    rng, options = np.random.default_rng(0), {}
    if kind == "classes":
        y = y * rng.integers(1, 3, len(y))
    elif kind == "numbers":
        y = y + rng.normal(0, 0.25, len(y))
    elif kind == "weights":
        options["sample_weight"] = rng.random(len(y))
    elif kind == "missing":
        X = np.where(rng.random(X.shape) < 0.005, np.nan, X)
    elif kind == "levels":
        X[:, ::3] = 2 * X[:, ::3] + rng.integers(2, size=X[:, ::3].shape)
    else:
        X, y, planted = make_parity(3, 1500, 200, 6, 0.02)
        options["include"] = [planted[2]]
    assert search_until_found(planted, X, y, **options).coverage < 0.5


def test_duplicates_and_constant_columns_leave_the_guarantee_true():
    X, y, _ = make_parity(4, 600, 40, 6, 0.05)
    table = np.c_[np.tile(X, 4), np.zeros((600, 100), np.int8)]
    assert search_until_guarantee(0.15, table, y, k=6).errors[0] == 30


def test_a_checkpoint_keeps_the_guarantee_and_a_resumed_search_adds_to_it(tmp_path):
    X, y, planted = make_parity(5, 800, 150, 6, 0.02)
    options = {"k": 6, "checkpoint": tmp_path / "run.json"}
    first = search_until_guarantee(0.1, X, y, **options)
    again = juntas.search(X, y, max_time=1e-9, **options, random_state=1)
    assert (again.noise_ruled_out, again.subsets[0]) == (first.noise_ruled_out, planted)
    search_until_guarantee(first.noise_ruled_out + 0.005, X, y, **options)


def test_a_saved_model_keeps_the_guarantee(tmp_path):
    X, y, _ = make_parity(6, 600, 120, 6, 0.02)
    model = retry_with_more_time(
        lambda seconds: juntas.JuntaClassifier(k=6, max_time=seconds).fit(X, y),
        lambda model: model.result_.noise_ruled_out,
    )
    model.save(tmp_path / "model.json")
    loaded = juntas.load(tmp_path / "model.json")
    assert loaded.result_.noise_ruled_out == model.result_.noise_ruled_out


def test_an_estimate_and_an_error_state_the_guarantee_of_max_time():
    X, y, _ = make_parity(7, 2000, 200, 8, 0)
    short, long = (juntas.estimate(X, y, k=8, max_time=time, n_jobs=1) for time in (30, 30_000))
    assert 0 < short.noise_ruled_out < long.noise_ruled_out <= 0.4
    assert "With max_time=30, any parity of k two-valued columns that errs on" in str(short)
    with pytest.raises(ValueError, match=r"With max_time=60, any parity .* core-week"):
        juntas.search(X, y, k=8)
    assert juntas.estimate(X, y, k=2).noise_ruled_out is None


@pytest.fixture
def depth_of_three(monkeypatch):
    """On 150 columns, this budget covers the exhaustive search only up to k=3."""
    monkeypatch.setattr("juntas._core.SIZE_BUDGET", 1e8)


def test_the_choice_of_k_exceeds_the_depth_on_every_kernel(depth_of_three, kernel):
    X, y, planted = make_parity(8, 1500, 150, 4, 0.1)
    results = [juntas.search(X, y, k="auto", n_jobs=n_jobs) for n_jobs in (1, 3)]
    assert str(results[0]) == str(results[1])
    assert (results[0].subsets[0], results[0].max_k, results[0].optimal) == (planted, 3, False)
    assert "time ran out" not in str(results[0])
    assert juntas.search(X, y, k="auto", max_k=3).k == 0


def test_the_classifier_finds_a_junta_around_a_parity(depth_of_three, tmp_path):
    X, y, planted = make_parity(9, 1500, 150, 4, 0)
    model = juntas.JuntaClassifier().fit(X, y & X[:, 0])
    model.save(tmp_path / "model.json")
    for each in model, juntas.load(tmp_path / "model.json"):
        assert tuple(each.features_) == (0, *planted)
        assert each.score(X, y & X[:, 0]) == 1
        assert each.certificate().best_possible_lower is None


@pytest.mark.parametrize("ones", [0.5, 0.1])
def test_the_larger_k_search_adds_no_false_column(depth_of_three, ones):
    for seed in range(10):
        X, y, planted = make_parity(seed, 400, 150, 2, 0.5 if seed % 2 else 0.1, ones)
        result = juntas.search(X, y, k="auto", top=1)
        assert result.optimal
        assert set(result.subsets[0]) <= set(planted)


def test_a_wide_table_gets_the_full_budget_before_no_column_is_selected():
    X, y, planted = make_parity(0, 1000, 4000, 3, 0.25)
    model = juntas.JuntaClassifier(n_jobs=1).fit(X, y)
    assert (tuple(model.features_), model.max_k_) == (planted, 2)
