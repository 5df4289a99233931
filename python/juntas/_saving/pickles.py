"""Pickles store the same versioned fields as model files, and reference no private class."""

from importlib import import_module
from inspect import Parameter, signature
from typing import Any

from juntas._io.versioned_json import JsonFormat

# Increment the version when a schema changes, so that older releases report "newer", not "damaged".
FORMAT = JsonFormat("juntas-model", 3, "saved juntas model")


def get_estimator_class(kind: object) -> Any:
    """Return the public estimator class named `kind`, or None. No other name is resolved."""
    package = import_module("juntas")
    cls = getattr(package, str(kind)) if kind in package.__all__ else None
    return cls if hasattr(cls, "_schema") else None


def get_estimator_kind(model: object) -> str | None:
    """Return the public name of the class of `model`, or None for a user's subclass."""
    name = type(model).__name__
    return name if get_estimator_class(name) is type(model) else None


def new_estimator(kind: str) -> Any:
    """Create an empty estimator. Pickles reference this function, so never rename or move it."""
    model: Any = object.__new__(get_estimator_class(kind))
    # A parameter that is newer than the pickle takes its default.
    for name, parameter in signature(type(model)).parameters.items():
        if parameter.default is not Parameter.empty:
            setattr(model, name, parameter.default)
    return model


def get_state(model: Any) -> dict[str, Any]:
    """Return the schema's fields as "fitted", and parameters and all else as "attributes"."""
    attributes, schema, fitted = dict(vars(model)), model._schema, None
    if "executor" in attributes:
        attributes["executor"] = None
    if schema and all(
        name in attributes or f.may_be_unset for name, f in schema.attributes.items()
    ):
        fitted = schema.write(model)
        for name in [*schema.attributes, *schema.derived]:
            attributes.pop(name, None)
    return {"version": FORMAT.version, "attributes": attributes, "fitted": fitted}


def set_state(model: Any, state: dict[str, Any]) -> None:
    FORMAT.check_version(state.get("version"), "the pickle")
    vars(model).update(state["attributes"])
    if state["fitted"] is not None:
        model._schema.read_into(model, state["fitted"])
