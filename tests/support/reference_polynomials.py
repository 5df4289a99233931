"""Reference implementations of the polynomial fits, with a dense design matrix and NumPy."""

from itertools import combinations_with_replacement

import numpy as np

KINDS = ("signs", "skewed", "levels", "mixed", "reals")


def draw_signs(rng, rows, columns, plus=0.5):
    return np.where(rng.random((rows, columns)) < plus, 1, -1).astype(np.int8)


def draw_table(rng, kind, rows):
    """Return a table and the positions of its real-valued columns."""
    if kind in ("signs", "skewed"):
        return draw_signs(rng, rows, 7, 0.5 if kind == "signs" else 0.15), []
    X = rng.integers(3, size=(rows, 5)).astype(float)
    if kind != "levels":
        X[:, :2] = draw_signs(rng, rows, 2)
    if kind == "reals":
        X[:, 3:] = rng.normal(3, 2, size=(rows, 2))
    return X, [3, 4] if kind == "reals" else []


def evaluate_factors(training, X, real=()):
    """Return the values of each factor in the rows X, by its name in a monomial."""
    values = {}
    for position, (training_column, column) in enumerate(zip(training.T, X.T, strict=True)):
        levels = np.unique(training_column).tolist()
        if position in real:
            values[position] = (column - training_column.mean()) / (training_column.std() or 1)
        elif len(levels) == 1:
            values[position] = np.full(len(X), 1.0 if levels[0] > 0 else -1.0)
        elif len(levels) == 2:
            values[position] = 1.0 * (column == levels[1]) - (column == levels[0])
        else:
            values |= {(position, level): 1.0 * (column == level) for level in levels}
    return values


def list_monomials(training, degree, real=()):
    def is_allowed(monomial):
        columns = [f if isinstance(f, int) else f[0] for f in monomial if f not in real]
        return len(set(columns)) == len(columns)

    names = list(evaluate_factors(training, training, real))
    candidates = (m for k in range(degree + 1) for m in combinations_with_replacement(names, k))
    return list(filter(is_allowed, candidates))


def build_design(training, X, monomials, real=()):
    values, ones = evaluate_factors(training, X, real), np.ones(len(X))
    return np.column_stack([np.prod([ones, *(values[f] for f in m)], axis=0) for m in monomials])


def solve_ridge(matrix, y, alpha):
    """The first column is the constant, which is not penalised."""
    if alpha == 0:
        return np.linalg.lstsq(matrix, y)[0]
    means = matrix[:, 1:].mean(axis=0)
    left, values, right = np.linalg.svd(matrix[:, 1:] - means, full_matrices=False)
    slopes = right.T @ (values / (values**2 + alpha) * (left.T @ (y - y.mean())))
    return np.append(y.mean() - means @ slopes, slopes)


def find_independent_columns(matrix, prime=2**31 - 1):
    """Return the columns outside the span of earlier ones, by elimination modulo `prime`."""
    rest, kept = matrix.astype(np.int64) % prime, []
    for j in range(rest.shape[1]):
        if len(rows := np.flatnonzero(rest[:, j])):
            kept.append(j)
            pivot = rest[rows[0]] * pow(int(rest[rows[0], j]), -1, prime) % prime
            rest = (rest - np.outer(rest[:, j], pivot)) % prime
    return kept
