"""Bounds on true errors, for rows drawn independently from one distribution."""

from dataclasses import dataclass
from math import ceil, floor
from numbers import Real

from juntas import _core
from juntas._utils.html import render_element, wrap_for_notebook


@dataclass(frozen=True)
class Certificate:
    """Each bound holds separately with probability at least ``1 - delta``.

    Attributes
    ----------
    error_upper : float
        The model's true error is at most this.
    best_possible_lower : float or None
        Every rule on k of the columns, the included ones among them, has at least this true error.
        It is None if ``max_time`` expired during the search.
    training_error : float
    delta : float
    k : int
    approximate : bool
        True if bins or pooled values were chosen on the training rows, or duplicates were dropped.
    """

    error_upper: float
    best_possible_lower: float | None
    training_error: float
    delta: float
    k: int
    approximate: bool

    def __str__(self) -> str:
        upper = f"The model's true error is at most {ceil(self.error_upper * 1e3) / 1e3:.1%}"
        qualifier = "about " if self.approximate else ""
        confidence = f"{qualifier}{100 * (1 - self.delta):.10g}% confidence"
        if self.best_possible_lower is None:
            return f"{upper}, with {confidence}. The time ran out, so there is no lower bound."
        lower = floor(self.best_possible_lower * 1e3) / 1e3
        return (
            f"{upper}, and no rule with k={self.k} gets below {lower:.1%}. "
            f"Each holds with {confidence}."
        )

    def _repr_html_(self) -> str:
        error = f"Training error: {self.training_error:.1%}."
        return wrap_for_notebook(render_element("p", self), render_element("p", error))


@dataclass(frozen=True)
class CertificateInputs:
    """The statistics of a fit from which a certificate for any delta is computed."""

    rows: int
    errors: int
    min_errors: int | None  # over all k-juntas, or None after a timeout
    log_models: float  # ln(subset count * number of functions on the selected subset)
    k_count: int  # the number of candidates for k
    k: int
    approximate: bool

    def compute_certificate(self, delta: float) -> Certificate:
        if not isinstance(delta, Real) or not 0 < delta < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta!r}")
        risk, lower = float(delta) / self.k_count, None
        if self.min_errors is not None:
            lower = _core.compute_error_lower_bound(self.rows, self.min_errors, risk)
        upper = _core.compute_error_upper_bound(self.rows, self.errors, self.log_models, risk)
        return Certificate(upper, lower, self.errors / self.rows, delta, self.k, self.approximate)
