"""Smaller versions of the studies in benchmarks/interactions.py."""

import numpy as np
import pytest

import juntas
import simulated_studies as studies


@pytest.fixture(scope="module")
def panel():
    return studies.simulate_panel(np.random.default_rng(0), sample_count=1000)


def count_false_positives(simulate, row_count, study_count, panel, **options):
    datasets = (
        simulate(np.random.default_rng(seed), row_count, panel) for seed in range(study_count)
    )
    results = (
        juntas.interactions(X, y, 2, 1, covariates, 1, **options) for X, y, covariates in datasets
    )
    return sum(result.significant.any() for result in results)


@pytest.mark.parametrize("kind", studies.NULL_STUDIES)
def test_false_positive_rate_is_controlled(kind, panel):
    assert count_false_positives(studies.NULL_STUDIES[kind], 1000, 20, panel) <= 3


@pytest.mark.parametrize(
    "simulate",
    [
        studies.simulate_hidden_populations,
        studies.simulate_untyped_variant,
        studies.simulate_relatives,
    ],
)
def test_default_baseline_removes_false_positives_in_large_studies(simulate, panel):
    assert count_false_positives(simulate, 10_000, 4, panel, baseline="covariates") >= 3
    assert count_false_positives(simulate, 10_000, 4, panel) <= 1


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("model", studies.MODELS)
def test_power_matches_a_glm_with_the_true_main_effects(model, is_binary):
    detected_count = glm_count = 0
    for seed in range(15):
        X, y = studies.simulate_interaction(np.random.default_rng(seed), model, is_binary)
        result = juntas.interactions(X, y, top=1, n_jobs=1)
        detected_count += result.subsets[0] == studies.PAIR and result.significant[0]
        glm_count += studies.compute_glm_p(X, y) <= result.threshold
    assert detected_count >= max(7, glm_count - 2)


def test_linked_blocks_are_not_detected_as_ancestry():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        genes = rng.binomial(2, 0.4, (2000, 2))
        X = np.where(
            rng.random((2000, 60)) < 0.15, rng.binomial(2, 0.4, (2000, 60)), np.tile(genes, 30)
        )
        result = juntas.interactions(X, 0.5 * genes.prod(axis=1) + rng.normal(size=2000))
        assert (result.populations, result.significant[0]) == (0, True)
        assert sum(result.subsets[0]) % 2 == 1  # one column from each block


@pytest.mark.parametrize("seed", [63, 70, 208, 217, 260, 299])
def test_an_extreme_value_in_a_rare_genotype_is_no_interaction(seed):
    """Each of these null studies has one in a cell of a few rows."""
    X, y, _ = studies.simulate_skewed_noise(np.random.default_rng([seed, 5]), 500, None)
    assert not juntas.interactions(X, y, n_jobs=1).significant.any()
