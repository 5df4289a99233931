"""Validation of arguments, with errors that name the parameter and its value."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from inspect import signature
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from juntas import _core

MAX_INT32 = 2**31 - 1


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def check_integer(name: str, value: Any, low: int, high: int = MAX_INT32, why: str = "") -> int:
    """Return `value` as an int in [`low`, `high`]. `why` is appended to the range error."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name}={value} is out of range: it must be from {low} to {high:,}{why}")
    return int(value)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def check_real(
    name: str, value: Any, low: float, high: float = inf, *, above: bool = False
) -> float:
    """Return `value` as a finite float in [`low`, `high`]; `above=True` excludes `low`."""
    if not (is_number(value) and (low < value if above else low <= value) and value <= high):
        lower = f"above {low}" if above else f"at least {low}"
        upper = f" and at most {high}" if high < inf else ""
        raise ValueError(f"{name} must be a number that is {lower}{upper}, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def resolve_thread_count(n_jobs: Any) -> int:
    """Convert `n_jobs` to the core's thread count, in which 0 means every available core.

    As in joblib, -2 is all cores but one, and None is 1 unless `joblib.parallel_config` sets it.
    """
    if n_jobs is None:
        from joblib.parallel import get_active_backend

        backend, n_jobs = get_active_backend()
        n_jobs = backend.default_n_jobs if n_jobs is None else n_jobs
    jobs = check_integer("n_jobs", n_jobs, -MAX_INT32)
    if jobs == 0:
        raise ValueError("n_jobs=0 means no threads; use 1 or more, or -1 for every core")
    return 0 if jobs == -1 else jobs if jobs > 0 else max(1, _core.default_threads() + 1 + jobs)


def draw_seed(random_state: Any) -> int:
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except TypeError, ValueError:
        raise ValueError(
            f"random_state cannot be {random_state!r}; expected an integer >= 0, Generator or None"
        ) from None


def format_suggestion(unknown: object, names: Iterable[object]) -> str:
    """Return an error message's "; did you mean ...?" suffix, or "" if no name is similar."""
    by_key = {str(name).casefold(): name for name in names}
    matches = [repr(by_key[key]) for key in get_close_matches(str(unknown).casefold(), by_key)]
    return f"; did you mean {' or '.join(matches)}?" if matches else ""


def bind_options(function: Callable[..., Any], *arguments: Any, **options: Any) -> dict[str, Any]:
    """Bind the arguments that follow X and y to the parameters of `function`, with defaults."""
    bound = signature(function).bind(None, None, *arguments, **options)
    bound.apply_defaults()
    return {name: value for name, value in bound.arguments.items() if name not in ("X", "y")}


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or raise an error that names the `extra` to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the library {error.name}: "
            f'run pip install ".[{extra}]" in your copy of juntas'
        ) from None
