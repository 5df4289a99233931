"""Simulated studies of SNPs and an exposure. In the null studies, no SNP interacts with it."""

import numpy as np
from scipy.special import expit


def simulate_genotypes(rng, row_count, snp_count, min_frequency=0.01):
    frequencies = np.exp(rng.uniform(np.log(min_frequency), np.log(0.5), snp_count))
    return draw_calls(rng, np.broadcast_to(frequencies, (row_count, snp_count)))


def draw_calls(rng, frequencies):
    alleles = rng.random((2, *frequencies.shape), np.float32) < frequencies
    return alleles.sum(axis=0, dtype=np.int8)


def draw_classes(rng, log_odds):
    return rng.random(len(log_odds)) < expit(log_odds)


def simulate_populations(rng, row_count, snp_count):
    """The exposure's frequency and its effect differ between two unlabelled populations."""
    population = rng.integers(2, size=row_count)
    ancestral = rng.uniform(0.1, 0.9, snp_count)
    frequencies = rng.beta(9 * ancestral, 9 * (1 - ancestral), (2, snp_count))  # F_ST = 0.1
    exposure = rng.random(row_count) < 0.3 + 0.3 * population
    y = 0.3 * population + exposure * (0.2 + 0.6 * population) + rng.normal(size=row_count)
    return draw_calls(rng, frequencies[population]), y, exposure


def simulate_admixture(rng, row_count, snp_count):
    """The exposure's effect changes sign with a continuous ancestry, at a constant mean."""
    ancestry = rng.uniform(size=(row_count, 1))
    ancestral = rng.uniform(0.1, 0.9, snp_count)
    first, second = rng.beta(9 * ancestral, 9 * (1 - ancestral), (2, snp_count))
    exposure = rng.normal(size=row_count)
    y = exposure * (ancestry[:, 0] - 0.5) + rng.normal(size=row_count)
    return draw_calls(rng, ancestry * first + (1 - ancestry) * second), y, exposure


def simulate_families(rng, row_count, snp_count):
    """Sibships of ten share most of their exposure, and the target is polygenic."""
    family = np.arange(row_count) // 10
    frequencies = rng.uniform(0.1, 0.5, snp_count)
    parents = (rng.random((family[-1] + 1, 2, 2, snp_count)) < frequencies)[family]
    is_first = rng.random((row_count, 2, snp_count)) < 0.5
    X = np.where(is_first, parents[:, :, 0], parents[:, :, 1]).sum(axis=1, dtype=np.int8)
    exposure = rng.normal(size=family[-1] + 1)[family] + 0.5 * rng.normal(size=row_count)
    polygenic = X @ rng.normal(size=snp_count)
    y = polygenic / polygenic.std() + 0.3 * exposure + rng.normal(size=row_count)
    return X, y, exposure


def simulate_unequal_variances(rng, row_count, snp_count):
    exposure = rng.normal(size=row_count)
    y = exposure + np.exp(0.5 * exposure) * rng.normal(size=row_count)
    return simulate_genotypes(rng, row_count, snp_count), y, exposure


def simulate_rare_exposure(rng, row_count, snp_count):
    """A tenth of the rows are exposed, which triples the scale of their skewed noise."""
    exposure = rng.random(row_count) < 0.1
    y = (1 + 2 * exposure) * rng.exponential(size=row_count)
    return simulate_genotypes(rng, row_count, snp_count), y, exposure


def simulate_curved_effect(rng, row_count, snp_count):
    """Five SNPs raise the exposure, whose effect is flat and then steep."""
    X = simulate_genotypes(rng, row_count, snp_count, 0.05)
    exposure = X[:, :5].sum(axis=1) + rng.normal(size=row_count)
    exposure = (exposure - exposure.mean()) / exposure.std()
    return X, 6 * np.maximum(exposure - 1, 0) + rng.normal(size=row_count), exposure


def simulate_rare_cases(rng, row_count, snp_count):
    """About one row in 21 is a case, and five SNPs have main effects."""
    X, exposure = simulate_genotypes(rng, row_count, snp_count), rng.normal(size=row_count)
    main_effects = 0.4 * (X[:, :5] - X[:, :5].mean(axis=0)).sum(axis=1)
    return X, draw_classes(rng, -3.2 + 0.5 * exposure + main_effects), exposure


def simulate_categories(rng, row_count, snp_count):
    """The exposure has four categories with unequal variances, and 5% of the calls are missing."""
    category = rng.choice(4, row_count, p=[0.5, 0.3, 0.15, 0.05])
    X = simulate_genotypes(rng, row_count, snp_count).astype(np.float32)
    X[rng.random(X.shape, np.float32) < 0.05] = np.nan
    y = category + (1 + 0.5 * category) * rng.normal(size=row_count)
    return X, y, np.array(list("abcd"))[category]


NULL_STUDIES = {
    "two populations, in which the exposure's effect differs": simulate_populations,
    "admixture, on which the exposure's effect depends": simulate_admixture,
    "sibships that share the exposure": simulate_families,
    "a variance that depends on the exposure": simulate_unequal_variances,
    "skewed noise and a rare exposure": simulate_rare_exposure,
    "a curved effect of an exposure that SNPs raise": simulate_curved_effect,
    "1 case to 20 controls": simulate_rare_cases,
    "four categories and missing calls": simulate_categories,
}
