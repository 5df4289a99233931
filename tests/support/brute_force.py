"""Slow reference implementations of the search and of the rule for unseen cells."""

from collections import Counter, defaultdict
from decimal import Decimal
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np


@cache
def ln(number):
    return Decimal(number).ln()


def x_log_x(weight):
    return weight * ln(weight)


def count_cells(rows, subset):
    """`rows` counts each distinct (values, label)."""
    cells = defaultdict(Counter)
    for (values, label), count in rows.items():
        cells[tuple(values[column] for column in subset)][label] += count
    return cells


def count_distinct_rows(X, y, weights=None):
    rows = Counter()
    weights = [1] * len(y) if weights is None else map(Decimal, weights.tolist())
    for values, target, weight in zip(X.tolist(), y.tolist(), weights, strict=True):
        rows[tuple("missing" if value != value else value for value in values), target] += weight
    return +rows


def score_classes(cells, criterion):
    classes = sum(cells, Counter())
    n = Decimal(classes.total())
    if criterion == "error":
        return 1 - sum(max(cell.values()) for cell in cells) / n
    if criterion == "balanced_error":
        shares = sum(max(Decimal(cell[y]) / classes[y] for y in cell) for cell in cells)
        return 1 - shares / len(classes)
    if criterion == "chi2":
        squares = (Decimal(c[y]) ** 2 / (c.total() * classes[y]) for c in cells for y in c)
        return n * (sum(squares) - 1)
    information = x_log_x(n) - sum(map(x_log_x, classes.values()))
    for cell in cells:
        information += sum(map(x_log_x, cell.values())) - x_log_x(cell.total())
    if criterion == "mutual_info":
        return information / n
    return 2 * (len(cells) - 1) * (len(classes) - 1) - 2 * information


def sum_squared_deviations(values):
    mean = sum(Decimal(value) * weight for value, weight in values.items()) / values.total()
    return sum((Decimal(value) - mean) ** 2 * weight for value, weight in values.items())


def score_numbers(cells, criterion):
    overall, within = sum(cells, Counter()), sum(map(sum_squared_deviations, cells))
    n, m = overall.total(), len(cells)
    if criterion == "squared_error":
        return within / n
    unexplained = within / sum_squared_deviations(overall) if len(overall) > 1 else 1
    return ((n - m) * ln(max(unexplained, Decimal("1e-12"))) + (m - 1) * ln(n)) / 2


class Ranked(NamedTuple):
    subset: tuple
    score: float
    gain: float
    errors: int


def rank_subsets(
    X, y, k, criterion, include=(), sample_weight=None, missing="level", rank_by="score"
):
    """Return every subset, best first. Decimal arithmetic preserves exact ties."""
    rows = count_distinct_rows(X, y, sample_weight)
    sign = -1 if criterion in ("mutual_info", "chi2") else 1

    @cache
    def group_cells(subset):
        cells = count_cells(rows, subset).items()
        return [counts for cell, counts in cells if missing == "level" or "missing" not in cell]

    @cache
    def score(subset):
        scorer = score_numbers if criterion.startswith("squared") else score_classes
        return scorer(group_cells(subset), criterion)

    ranked = []
    for subset in combinations(range(X.shape[1]), k):
        if not set(include) <= set(subset):
            continue
        parts = [
            tuple(c for c in subset if c != out) for out in set(subset) - set(include) or subset
        ]
        gain = min(sign * (score(part) - score(subset)) for part in parts)
        errors = sum(cell.total() - max(cell.values()) for cell in group_cells(subset))
        loss = round(-gain if rank_by == "gain" else sign * score(subset), 16)
        ranked.append((loss, Ranked(subset, float(score(subset)), float(gain), errors)))
    return [entry for _, entry in sorted(ranked)]


def log_bayes_factor(X, y, subset):
    if not subset:
        return 0
    shares = {label: count / len(y) for label, count in Counter(y.tolist()).items()}
    logs = []
    for a in (0.25, 1, 4, 16, 64, 256):
        logs.append(0)
        for cell in count_cells(count_distinct_rows(X, y), subset).values():
            logs[-1] -= sum(np.log(a + i) for i in range(cell.total()))
            for label, count in cell.items():
                logs[-1] += sum(np.log(a + i / shares[label]) for i in range(count))
    return np.logaddexp.reduce(logs) - np.log(6)


def predict_cells(X, y, queries):
    """The class index and the probabilities for each query row, and whether votes were used."""
    classes = sorted(set(y.tolist()))
    cells = {
        cell: np.array([counts[label] for label in classes])
        for cell, counts in count_cells(count_distinct_rows(X, y), range(X.shape[1])).items()
    }
    totals = sum(cells.values())

    def compute_vote(cell):
        distances = {
            other: sum(a != b for a, b in zip(cell, other, strict=True))
            for other in cells
            if other != cell
        }
        nearest = min(distances.values(), default=0)
        return sum((cells[other] for other in distances if distances[other] == nearest), 0 * totals)

    def choose_class(*preferences):
        return max(range(len(classes)), key=lambda c: (*(p[c] for p in preferences), -c))

    voting = (
        sum(own[choose_class(compute_vote(cell), totals)] for cell, own in cells.items())
        > totals.max()
    )
    predictions, probabilities = [], []
    for cell in map(tuple, queries.tolist()):
        own = cells.get(cell, 0 * totals)
        prior = compute_vote(cell) if voting else totals
        predictions.append(choose_class(own, prior, totals))
        probabilities.append((own + prior / prior.sum()) / (own.sum() + 1))
    return np.array(predictions), np.array(probabilities), voting
