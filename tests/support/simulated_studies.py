"""Simulated studies with and without an interaction. benchmarks/interactions.py uses them too.

Each null study takes a generator, a row count and a *panel*: the genotypes of related individuals
at linked SNPs, in genome order. It returns X, y and the covariates.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

COLUMN_COUNT = 100
PAIR = (40, 70)
MAIN_EFFECT_COUNT = 5


def simulate_panel(rng, founder_count=8, sample_count=500, snp_count=1200):
    """Return genotypes whose haplotypes are mosaics of a few founder haplotypes."""
    alleles = rng.random((founder_count, snp_count)) < rng.uniform(0.2, 0.5, snp_count)
    segments = np.cumsum(rng.random((2 * sample_count, snp_count)) < 0.02, axis=1)
    origins = np.take_along_axis(rng.integers(founder_count, size=segments.shape), segments, axis=1)
    return (
        alleles[origins, np.arange(snp_count)]
        .reshape(2, sample_count, snp_count)
        .sum(axis=0, dtype=np.int8)
    )


def draw_genotypes(rng, frequencies, row_count):
    shape = row_count, frequencies.shape[-1]
    return sum((rng.random(shape, np.float32) < frequencies).view(np.int8) for _ in range(2))


def draw_unlinked_genotypes(rng, row_count):
    return draw_genotypes(rng, rng.uniform(0.1, 0.5, COLUMN_COUNT), row_count)


def draw_additive_effects(rng, X):
    mean = X[:, :MAIN_EFFECT_COUNT] @ rng.uniform(0.3, 0.7, MAIN_EFFECT_COUNT)
    return mean - mean.mean()


def draw_target(rng, mean, is_binary=None):
    """Return `mean` plus noise, or classes with those log odds. None chooses at random."""
    if is_binary or (is_binary is None and rng.random() < 0.5):
        return rng.random(len(mean)) < expit(mean - 1)
    return mean + rng.normal(size=len(mean))


def simulate_additive_log_odds(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    return (
        X,
        draw_target(rng, 1.5 * draw_additive_effects(rng, X) - rng.uniform(0, 2.5), True),
        None,
    )


def simulate_additive_trait(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    return X, draw_target(rng, draw_additive_effects(rng, X), False), None


def simulate_log_additive_trait(rng, row_count, panel):
    X, y, _ = simulate_additive_trait(rng, row_count, panel)
    return X, np.exp(rng.uniform(0.2, 1.2) * y), None


def simulate_skewed_noise(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    noise = (
        rng.gamma(rng.uniform(0.7, 4), size=row_count)
        if rng.random() < 0.5
        else rng.lognormal(size=row_count)
    )
    return X, draw_additive_effects(rng, X) + noise / noise.std(), None


def simulate_unequal_variances(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    std_dev = (1 + 0.5 * X[:, 0]) * (1 + 0.5 * X[:, 10])
    return X, draw_additive_effects(rng, X) + 0.6 * std_dev * rng.normal(size=row_count), None


def simulate_hidden_populations(rng, row_count, panel):
    ancestral, population = rng.uniform(0.1, 0.5, COLUMN_COUNT), rng.integers(3, size=row_count)
    frequencies = rng.beta(9 * ancestral, 9 * (1 - ancestral), (3, COLUMN_COUNT))  # an Fst of 0.1
    return (
        draw_genotypes(rng, frequencies[population], row_count),
        draw_target(rng, 0.8 * (population - 1.0)),
        None,
    )


def simulate_confounding_covariates(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    covariates = np.c_[
        0.5 * X[:, 20] * X[:, 30] + rng.normal(size=row_count), rng.integers(2, size=row_count)
    ]
    return (
        X,
        draw_target(rng, draw_additive_effects(rng, X) + covariates @ [0.7, 0.5] - 0.5),
        covariates,
    )


def simulate_untyped_variant(rng, row_count, panel):
    first = rng.integers(panel.shape[1] - COLUMN_COUNT)
    window = panel[
        rng.choice(len(panel), row_count, replace=row_count > len(panel)),
        first : first + COLUMN_COUNT + 1,
    ]
    cause = 30 + window[:, 30:70].std(axis=0).argmax()
    return np.delete(window, cause, axis=1), draw_target(rng, 0.7 * (window[:, cause] - 1.0)), None


def simulate_relatives(rng, row_count, panel):
    """Half of the variance is due to 1,200 SNPs, of which a quarter are typed."""
    snps = panel[:, np.sort(rng.choice(panel.shape[1], 1200, replace=False))]
    if row_count > 1.1 * len(panel):  # families of ten children of the panel
        parents = snps[rng.integers(len(panel), size=(2, row_count // 10))].repeat(10, axis=1)
        snps = ((parents + rng.integers(2, size=parents.shape, dtype=np.int8)) >> 1).sum(0, np.int8)
    genetic = snps.astype(np.float32) @ rng.normal(size=1200).astype(np.float32)
    return snps[:, ::4], draw_target(rng, (genetic - genetic.mean()) / genetic.std()), None


def simulate_backcross(rng, row_count, chromosome_count, marker_count, recombination_rate):
    crossovers = rng.random((row_count, chromosome_count, marker_count)) < recombination_rate
    crossovers[:, :, 0] = rng.integers(2, size=(row_count, chromosome_count))
    return (crossovers.cumsum(axis=2) % 2).reshape(row_count, -1)


def simulate_selective_genotyping(rng, row_count, panel):
    """Most markers are typed only in the rows with the most extreme values of the target."""
    X = simulate_backcross(rng, row_count, 12, 9, 0.1).astype(float)
    y = rng.choice([0, 0.5]) * X[:, 4] + rng.normal(size=row_count)
    deviations = np.abs(y - np.median(y))
    X[deviations < np.quantile(deviations, rng.uniform(0.4, 0.7)), 18:] = np.nan
    return X, y, None


def draw_sexed_genotypes(rng, row_count):
    """The last 5 to 20 columns are X-linked, and are coded 0 or 2 in males."""
    X, is_male = (
        draw_unlinked_genotypes(rng, row_count),
        rng.random(row_count) < rng.uniform(0.3, 0.7),
    )
    frequencies = rng.uniform(0.1, 0.5, rng.integers(5, 21))
    male = 2 * (rng.random((row_count, len(frequencies))) < frequencies)
    female = draw_genotypes(rng, frequencies, row_count)
    X[:, -len(frequencies) :] = np.where(is_male[:, None], male, female)
    return X, is_male


def simulate_unrecorded_sex(rng, row_count, panel):
    X, is_male = draw_sexed_genotypes(rng, row_count)
    return X, draw_target(rng, 1.8 * is_male), None


def simulate_sex_specific_effect(rng, row_count, panel):
    X, is_male = draw_sexed_genotypes(rng, row_count)
    return X, draw_target(rng, is_male * (0.5 + 1.2 * X[:, 0])), is_male


def simulate_population_specific_effect(rng, row_count, panel):
    ancestral, population = rng.uniform(0.2, 0.5, COLUMN_COUNT), rng.integers(2, size=row_count)
    frequencies = rng.beta(9 * ancestral, 9 * (1 - ancestral), (2, COLUMN_COUNT))
    X = draw_genotypes(rng, frequencies[population], row_count)
    return X, draw_target(rng, population * (0.5 + X[:, 0])), None


def simulate_duplicate_rows(rng, row_count, panel):
    """A fifth of the rows occur twice."""
    X = draw_unlinked_genotypes(rng, row_count * 5 // 6)[:, : rng.choice([20, COLUMN_COUNT])]
    indices = rng.permutation(np.arange(row_count) % len(X))
    return X[indices], draw_target(rng, draw_additive_effects(rng, X))[indices], None


def simulate_covariate_outlier(rng, row_count, panel):
    X = draw_unlinked_genotypes(rng, row_count)
    bmi = 25 + 3 * X[:, 20] * X[:, 30] + rng.normal(0, 3, row_count)
    y = draw_target(rng, 0.3 * (bmi - 25))
    bmi[rng.integers(row_count)] = rng.choice([999, -999])
    return X, y, bmi


NULL_STUDIES = {
    "additive effects on odds": simulate_additive_log_odds,
    "additive effects on a number": simulate_additive_trait,
    "additive effects on its logarithm": simulate_log_additive_trait,
    "skewed noise": simulate_skewed_noise,
    "unequal variances": simulate_unequal_variances,
    "hidden populations": simulate_hidden_populations,
    "confounding covariates": simulate_confounding_covariates,
    "an untyped causal SNP among linked ones": simulate_untyped_variant,
    "relatives": simulate_relatives,
    "selective genotyping": simulate_selective_genotyping,
    "X-linked SNPs and unrecorded sex": simulate_unrecorded_sex,
    "X-linked SNPs and a sex-specific effect": simulate_sex_specific_effect,
    "a population-specific effect": simulate_population_specific_effect,
    "duplicate rows": simulate_duplicate_rows,
    "999 or -999 in a covariate": simulate_covariate_outlier,
}

# The effect in each cell, scaled so that a full model finds it in about two thirds of 2,000 rows.
MODELS = {
    "product": lambda a, b: 0.28 * (a - 0.8) * (b - 0.8),
    "chessboard": lambda a, b: 0.27 * ((a + b) % 2 - 0.5),
    "threshold": lambda a, b: 0.58 * ((a > 0) & (b > 0)),
}


def simulate_interaction(rng, model, is_binary, row_count=2000):
    X = draw_unlinked_genotypes(rng, row_count)
    X[:, PAIR] = draw_genotypes(rng, np.array([0.4, 0.4]), row_count)
    effect = MODELS[model](*X[:, PAIR].T) * (2.3 if is_binary else 1)
    return X, draw_target(rng, draw_additive_effects(rng, X) + effect, is_binary)


def compute_glm_p(X, y):
    """Return the p-value of the cells of PAIR in a GLM that has the true main effects."""
    import statsmodels.api as sm
    from scipy.stats import chi2

    a, b = (np.eye(3)[X[:, column], 1:] for column in PAIR)
    lower = np.c_[np.ones(len(y)), X[:, :MAIN_EFFECT_COUNT], a, b]
    full = np.c_[lower, (a[:, :, None] * b[:, None]).reshape(-1, 4)]
    if y.dtype != bool:
        return sm.OLS(y, full).fit().compare_f_test(sm.OLS(y, lower).fit())[1]
    small, large = (
        sm.GLM(y, terms, sm.families.Binomial()).fit().deviance for terms in (lower, full)
    )
    return chi2.sf(small - large, 4)


def simulate_study(seed=0, row_count=1200, column_count=30, is_binary=False):
    """Main effects of columns 0 and 1, and an interaction of 3 and 8."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.3, 0.5, column_count), (row_count, column_count)).astype(
        float
    )
    covariates = pd.DataFrame(
        {"age": rng.normal(50, 9, row_count), "site": rng.choice(list("abc"), row_count)}
    )
    mean = 0.5 * (X[:, 0] + X[:, 1]) + 0.04 * covariates["age"] + (covariates["site"] == "b") - 3
    mean = mean.to_numpy() + (1.2 if is_binary else 0.6) * (X[:, 3] - 1) * (X[:, 8] - 1)
    return (
        X,
        rng.random(row_count) < expit(mean) if is_binary else mean + rng.normal(size=row_count),
        covariates,
    )
