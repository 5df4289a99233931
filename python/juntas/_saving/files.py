"""Models as JSON files."""

from collections.abc import Iterable, Mapping
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from juntas._data.levels import Levels
from juntas._data.table import as_array, is_frame
from juntas._io import fields as f
from juntas._io.versioned_json import decode_value, encode_value, write_atomically
from juntas._saving.pickles import FORMAT, get_estimator_class, get_estimator_kind
from juntas._utils import FilePath

# A loaded model must not control where a later fit runs or writes.
_EXCLUDED_PARAMETERS = {"executor", "checkpoint"}


LEVELS_FIELD = f.record(
    Levels,
    {
        "count": f.integer(1),
        "has_missing": f.BOOLEAN,
        "values": f.VALUES.allow_none(),
        "codes": f.array("i").allow_none(),
        "edges": f.array("biufmM").allow_none(),
        "scale": f.choice("labels", "codes", "numbers").with_default("labels"),
        "has_other": f.BOOLEAN.with_default(False),
        "pooled_values": f.VALUES.allow_none().with_default(None),
        "unlisted_fraction": f.FINITE_FLOAT.with_default(1.0),
    },
)

_FEATURE_NAMES = f.sequence(f.STRING, lambda names: np.array(names, object))
_OUTPUT = f.choice("default", "pandas", "polars")
INPUT_FIELDS = {
    "n_features": f.integer(1).with_attribute("n_features_in_"),
    "feature_names": _FEATURE_NAMES.with_attribute("feature_names_in_").allow_unset(),
    "alleles": f.sequence(f.STRING).with_attribute("_alleles").allow_unset(),
    "nearest_calls": f.BOOLEAN.with_attribute("_uses_nearest_calls").allow_unset(),
}
# The configuration from `set_output`.
OUTPUT_FIELD = f.Field(
    lambda stored: {} if stored is None else {"transform": _OUTPUT.read(stored)},
    lambda config: config.get("transform"),
    "_sklearn_output_config",
).allow_unset()


def _to_serializable(parameter: Any) -> Any:
    """Convert a range, an index or any other collection to a list or a dict."""
    if isinstance(parameter, Mapping):
        return dict(parameter)
    if is_frame(parameter):
        return as_array(parameter).tolist()
    if type(parameter) in (list, tuple):
        return type(parameter)(map(_to_serializable, parameter))
    is_serializable = isinstance(parameter, str | bytes | set | frozenset | np.ndarray)
    if is_serializable or not isinstance(parameter, Iterable):
        return parameter
    return [_to_serializable(item) for item in parameter]


def make_estimator_field(kind: Any) -> f.Field:
    """Return a field for the estimator class `kind`. Absent parameters take their defaults."""

    def write(model: Any) -> dict[str, Any]:
        parameters = {
            name: _to_serializable(value)
            for name, value in model.get_params(deep=False).items()
            if name not in _EXCLUDED_PARAMETERS
        }
        return {"parameters": parameters, "fitted": kind._schema.write(model)}

    def read(stored: Any) -> Any:
        parameters = f.MAPPING.read(f.MAPPING.read(stored).get("parameters"))
        unknown = parameters.keys() - (signature(kind).parameters.keys() - _EXCLUDED_PARAMETERS)
        f.require(not unknown, f"it has the unknown parameter {next(iter(unknown), '')!r:.40}")
        return kind._schema.read_into(kind(**parameters), stored.get("fitted"))

    return f.Field(read, write)


def save(model: Any, path: FilePath, metadata: Mapping[str, Any] | None, keep_rows: bool) -> None:
    kind = get_estimator_kind(model)
    if kind is None or model._schema is None:
        raise ValueError(
            f"a {type(model).__name__} cannot be saved, because it depends on your own code and "
            "a model file stores no code; use pickle"
        )
    check_is_fitted(model)
    metadata = getattr(model, "metadata_", {}) if metadata is None else metadata
    if not isinstance(metadata, Mapping):
        raise ValueError(f"metadata must be a dict, not {metadata!r:.60}")
    field = make_estimator_field(type(model))
    sections = {
        "metadata": dict(metadata),
        "model": field.write(model if keep_rows else model._copy_without_rows()),
    }
    document = {"kind": kind}
    for name, section in sections.items():
        try:
            document[name] = encode_value(section)
            if name == "model":
                field.read(section)  # fail at save time if the file could not be loaded
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the {name} cannot be saved: {error}") from None
    write_atomically(path, FORMAT.serialize(document))


def load(path: FilePath) -> Any:
    """Read an estimator that its ``save`` method wrote. Loading runs no code from the file.

    The dict that was saved with it is its ``metadata_``.

    Raises
    ------
    ValueError
        If the file is damaged, edited, from a newer release, or no saved model at all.
    """
    document = FORMAT.read(path)
    with FORMAT.wrap_errors(path):
        kind = get_estimator_class(document["kind"])
        f.require(kind and kind._schema, f"unknown kind {document['kind']!r:.40}")
        model = make_estimator_field(kind).read(decode_value(document["model"]))
        model.metadata_ = f.MAPPING.read(decode_value(document["metadata"]))
    return model
