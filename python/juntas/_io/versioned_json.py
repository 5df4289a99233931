"""Stored JSON files, each with a format name, a version and a checksum.

A value that JSON cannot represent is written as ``{"$type": name, "value": ...}``. The name is a
key of `_get_codecs()`, and is never resolved to a module or a class.
"""

import codecs
import datetime as dt
import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache
from math import isfinite
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from juntas._io.fields import require
from juntas._utils import Array, FilePath


def write_atomically(path: FilePath, text: str) -> None:
    """Write `text` to `path`. After a failure, `path` has its previous contents."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe, such as /dev/stdout, must not be replaced.
            Path(path).write_text(text, "utf-8")
        else:
            _replace_file(Path(os.path.realpath(path)), text)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace_file(target: Path, text: str) -> None:
    temporary = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


_PREFIX_BYTES = 4096
_PARSE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def _dump_compact(value: Any, **options: Any) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), **options)


def compute_checksum(document: dict[str, Any]) -> str:
    """Hash the parsed content, so that whitespace and key order do not affect the checksum."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(_dump_compact(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class JsonFormat:
    name: str
    version: int
    description: str

    def serialize(self, content: dict[str, Any]) -> str:
        document = {"format": self.name, "version": self.version, **content}
        document["sha256"] = compute_checksum(document)
        lines = ",\n".join(f' "{key}": {_dump_compact(value)}' for key, value in document.items())
        return f"{{\n{lines}\n}}\n"

    def check_version(self, version: object, name: str) -> None:
        if type(version) is not int or version < 1:
            raise ValueError(f"{name} is damaged: its version is {version!r:.20}")
        if version > self.version:
            raise ValueError(
                f"{name} is from a newer juntas: its format is version {version}, "
                f"and this release reads up to {self.version}; upgrade juntas"
            )

    @contextmanager
    def wrap_errors(self, path: FilePath, hint: str = "") -> Iterator[None]:
        """Convert an error that malformed content raises to a ValueError that names `path`."""
        try:
            yield
        except _PARSE_ERRORS as error:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
            raise ValueError(
                f"{os.fsdecode(path)} is damaged: {' '.join(cause.split()):.200}{hint}"
            ) from None

    def read(self, path: FilePath) -> dict[str, Any]:
        name = os.fsdecode(path)
        wrong_format = f"{name} is not a {self.description}"
        with open(path, "rb") as file:
            # Check a prefix first: a data file that was passed by mistake may not fit in memory.
            prefix = file.read(_PREFIX_BYTES)
            if prefix.removeprefix(codecs.BOM_UTF8).lstrip()[:1] != b"{":
                raise ValueError(f"{wrong_format}: it is {'not JSON' if prefix else 'empty'}")
            text = prefix + file.read()
        try:
            document: dict[str, Any] = json.loads(text)
            actual = compute_checksum(document)
        except (ValueError, RecursionError) as error:
            cause = (
                f"{name} is damaged or truncated" if self.name.encode() in prefix else wrong_format
            )
            raise ValueError(f"{cause}: it is not valid JSON ({error})") from None
        if document.get("format") != self.name:
            raise ValueError(wrong_format)
        self.check_version(document.get("version"), name)
        if document.get("sha256") != actual:
            raise ValueError(f"{name} is damaged or was edited: its checksum does not match")
        return document


_TAG = "$type"
_DTYPES = re.compile(
    r"bool|object|u?int(8|16|32|64)|float(16|32|64)|longdouble|(datetime|timedelta)64\[\w+\]"
)


def _write_array(array: Array) -> dict[str, Any]:
    array = array.astype(object) if array.dtype.kind in "UST" else array
    dtype = array.dtype.name
    # Matrix products round differently in the two layouts.
    order: Any = "F" if array.flags.fnc else "C"
    flat = array.ravel(order)
    items: list[Any]
    if array.dtype.kind == "f" and array.itemsize > 8:
        dtype, items = "longdouble", [str(item) for item in flat]
    else:
        items = (flat.astype(np.int64) if flat.dtype.kind in "mM" else flat).tolist()
    require(_DTYPES.fullmatch(dtype), f"an array has the unsupported dtype {dtype}")
    return {"dtype": dtype, "shape": list(array.shape), "order": order, "items": items}


