"""A measured value and its target."""

from dataclasses import dataclass
from typing import Any

from timing.usage import Usage


@dataclass(frozen=True)
class Measurement:
    label: str
    shape: str = ""
    value: float | None = None
    unit: str = ""
    min_value: float | None = None
    max_value: float | None = None
    seconds: float | None = None
    peak_megabytes: float | None = None
    added_megabytes: float | None = None
    reference_name: str = ""
    reference_seconds: float | None = None

    @property
    def is_met(self) -> bool | None:
        if self.value is None:
            return None
        if self.min_value is not None:
            return bool(self.value >= self.min_value)
        return None if self.max_value is None else bool(self.value <= self.max_value)


def record_timing(label: str, shape: object, usage: Usage, **fields: Any) -> Measurement:
    fields |= {"peak_megabytes": usage.peak_megabytes, "added_megabytes": usage.added_megabytes}
    return Measurement(label, str(shape), seconds=usage.seconds, **fields)


def record_ratio(
    label: str,
    shape: object,
    usage: Usage,
    reference_name: str,
    reference: Usage,
    *,
    min_speedup: float | None = None,
    max_ratio: float | None = None,
    is_speedup: bool = False,
) -> Measurement:
    """Compare two timings. The target is a minimum speed-up, or a maximum ratio of the times."""
    is_speedup |= min_speedup is not None
    return record_timing(
        label,
        shape,
        usage,
        value=reference.seconds / usage.seconds
        if is_speedup
        else usage.seconds / reference.seconds,
        unit="x as fast" if is_speedup else "x the time",
        min_value=min_speedup,
        max_value=max_ratio,
        reference_name=f"{reference_name} ({reference.note})" if reference.note else reference_name,
        reference_seconds=reference.seconds,
    )


def record_skip(label: str, reason: str) -> Measurement:
    return Measurement(label, reference_name=f"not timed: {reason}")
