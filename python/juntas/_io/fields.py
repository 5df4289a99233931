"""Schema fields. Each converts a value to its stored form, and validates a stored value."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from juntas._utils.validation import MAX_INT32

_REQUIRED = object()


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _identity(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Field:
    read: Callable[[Any], Any]
    write: Callable[[Any], Any] = _identity
    attribute: str | None = None
    default: Any = _REQUIRED
    may_be_unset: bool = False

    def with_attribute(self, attribute: str) -> Field:
        """Map the field to an attribute whose name differs from the stored key."""
        return replace(self, attribute=attribute)

    def with_default(self, default: Any) -> Field:
        """Use `default` for files that were written before the field existed."""
        return replace(self, default=default)

    def allow_none(self) -> Field:
        return replace(
            self,
            read=lambda stored: None if stored is None else self.read(stored),
            write=lambda value: None if value is None else self.write(value),
        )

    def allow_unset(self) -> Field:
        """Omit the key if the attribute is not set, and the attribute if the key is absent."""
        return replace(self, may_be_unset=True)


def _make_field(
    is_valid: Callable[[Any], object], expected: str, write: Callable[[Any], Any] = _identity
) -> Field:
    def read(stored: Any) -> Any:
        if not is_valid(stored):
            raise ValueError(f"expected {expected}, not {stored!r:.40}")
        return stored

    return Field(read, write)


def integer(low: int = 0, high: float = MAX_INT32) -> Field:
    expected = f"an integer from {low} to {high:,}"
    return _make_field(lambda v: type(v) is int and low <= v <= high, expected, int)


def choice(*choices: str) -> Field:
    return _make_field(lambda v: isinstance(v, str) and v in choices, f"one of {choices}")


def array(kinds: str, dimensions: int = 1, *, finite: bool = False) -> Field:
    """Return a field for arrays whose `dtype.kind` is one of the characters in `kinds`."""

    def is_valid(stored: Any) -> bool:
        return (
            isinstance(stored, np.ndarray)
            and stored.dtype.kind in kinds
            and stored.ndim == dimensions
            and (not finite or bool(np.isfinite(stored).all()))
        )

    return _make_field(is_valid, f"a {'finite ' if finite else ''}{dimensions}-D {kinds!r} array")


def exact_array(dtype: type, dimensions: int, *, finite: bool = False) -> Field:
    """Return a field for arrays of exactly `dtype`, which the core takes without conversion."""
    expected: np.dtype[Any] = np.dtype(dtype)
    same_kind = array(expected.kind, dimensions, finite=finite)
    return _make_field(lambda v: same_kind.read(v).dtype == expected, f"an array of {expected}")


def sequence(item: Field, container: Callable[[Any], Any] = list) -> Field:
    return Field(
        lambda stored: container([item.read(each) for each in _LIST.read(stored)]),
        lambda values: [item.write(each) for each in values],
    )


_LIST = _make_field(lambda v: type(v) is list, "a list")
BOOLEAN = _make_field(lambda v: type(v) is bool, "true or false", bool)
FINITE_FLOAT = _make_field(lambda v: type(v) is float and isfinite(v), "a finite float", float)
FLOAT = _make_field(lambda v: type(v) is float, "a float", float)
STRING = _make_field(lambda v: isinstance(v, str), "a string")
HASHABLE = _make_field(lambda v: hash(v) is not None, "a hashable value")
MAPPING = _make_field(lambda v: type(v) is dict, "a mapping")
# The distinct values of a column, or the classes of a target.
VALUES = _make_field(
    lambda v: array("biufmMO").read(v).dtype.kind != "O" or hash(tuple(v)) is not None, "values"
)


@dataclass(frozen=True)
class Schema:
    """The fields of an object, by stored key.

    After reading, `finish` computes the `derived` attributes. Consistency between fields is not
    validated, since the file's checksum detects edits.
    """

    fields: dict[str, Field]
    finish: Callable[[Any], None] = _identity
    derived: Collection[str] = ()

    @property
    def attributes(self) -> dict[str, Field]:
        return {field.attribute or key: field for key, field in self.fields.items()}

    def write(self, source: object) -> dict[str, Any]:
        state = vars(source)
        return {
            key: field.write(state[field.attribute or key])
            for key, field in self.fields.items()
            if not field.may_be_unset or (field.attribute or key) in state
        }

    def read_into(self, target: Any, stored: Any) -> Any:
        unknown = MAPPING.read(stored).keys() - self.fields.keys()
        require(not unknown, f"it has the unknown field {next(iter(unknown), '')!r:.40}")
        state = vars(target)
        for key, field in self.fields.items():
            if key in stored:
                try:
                    state[field.attribute or key] = field.read(stored[key])
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None
            elif not field.may_be_unset:
                require(field.default is not _REQUIRED, f"the field {key!r} is missing")
                state[field.attribute or key] = field.default
        self.finish(target)
        return target


def record(cls: type, fields: dict[str, Field], finish: Callable[[Any], None] = _identity) -> Field:
    """Return a field for instances of `cls`, with `fields` by stored key.

    Stored keys never change. Use `Field.with_attribute` where an attribute has another name.
    """
    schema = Schema(fields, finish)
    return Field(lambda stored: schema.read_into(object.__new__(cls), stored), schema.write)