def _read_array(stored: dict[str, Any]) -> Array:
    require(_DTYPES.fullmatch(stored["dtype"]), f"unknown array dtype {stored['dtype']!r:.40}")
    dtype = np.dtype(stored["dtype"])
    flat = np.fromiter(stored["items"], np.int64 if dtype.kind in "mM" else dtype)
    return np.asarray(flat.view(dtype).reshape(stored["shape"], order=stored["order"]))


class _Codec(NamedTuple):
    python_type: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


_format_iso = methodcaller("isoformat")


@cache
def _get_codecs() -> dict[str, _Codec]:
    import pandas as pd  # slow to import, and not needed for checkpoints

    return {
        "array": _Codec(np.ndarray, _write_array, _read_array),
        "scalar": _Codec(np.generic, lambda v: np.array([v]), lambda v: v.reshape(1)[0]),
        "float": _Codec(float, str, float),
        "bytes": _Codec(bytes, bytes.hex, bytes.fromhex),
        "tuple": _Codec(tuple, list, tuple),
        "set": _Codec(set, lambda v: sorted(v, key=repr), set),
        "frozenset": _Codec(frozenset, lambda v: sorted(v, key=repr), frozenset),
        "dict": _Codec(dict, lambda v: [list(pair) for pair in v.items()], dict),
        "decimal": _Codec(Decimal, str, Decimal),
        "fraction": _Codec(
            Fraction, lambda v: [v.numerator, v.denominator], lambda v: Fraction(v[0], v[1])
        ),
        "uuid": _Codec(UUID, str, UUID),
        "date": _Codec(dt.date, _format_iso, dt.date.fromisoformat),
        "time": _Codec(dt.time, _format_iso, dt.time.fromisoformat),
        "datetime": _Codec(dt.datetime, _format_iso, dt.datetime.fromisoformat),
        "timedelta": _Codec(
            dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda v: dt.timedelta(*v)
        ),
        "pandas.Timestamp": _Codec(pd.Timestamp, _format_iso, pd.Timestamp),
        "pandas.Timedelta": _Codec(pd.Timedelta, pd.Timedelta.to_timedelta64, pd.Timedelta),
        "pandas.Interval": _Codec(
            pd.Interval, lambda v: [v.left, v.right, v.closed], lambda v: pd.Interval(*v)
        ),
        "pandas.Period": _Codec(
            pd.Period,
            lambda v: [v.ordinal, v.freqstr],
            lambda v: pd.Period(ordinal=v[0], freq=v[1]),
        ),
    }


_JSON_SCALARS = {type(None), bool, int, str}


def encode_value(value: Any) -> Any:
    kind = type(value)
    if kind in _JSON_SCALARS or (kind is float and isfinite(value)):
        return value
    if kind is list:
        return (
            value
            if set(map(type, value)) <= _JSON_SCALARS
            else [encode_value(item) for item in value]
        )
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: encode_value(item) for key, item in value.items()}
    if isinstance(value, np.str_ | np.bytes_):
        return encode_value(value.item())
    python_type = np.generic if isinstance(value, np.generic) else kind
    for name, codec in _get_codecs().items():
        if codec.python_type is python_type:
            return {_TAG: name, "value": encode_value(codec.write(value))}
    raise ValueError(f"{value!r:.60} is a {kind.__name__}, which cannot be stored as JSON")


def decode_value(stored: Any) -> Any:
    if type(stored) is list:
        is_flat = set(map(type, stored)).isdisjoint((list, dict))
        return stored if is_flat else [decode_value(item) for item in stored]
    if type(stored) is not dict:
        return stored
    if _TAG not in stored:
        return {key: decode_value(item) for key, item in stored.items()}
    require(stored[_TAG] in _get_codecs(), f"unknown {_TAG} {stored[_TAG]!r:.40}")
    return _get_codecs()[stored[_TAG]].read(decode_value(stored["value"]))
