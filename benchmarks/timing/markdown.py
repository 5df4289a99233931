"""Prints measurements as Markdown tables."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from timing.measurement import Measurement

_HEADERS = [
    *("Benchmark", "Label", "Shape", "Value", "Target", "Met"),
    *("Time", "Peak MB (added)", "Reference", "Reference time"),
]


def _print_cells(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _format_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return (
        f"{_format_number(seconds)} s" if seconds >= 0.1 else f"{_format_number(1000 * seconds)} ms"
    )


def _format_memory(measurement: Measurement) -> str:
    peak, added = measurement.peak_megabytes, measurement.added_megabytes
    return ("" if peak is None else f"{peak:,.0f}") + ("" if added is None else f" (+{added:,.0f})")


def _format_target(measurement: Measurement) -> str:
    bounds = {">=": measurement.min_value, "<=": measurement.max_value}
    return "".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound is not None)


@contextmanager
def print_suite(name: str) -> Iterator[None]:
    print(f"\n## {name.capitalize()}\n")
    _print_cells(_HEADERS)
    _print_cells(["---"] * len(_HEADERS))
    start = time.monotonic()
    yield
    print(f"\nThis took {time.monotonic() - start:,.0f} s.")


def print_measurement(name: str, measurement: Measurement) -> None:
    value = (
        "" if measurement.value is None else _format_number(measurement.value) + measurement.unit
    )
    status = {None: "", True: "yes", False: "**no**"}[measurement.is_met]
    usage = [_format_duration(measurement.seconds), _format_memory(measurement)]
    reference = [measurement.reference_name, _format_duration(measurement.reference_seconds)]
    _print_cells(
        [
            name,
            measurement.label,
            measurement.shape,
            value,
            _format_target(measurement),
            status,
            *usage,
            *reference,
        ]
    )


def print_summary(measurements: Sequence[Measurement]) -> None:
    outcomes = [
        measurement.is_met for measurement in measurements if measurement.is_met is not None
    ]
    print(f"\n{sum(outcomes)} of {len(outcomes)} targets are met.")
